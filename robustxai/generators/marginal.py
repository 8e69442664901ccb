"""Hidden cells from a real row."""

import numpy as np

from robustxai.core.types import FloatArray, IntArray
from robustxai.generators.base import DonorGenerator


class Marginal(DonorGenerator):
    """Takes the hidden cells from one random real row: ordinary interventional sampling."""

    def donors(self, matrix: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
        comparable = np.where(np.isnan(matrix), np.inf, matrix)  # NaN does not equal itself
        _, first, owner = np.unique(comparable, axis=0, return_index=True, return_inverse=True)
        # Sorted, so that the order of the rows in X changes nothing.
        return matrix[first], np.sort(owner.ravel())
