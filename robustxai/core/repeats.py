"""Rows that are not independent: copies, and several rows about one person."""

import numpy as np
import pandas as pd

from robustxai.core.schema import Schema
from robustxai.core.types import FloatArray, IntArray

_MIN_UNITS = 100
_MIN_TIED = 0.1  # of the rows


def without_copies(rows: FloatArray) -> IntArray:
    """The positions of the rows, less the repeats that are too unlikely to be chance.

    In a table of a few coarse columns, different people have equal rows, and all of those count.
    """
    codes = _codes(rows)
    chance = sum(np.log(np.bincount(column)[column] / len(rows)) for column in codes.T)
    repeated = pd.DataFrame(codes).duplicated().to_numpy()
    return np.flatnonzero(~(repeated & (len(rows) * np.exp(chance) < 0.5)))


def one_per_unit(rows: FloatArray, schema: Schema, j: int) -> IntArray | None:
    """A row for each person (or place), if rows repeat them and feature ``j`` is part of who it is.

    A unit shows as a column of many values whose ties bring ties in another column. A surrogate can
    use such a feature to recognise the unit, and so recall its answer.
    """
    codes = _codes(rows)
    by_chance = np.array([np.mean(np.bincount(c)[c]) / len(rows) for c in codes.T])
    for k in np.argsort(by_chance, kind="stable"):
        first = np.unique(codes[:, k], return_index=True)[1]
        if not _MIN_UNITS <= len(first) <= (1 - _MIN_TIED) * len(rows):
            continue
        # Each unit's second row, so that one common value, such as 0, counts once.
        later = np.delete(np.arange(len(rows)), first)
        second = later[np.unique(codes[later, k], return_index=True)[1]]
        alike = (codes[second] == codes[first[codes[second, k]]]).mean(axis=0)
        fixed = (1 - alike < 0.1 * (1 - by_chance)) & (len(second) >= _MIN_TIED * len(first))
        if fixed[j] and (j != k or (fixed.sum() > 1 and not schema.categorical[k])):
            return first
    return None


def _codes(rows: FloatArray) -> IntArray:
    return np.column_stack([pd.factorize(column, use_na_sentinel=False)[0] for column in rows.T])
