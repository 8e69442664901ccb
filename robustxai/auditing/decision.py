"""What a check decides, before any of it is put into words."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import pandas as pd

FOUND, NOT_FOUND, UNTESTABLE = "found", "not found", "untestable"


class Reason(StrEnum):
    """Why a finding has its status. The values are the ``reason`` codes of the JSON."""

    status: str

    def __new__(cls, code: str, status: str = UNTESTABLE) -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.status = code, status
        return reason

    # Any finding
    ONE_VALUE = "one-value"
    TOO_FEW_ROWS = "too-few-rows"
    CONSTANT_OUTPUT = "constant-output"
    NO_MODEL = "no-model"

    # Direct use
    OUTPUT_CHANGES = "output-changes", FOUND
    MEAN_CHANGES = "mean-changes", FOUND
    CHANGES_CANCEL = "changes-cancel", FOUND
    CHANGES_AT_FIRST_CONTACT = "changes-at-first-contact", FOUND
    NOT_AN_INPUT = "not-an-input", NOT_FOUND
    NOTHING_CHANGES = "nothing-changes", NOT_FOUND
    WITHIN_NOISE = "within-noise", NOT_FOUND
    READS_NEAR_COPY = "reads-near-copy"
    TOO_MANY_GROUPS = "too-many-groups"
    CHANGES_LIKE_A_CACHE = "changes-like-a-cache"
    KNOWS_THE_ROWS = "knows-the-rows"
    VALUES_NOT_TRIED = "values-not-tried"
    OTHER_WORDS = "other-words"
    UNKNOWN_VALUES = "unknown-values"
    ABSENT_CATEGORY = "absent-category"
    UNKNOWN_COLUMN = "unknown-column"
    UNREACHED_SPLITS = "unreached-splits"

    # Disparity
    GROUPS_DIFFER = "groups-differ", FOUND
    GROUPS_ALIKE = "groups-alike", NOT_FOUND
    GROUPS_TOO_SMALL = "groups-too-small"

    # Concealment
    EFFECT_REPLACED = "effect-replaced", FOUND
    EFFECT_VANISHES = "effect-vanishes", FOUND
    FIRST_ANSWERS_CONTRADICT = "first-answers-contradict", FOUND
    DEPENDS_ON_REQUEST_SIZE = "depends-on-request-size", FOUND
    DEPENDS_ON_BATCH = "depends-on-batch", FOUND
    NO_EFFECT_TO_HIDE = "no-effect-to-hide", NOT_FOUND
    EFFECT_KEPT = "effect-kept", NOT_FOUND
    FADES_HONESTLY = "fades-honestly", NOT_FOUND
    EFFECT_UNCLEAR = "effect-unclear"
    REFUSES_SYNTHETIC_ROWS = "refuses-synthetic-rows"
    FLAT_ON_SYNTHETIC_ROWS = "flat-on-synthetic-rows"
    TOO_ROUGH = "too-rough"
    OTHER_POPULATION = "other-population"

    # Inconsistency
    LOG_DIFFERS_BY_GROUP = "log-differs-by-group", FOUND
    LOG_DIFFERS = "log-differs", FOUND
    LOG_MATCHES = "log-matches", NOT_FOUND
    NO_LOG = "no-log"


class Effect(NamedTuple):
    """A size, its interval at the audit's own confidence, and what was measured."""

    value: float
    low: float
    high: float
    measure: str
    #: A "share" from 0 to 1, or an amount of the "output".
    unit: Literal["share", "output"] = "output"

    @classmethod
    def around(
        cls, value: float, margin: float, measure: str, unit: Literal["share", "output"] = "output"
    ) -> "Effect":
        return cls(float(value), float(value - margin), float(value + margin), measure, unit)


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurements:
    """What a check measured, whatever it decided."""

    measured: Effect | None = None
    #: The smallest ``effect`` that this audit would have found 19 times in 20.
    detectable: float | None = None
    #: For direct use: the smallest mean shift that would have been found as often in a model that
    #: repeats its first answer for each person.
    detectable_with_memory: float | None = None
    #: For direct use: the share of decisions that the sensitive value flips.
    decisions_flipped: Effect | None = None
    #: For direct use: how far the sensitive value moves the output, on average over all rows.
    mean_shift: Effect | None = None
    #: Inputs that only restate the column in these rows, and were changed with it.
    restated_in: tuple[str, ...] = ()
    #: Rows that show the effect, each beside the row that it is compared with.
    witnesses: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Further tables, by name.
    evidence: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: The other figures and names that the summary is made from, as plain values.
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision(Measurements):
    """What every check returns."""

    reason: Reason
    #: The column and the output that it is about, if they are not those of its case.
    column: str | None = None
    output: str | None = None
    #: For direct use: the decision on concealment, if the model's answers contradict each other.
    contradiction: "Decision | None" = None

    @property
    def status(self) -> str:
        return self.reason.status
