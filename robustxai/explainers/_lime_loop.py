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
def centre_and_weigh(
    design: FloatArray, means: FloatArray, roots: FloatArray, response: FloatArray
) -> FloatArray:
    """In place. Gives ``response @ design`` of the result."""
    products = np.zeros(design.shape[1])
    for i in range(design.shape[0]):
        root, answer = roots[i], response[i]
        for j in range(design.shape[1]):
            cell = (design[i, j] - means[j]) * root
            design[i, j] = cell
            products[j] += cell * answer
    return products


@njit(cache=True, fastmath=_REORDER_SUMS)
def influences(
    design: FloatArray, slopes: FloatArray, response: FloatArray, per_unit: FloatArray
) -> np.ndarray:
    """Each row in these units, times its residual as if it had been left out (as in HC3).

    Its leverage is taken as if the columns were orthogonal, which random masks nearly make them.
    """
    found = np.empty(design.shape, np.float32)
    for i in range(design.shape[0]):
        fitted = leverage = 0.0
        for j in range(design.shape[1]):
            fitted += design[i, j] * slopes[j]
            leverage += (design[i, j] * per_unit[j]) ** 2
        residual = (response[i] - fitted) / (1 - min(leverage, 0.99))
        for j in range(design.shape[1]):
            cell = design[i, j] * per_unit[j] * residual
            found[i, j] = cell if abs(cell) > 1e-18 else 0.0  # subnormal products are slow
    return found
