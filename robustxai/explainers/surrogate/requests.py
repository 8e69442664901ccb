"""Sending rows so that a request gives nothing away, and comparing the answers."""

from dataclasses import dataclass

import numpy as np

from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.connection import full_requests
from robustxai.core.model.repeatability import ROUNDING, usual_range
from robustxai.core.model.replies import Reply
from robustxai.core.table import Schema
from robustxai.core.types import FloatArray, IntArray


@dataclass(frozen=True)
class Sender:
    """Asks about encoded rows in requests of exactly ``size`` rows, or with ``None`` of any."""

    model: BlackBox
    schema: Schema
    size: int | None = None

    def __call__(self, rows: FloatArray) -> Reply:
        if self.size is None:
            return self.model.ask_encoded(self.schema, rows)
        parts = full_requests(len(rows), self.size)
        replies = [self.model.ask_encoded(self.schema, rows[part]) for part in parts]
        return np.concatenate(replies)[: len(rows)]

    def shuffled(self, rows: FloatArray, rng: np.random.Generator) -> Reply:
        """The same, with other neighbours in each request."""
        order = rng.permutation(len(rows))
        return self(rows[order])[np.argsort(order)]


def deal(owners: IntArray, rng: np.random.Generator) -> list[IntArray]:
    """Random requests, none of which has two queries about one row, their ``owner``."""
    counts = np.bincount(owners)
    turns = np.argsort(rng.random((len(counts), counts.max())), axis=1)
    by_owner = np.argsort(owners, kind="stable")
    nth = np.arange(len(owners)) - (counts.cumsum() - counts).repeat(counts)
    request_of = np.empty(len(owners), dtype=np.int64)
    request_of[by_owner] = turns[owners[by_owner], nth]
    order = np.lexsort([rng.random(len(owners)), request_of])
    return np.split(order, np.flatnonzero(np.diff(request_of[order])) + 1)


def changes(before: FloatArray, after: FloatArray) -> FloatArray:
    """For scores of rows x outputs: ``after - before``, or 0 where that is only rounding."""
    slack = ROUNDING * (np.abs(before) + usual_range(before))
    slack = np.minimum(slack, 1e-3 * np.ptp(before) or np.inf) if before.size else slack
    return np.where(np.abs(after - before) > slack, after - before, 0.0)


def distances(before: FloatArray, after: FloatArray) -> FloatArray:
    return np.abs(changes(before, after)).sum(axis=1)
