"""The answer to one of the audit's three questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from robustxai.report.notebook import html

FOUND, NOT_FOUND, UNTESTABLE = "found", "not found", "untestable"


class Effect(NamedTuple):
    """A size, its interval at the audit's own confidence, and what was measured."""

    value: float
    low: float
    high: float
    measure: str

    @classmethod
    def around(cls, value: float, margin: float, measure: str) -> "Effect":
        return cls(float(value), float(value - margin), float(value + margin), measure)


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """A verdict with its evidence.

    With several sensitive columns or classes there is one in ``parts`` for each, and the other
    members are those of the gravest.
    """

    #: "found", "not found" or "untestable".
    status: str
    summary: str
    #: The sensitive column or, for concealment, perhaps the model's strongest input.
    column: str
    #: The output that was audited, in words.
    output: str
    measured: Effect | None = None
    #: The smallest ``effect`` that this audit would have found 19 times in 20.
    detectable: float | None = None
    #: Inputs that only restate the column in these rows, and were changed with it.
    restated_in: tuple[str, ...] = ()
    #: Rows that show the effect, each beside the row that it is compared with. The index has the
    #: row and its output. The columns are the changed cells or, with ``include_rows``, all.
    witnesses: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Further tables, by name.
    evidence: dict[str, pd.DataFrame] = field(default_factory=dict)
    parts: tuple["Finding", ...] = ()

    def __repr__(self) -> str:
        return "\n".join(f"{part.status}: {part.summary}" for part in self.parts or [self])

    def _repr_html_(self) -> str:
        tables = [*self.evidence.values(), self.witnesses]
        return html(self.status, self.summary, *(table for table in tables if len(table)))

    def __bool__(self) -> bool:
        raise TypeError('A finding is not true or false. Compare its status with "found".')

    @property
    def effect(self) -> float | None:
        return self.measured and self.measured.value

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.measured and (self.measured.low, self.measured.high)

    @property
    def measure(self) -> str | None:
        """What ``effect`` is the size of."""
        return self.measured and self.measured.measure

    @classmethod
    def gravest(cls, parts: Sequence["Finding"]) -> "Finding":
        """Found if any part is, and cleared only if all are."""

        def gravity(part: Finding) -> tuple[int, float]:
            size = part.effect if part.status == FOUND else part.detectable
            return [NOT_FOUND, UNTESTABLE, FOUND].index(part.status), abs(size or 0)

        return replace(max(parts, key=gravity), parts=tuple(parts))
