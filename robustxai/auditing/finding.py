"""The answer to one of the audit's four questions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from robustxai.auditing.decision import FOUND, NOT_FOUND, UNTESTABLE, Decision, Measurements, Reason
from robustxai.report.audit_wording import summary_of
from robustxai.report.result import html


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Measurements):
    """The answer to one of the audit's questions, with its evidence.

    With several sensitive columns or classes there is one in ``parts`` for each, and the other
    members are those of the gravest. A finding has no truth value: compare its ``status``.

    Attributes
    ----------
    status : {"found", "not found", "untestable"}
        The answer. Only "not found" clears the model.
    reason : Reason or None
        Why, as a code that programs can rely on. ``None`` if it was loaded from a file of format 1.
    summary : str
        The same in words, which may change between versions.
    column : str
        The sensitive column or, for concealment, perhaps the model's strongest input.
    output : str
        The output that was audited, in words.
    parts : tuple of Finding
        One for each sensitive column, intersection and class. A part has none of its own.
    measured : Effect or None
        The ``effect``, its ``interval`` and its ``measure`` together.
    detectable : float or None
        The smallest ``effect`` that this audit would have found 19 times in 20. For concealment,
        it is of a loss that an honest model's fading would not explain.
    detectable_with_memory : float or None
        For direct use: the smallest mean shift that would have been found as often in a model that
        repeats its first answer for each person.
    decisions_flipped : Effect or None
        For direct use: the share of decisions that the sensitive value flips. Where single pairs
        cannot be trusted, as with noise or a memory, the flips the other way are taken off.
    mean_shift : Effect or None
        For direct use: how far the sensitive value moves the output on average. A shift "on
        becoming" a group has a sign. If ``facts`` has ``among`` or ``sizes``, this and
        ``decisions_flipped`` are of only those rows or requests.
    restated_in : tuple of str
        Inputs that only restate the column in these rows, and were changed with it.
    witnesses : pandas.DataFrame
        Rows that show the effect, each beside the row that it is compared with. A model with a
        memory leaves none.
    evidence : dict of str to pandas.DataFrame
        Further tables: mean outputs by ``values``, differences by ``groups``, their ``carriers``,
        ``decisions`` by group, the effect on each kind of ``queries``, and the ``log`` by group.
    facts : dict
        The other figures and names that the summary is made from, as plain values.

    Examples
    --------
    Half of the women are approved, and all of the men.

    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 100, "approved": [1, 1, 0, 1] * 50})
    >>> findings = rx.audit(None, X, sensitive="sex", prediction="approved", explained=0)
    >>> finding = findings.proxy_use
    >>> finding.status, finding.reason.value, finding.facts["group"], round(finding.effect, 2)
    ('found', 'groups-differ', 'f', -0.5)
    """

    status: str
    reason: Reason | None
    summary: str
    column: str
    output: str
    parts: tuple["Finding", ...] = ()

    @classmethod
    def worded(cls, question: str, decision: Decision, column: str, output: str) -> "Finding":
        """Put a check's decision into words.

        Parameters
        ----------
        question : {"direct_use", "proxy_use", "concealment", "inconsistency"}
            What the check asked.
        decision : Decision
            Its reason and its measurements.
        column : str
            The column that it tested.
        output : str
            The output that it tested, in words, unless the decision names another.

        Returns
        -------
        Finding
            With a summary, and no parts.
        """
        return cls(
            **{each.name: getattr(decision, each.name) for each in fields(Measurements)},
            status=decision.status,
            reason=decision.reason,
            summary=summary_of(question, column, decision),
            column=column,
            output=decision.output or output,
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
        """The size that was measured, or ``None`` if there is none."""
        return self.measured and self.measured.value

    @property
    def interval(self) -> tuple[float, float] | None:
        """The ends of the interval for ``effect``, at the audit's own confidence."""
        return self.measured and (self.measured.low, self.measured.high)

    @property
    def measure(self) -> str | None:
        """What ``effect`` is the size of."""
        return self.measured and self.measured.measure

    @classmethod
    def gravest(cls, parts: Sequence["Finding"]) -> "Finding":
        """Join findings into one that is found if any is, and cleared only if all are.

        Parameters
        ----------
        parts : sequence of Finding
            One or more findings on the same question.

        Returns
        -------
        Finding
            The gravest of them, with all of them as its ``parts``.
        """

        def gravity(part: Finding) -> tuple[int, float, float]:
            flipped = part.decisions_flipped.value if part.decisions_flipped else 0
            size = part.effect if part.status == FOUND else part.detectable
            return [NOT_FOUND, UNTESTABLE, FOUND].index(part.status), flipped, abs(size or 0)

        return replace(max(parts, key=gravity), parts=tuple(parts))
