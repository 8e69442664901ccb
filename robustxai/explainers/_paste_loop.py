"""The compiled loop behind most queries: some cells from one row, and the rest from another."""

import numpy as np
from numba import njit

from robustxai.core.types import BoolArray, FloatArray, IntArray


@njit(cache=True, nogil=True)
def paste(row: FloatArray, keep: BoolArray, donors: FloatArray, owners: IntArray) -> FloatArray:
    """``np.where(keep, row, donors[owners])``, in one pass."""
    out = np.empty(keep.shape)
    for i in range(keep.shape[0]):
        owner = owners[i]
        for j in range(keep.shape[1]):
            own, other = row[j], donors[owner, j]
            out[i, j] = own if keep[i, j] else other
    return out
