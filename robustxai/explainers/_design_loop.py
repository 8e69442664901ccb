"""The compiled search that spreads a design's coalitions apart."""

import numpy as np
from numba import njit

from robustxai.core.types import BoolArray, FloatArray, IntArray

_BALANCE = 0.1


@njit(cache=True, fastmath=True)
def spread(coalitions: BoolArray, units: FloatArray, swaps: IntArray) -> None:
    """Try each of ``swaps`` (coalitions x tries x 2) in place, and keep those that help.

    ``units`` holds the coalitions as centred unit columns. Their squared cosines measure how
    ill-conditioned the regression is, and the fourth powers how far it takes interactions for
    single effects.
    """
    n, width = coalitions.shape
    cosines = np.empty(n)
    for r in range(n):
        inside, outside = np.flatnonzero(coalitions[r]), np.flatnonzero(~coalitions[r])
        step = np.sqrt(width / (len(inside) * len(outside)))
        units[:, r] = 0.0
        cosines[:] = 0.0
        for j in inside:
            for s in range(n):
                cosines[s] += units[j, s] * step
        least = _energy(cosines, units[0], units[0], step)
        for t in range(swaps.shape[1]):
            a, b = swaps[r, t, 0] % len(inside), swaps[r, t, 1] % len(outside)
            leaves, joins = units[inside[a]], units[outside[b]]
            energy = _energy(cosines, leaves, joins, step)
            if energy < least - 1e-9:
                least, inside[a], outside[b] = energy, outside[b], inside[a]
                for s in range(n):
                    cosines[s] += (joins[s] - leaves[s]) * step
        for j in inside:
            coalitions[r, j], units[j, r] = True, step * len(outside) / width
        for j in outside:
            coalitions[r, j], units[j, r] = False, -step * len(inside) / width


@njit(cache=True, fastmath=True, inline="always")
def _energy(cosines: FloatArray, leaves: FloatArray, joins: FloatArray, step: float) -> float:
    total = 0.0
    for s in range(len(cosines)):
        square = (cosines[s] + (joins[s] - leaves[s]) * step) ** 2
        total += square * (square + _BALANCE)
    return total
