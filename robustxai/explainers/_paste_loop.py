"""The compiled loops behind most queries: some cells from one row, and the rest from another."""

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


@njit(cache=True, nogil=True)
def paste_each(
    row: FloatArray, masks: BoolArray, donors: FloatArray, places: IntArray, start: int, stop: int
) -> FloatArray:
    """Every mask on one donor, then on the next: a stretch of that sequence.

    A donor's cell ``j`` goes by the mask's column ``places[donor, j]``.
    """
    keep, owners = np.empty((stop - start, len(row)), np.bool_), np.empty(stop - start, np.int64)
    columns = np.minimum(places, masks.shape[1] - 1).astype(np.uint32)
    d, m = divmod(start, len(masks))
    for i in range(stop - start):
        for j in range(len(row)):
            keep[i, j] = masks[m, columns[d, j]]
        owners[i] = d
        d, m = (d, m + 1) if m + 1 < len(masks) else (d + 1, 0)
    return paste(row, keep, donors, owners)
