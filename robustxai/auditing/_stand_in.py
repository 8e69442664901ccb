"""A surrogate of the decisions on real rows, for when the model cannot be asked or believed."""

from functools import cached_property

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.core.repeats import without_copies
from robustxai.core.types import FloatArray
from robustxai.explainers._evidence import USED, Evidence
from robustxai.explainers.real_rows import MIN_R2, MIN_ROWS

_MAX_ROWS = 3000


class StandIn:
    """It does not see the ``unread`` inputs, which the model has been shown not to use."""

    def __init__(self, subject: Subject, unread: list[int]) -> None:
        self._subject, self._unread = subject, unread

    @cached_property
    def _evidence(self) -> Evidence | None:
        subject, rng = self._subject, self._subject.rng("stand-in")
        chosen = rng.permutation(without_copies(subject.rows))[:_MAX_ROWS]
        rows, answers = subject.rows[chosen], subject.answers[chosen]
        if len(rows) < MIN_ROWS or not np.ptp(answers):
            return None
        rows[:, self._unread] = np.nan_to_num(rows[0, self._unread])
        evidence = Evidence(rows, answers, subject.schema, rows, rng)
        return evidence if evidence.r2 >= MIN_R2 else None

    @property
    def r2(self) -> float | None:
        """``None`` if the rows are too few, or the fit too poor, to say anything."""
        return None if self._evidence is None else self._evidence.r2

    def __call__(self, rows: FloatArray) -> FloatArray:
        assert self._evidence
        return self._evidence.fitted(self._evidence.embed(rows))

    def importance(self, rows: FloatArray) -> pd.Series:
        assert self._evidence
        values = self._evidence.fitted.values(self._evidence.embed(rows))
        return pd.Series(np.abs(values).mean(axis=0), self._subject.schema.names)

    def loss_without(self, j: int, alpha: float) -> float | None:
        """The R² that input ``j`` adds, if the other inputs cannot stand in for it."""
        if self._evidence is None:
            return None
        verdict = self._evidence.weigh(alpha, among=[j])[0].iloc[j]
        return float(verdict["r2_drop"]) if verdict["status"] == USED else None
