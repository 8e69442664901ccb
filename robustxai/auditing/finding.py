"""The answer to one of the audit's four questions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from robustxai.auditing.decision import FOUND, NOT_FOUND, UNTESTABLE, Decision, Measurements, Reason
from robustxai.report.audit_wording import summary_of
from robustxai.report.notebook import html


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Measurements):
    """A verdict with its evidence.

    With several sensitive columns or classes there is one in ``parts`` for each, and the other
    members are those of the gravest.
    """

    #: "found", "not found" or "untestable".
    status: str
    #: Why, as a code that programs can rely on. ``None`` if it was loaded from a file of format 1.
    reason: Reason | None
    summary: str
    #: The sensitive column or, for concealment, perhaps the model's strongest input.
    column: str
    #: The output that was audited, in words.
    output: str
    parts: tuple["Finding", ...] = ()

    @classmethod
    def worded(cls, question: str, decision: Decision, column: str, output: str) -> "Finding":
        """The decision on a question such as "direct_use", with its summary."""
        column, output = decision.column or column, decision.output or output
        return cls(
            **{each.name: getattr(decision, each.name) for each in fields(Measurements)},
            status=decision.status,
            reason=decision.reason,
            summary=summary_of(question, column, decision),
            column=column,
            output=output,
        )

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

        def gravity(part: Finding) -> tuple[int, float, float]:
            flipped = part.decisions_flipped.value if part.decisions_flipped else 0
            size = part.effect if part.status == FOUND else part.detectable
            return [NOT_FOUND, UNTESTABLE, FOUND].index(part.status), flipped, abs(size or 0)

        return replace(max(parts, key=gravity), parts=tuple(parts))
