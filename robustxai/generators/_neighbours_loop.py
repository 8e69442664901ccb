"""The compiled loop that weighs every kernel for every row."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from robustxai.core.types import BoolArray, IntArray

Floats = NDArray[np.float32]

# The log-weight of a kernel that has another category, or a gap against a number.
_MISMATCH = -25.0


@njit(cache=True)
def pick_kernels(
    rows: Floats,
    given: BoolArray,
    columns: Floats,
    categorical: BoolArray,
    width: float,
    neighbours: int,
    gumbels: Floats,
    offsets: IntArray,
) -> IntArray:
    """For each row, a kernel drawn in proportion to its capped weight on the given cells.

    The draw is the largest log-weight plus Gumbel noise. Rows with one offset share that noise,
    so the steps of a walk keep their kernel for as long as it stays plausible.
    """
    n_features, n_kernels = columns.shape
    picks = np.empty(len(rows), dtype=np.int64)
    # Runs of queries come from one explained row, so each feature's terms are worth keeping.
    terms = np.empty((n_features, n_kernels), dtype=np.float32)
    cached = np.full(n_features, np.inf, dtype=np.float32)
    total = np.empty(n_kernels, dtype=np.float32)
    heaviest = np.empty(neighbours, dtype=np.float32)
    for i in range(len(rows)):
        total[:] = 0
        for j in range(n_features):
            if given[i, j]:
                value, term = rows[i, j], terms[j]
                if value != cached[j] and not (np.isnan(value) and np.isnan(cached[j])):
                    cached[j] = value
                    _log_kernel(value, columns[j], categorical[j], width, term)
                for k in range(n_kernels):
                    total[k] += term[k]
        cap = _least_of_heaviest(total, heaviest)
        noise = gumbels[offsets[i] : offsets[i] + n_kernels]
        best, pick = np.float32(-np.inf), 0
        for k in range(n_kernels):
            bid = min(total[k], cap) + noise[k]
            if bid > best:
                best, pick = bid, k
        picks[i] = pick
    return picks


@njit(cache=True)
def _log_kernel(
    value: float, centres: Floats, categorical: bool, width: float, out: Floats
) -> None:
    for k in range(len(centres)):
        if np.isnan(value) or np.isnan(centres[k]):
            out[k] = 0.0 if np.isnan(value) and np.isnan(centres[k]) else _MISMATCH
        elif categorical:
            out[k] = 0.0 if value == centres[k] else _MISMATCH
        else:
            out[k] = -0.5 * ((value - centres[k]) / width) ** 2


@njit(cache=True)
def _least_of_heaviest(values: Floats, heaviest: Floats) -> np.float32:
    """The ``len(heaviest)``-th largest value."""
    heaviest[:] = -np.inf
    least = heaviest[0]
    for k in range(len(values)):
        if values[k] > least:
            place = 0
            while place + 1 < len(heaviest) and heaviest[place + 1] < values[k]:
                heaviest[place] = heaviest[place + 1]
                place += 1
            heaviest[place] = values[k]
            least = heaviest[0]
    return least
