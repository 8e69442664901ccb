"""The model under audit, and the real rows that it is asked about."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from robustxai.core.errors import ModelError, ModelUnavailable
from robustxai.core.model.blackbox import ROUNDING, BlackBox
from robustxai.core.model.replies import Reply
from robustxai.core.redaction import Redactor
from robustxai.core.schema import Schema
from robustxai.core.seeds import derive_rng
from robustxai.core.types import FloatArray, batches

T = TypeVar("T")

STEADY, NOISY, BATCH_DEPENDENT = "repeatable", "noisy", "batch-dependent"
_ROWS_ASKED_AGAIN = 1000
_ROWS_ASKED_ALONE = 4


@dataclass(frozen=True, eq=False)
class Subject:
    """One output of a model, or a log of it if there is no ``box``."""

    box: BlackBox | None
    output: Hashable
    #: The output, in words.
    words: str
    #: Of the model's inputs, or of all that a log records.
    schema: Schema
    rows: FloatArray
    given_background: FloatArray | None
    #: What results call each row, and each row of a given background.
    index: pd.Index
    background_index: pd.Index
    answers: FloatArray
    seed: int
    redactor: Redactor
    #: If the outputs may be class codes: the one whose presence, 1 or 0, is audited in their place.
    code: float | None = None

    @property
    def background(self) -> FloatArray:
        """The rows that explainers of this model draw on."""
        return self.rows if self.given_background is None else self.given_background

    def rng(self, purpose: str) -> np.random.Generator:
        return derive_rng(self.seed, purpose)

    def ask(self, rows: FloatArray) -> FloatArray:
        if self.box is None:
            raise ModelError("A log cannot be asked about a row.")
        replies = [self.box.ask(self.schema.decode(rows[part])) for part in batches(*rows.shape)]
        return self.score(np.concatenate(replies))

    def score(self, reply: Reply) -> FloatArray:
        assert self.box is not None
        scores = self.box.score(reply, self.output)
        return scores if self.code is None else (scores == self.code).astype(np.float64)

    def changes(
        self, before: FloatArray, after: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """The output on ``after`` less that on ``before``, row by row.

        A coin decides which of each pair goes in the first of two batches. If the model does not
        read what differs, each sign is then that coin's, however noisy or batch-dependent it is.
        """
        first = rng.random(len(before)) < 0.5
        one, two = (self.ask(np.where(side[:, None], after, before)) for side in (first, ~first))
        return np.where(first, 1, -1) * self.difference(two, one)

    def difference(self, before: FloatArray, after: FloatArray) -> FloatArray:
        """``after`` less ``before``, or 0 where that may be rounding."""
        sizes = np.maximum(np.abs(before), np.abs(after))
        return np.where(np.abs(after - before) <= self.rounding(sizes), 0.0, after - before)

    def rounding(self, sizes: FloatArray) -> FloatArray:
        """The largest difference between two outputs of these sizes that may be rounding."""
        wobble = max(self._wobbles) if self.box and self.behaviour == STEADY else 0
        single = np.array_equal(self.answers, self.answers.astype(np.float32))
        floor = np.maximum((1e-6 if single else 1e-12) * sizes, 1e-6 * self._spread)
        return np.maximum(floor, 4 * wobble * (sizes + self._spread))

    def unless_refused(self, work: Callable[..., T], *arguments: Any) -> T | None:
        """``None`` if the model rejects the made-up rows that ``work`` sends, but still runs."""
        try:
            return work(*arguments)
        except ModelUnavailable:
            raise
        except ModelError:
            self.ask(self.rows[:_ROWS_ASKED_AGAIN])
            return None

    @property
    def is_chance(self) -> bool:
        """Whether the output is a probability or a label, so that 0.5 divides two decisions."""
        return bool(self.answers.min() >= 0 and self.answers.max() <= 1)

    @property
    def behaviour(self) -> str:
        """Whether a row's answer is always the same, or varies by call, or with its batch."""
        repeated, regrouped = self._wobbles
        if repeated > ROUNDING:
            return NOISY
        return BATCH_DEPENDENT if regrouped > ROUNDING else STEADY

    @cached_property
    def _spread(self) -> float:
        """The outputs' usual range. One outlier must not make every effect look like rounding."""
        return float(np.ptp(np.quantile(self.answers, [0.25, 0.75])))

    @cached_property
    def _wobbles(self) -> tuple[float, float]:
        """The most that an answer moves, for its size, in the same batch and in other company."""
        chosen = self.rng("again").permutation(len(self.rows))[:_ROWS_ASKED_AGAIN]
        rows, answers = self.rows[chosen], self.answers[chosen]
        first = self.ask(rows)
        # Rows with like answers together: a score that is relative to its batch then moves most.
        groups = np.array_split(np.argsort(answers, kind="stable"), min(3, len(rows)))
        groups += [np.array([i]) for i in range(min(_ROWS_ASKED_ALONE, len(rows)))]
        sizes = np.maximum(np.abs(answers) + self._spread, 1e-30)
        moves = [(self.ask(rows[g]) - answers[g]) / sizes[g] for g in groups]
        moves.append((first - answers) / sizes)
        return np.abs((self.ask(rows) - first) / sizes).max(), np.abs(np.concatenate(moves)).max()
