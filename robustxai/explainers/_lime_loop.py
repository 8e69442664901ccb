"""The compiled passes over LIME's neighbours."""

import numpy as np
from numba import njit

from robustxai.core.types import BoolArray, FloatArray

_REORDER_SUMS = {"reassoc", "contract"}


@njit(cache=True, fastmath=_REORDER_SUMS)
def write_steps(
    row: FloatArray,
    neighbours: FloatArray,
    per_unit: FloatArray,
    states: BoolArray,
    longest: float,
    steps: FloatArray,
) -> FloatArray:
    """Write how each neighbour differs from the row, and give the squared distances.

    A number's step is in standard deviations. A state's is -1 where it is not the row's. No cell
    may be NaN, and no step counts for more than ``longest``.
    """
    distances = np.empty(len(neighbours))
    for i in range(len(neighbours)):
        total = 0.0
        for j in range(len(row)):
            gap = neighbours[i, j] - row[j]
            number, state = gap * per_unit[j], -1.0 if gap != 0 else 0.0
            step = state if states[j] else number
            steps[i, j] = step
            square = step * step
            total += square if square < longest * longest else longest * longest
        distances[i] = total
    return distances


@njit(cache=True, fastmath=_REORDER_SUMS)
def centre_and_weigh(design: FloatArray, means: FloatArray, roots: FloatArray) -> None:
    for i in range(design.shape[0]):
        for j in range(design.shape[1]):
            design[i, j] = (design[i, j] - means[j]) * roots[i]


@njit(cache=True, fastmath=_REORDER_SUMS)
def sandwich(design: FloatArray, pulls: FloatArray, residuals: FloatArray) -> FloatArray:
    """Each slope's variance, from how hard each row ``pulls`` on it (the HC3 estimate)."""
    variance = np.zeros(design.shape[1])
    for i in range(design.shape[0]):
        leverage = 0.0
        for j in range(design.shape[1]):
            leverage += design[i, j] * pulls[i, j]
        size = (residuals[i] / (1 - min(leverage, 0.99))) ** 2
        for j in range(design.shape[1]):
            variance[j] += size * pulls[i, j] * pulls[i, j]
    return variance
