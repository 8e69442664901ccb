"""Rows as points, for the estimators that measure distance or cannot take missing values."""

import numpy as np

from robustxai.core.schema import Schema
from robustxai.core.types import FloatArray

_MAX_INDICATORS = 32


def mean_and_scale(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation over its present cells; 1 for no spread."""
    scale = np.nanstd(matrix, axis=0)
    return np.nanmean(matrix, axis=0), np.where(scale > 0, scale, 1.0)


class Embedding:
    """Standardised numbers, then indicators for missing numbers and the commonest categories."""

    def __init__(self, matrix: FloatArray, schema: Schema, *, categories: bool = True) -> None:
        self._numeric = np.flatnonzero(~schema.categorical)
        self._mean, self._scale = mean_and_scale(matrix[:, self._numeric])
        self._gappy = np.flatnonzero(np.isnan(matrix).any(axis=0))
        columns, codes = [], []
        for j in np.flatnonzero(schema.categorical) if categories else ():
            counts = np.bincount(matrix[:, j].astype(int))
            kept = 1 if len(counts) == 2 else _MAX_INDICATORS
            for code in np.argsort(-counts, kind="stable")[:kept]:
                columns.append(j)
                codes.append(code)
        self._columns, self._codes = np.array(columns, dtype=int), np.array(codes)
        #: The feature that each column of the points comes from.
        self.owners = np.concatenate([self._numeric, self._gappy, self._columns])

    def __call__(self, matrix: FloatArray) -> FloatArray:
        numbers = (matrix[:, self._numeric] - self._mean) / self._scale
        numbers[np.isnan(numbers)] = 0.0
        return np.hstack(
            [numbers, np.isnan(matrix[:, self._gappy]), matrix[:, self._columns] == self._codes]
        )
