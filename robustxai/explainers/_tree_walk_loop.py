"""The compiled passes over ``TreeWalks``' walks."""

import numpy as np
from numba import njit

from robustxai.core.types import FloatArray


@njit(cache=True)
def shuffled(uniform: FloatArray) -> np.ndarray:
    """A random order for each row of ``uniform``."""
    orders = np.zeros(uniform.shape, dtype=np.uint32)
    for w in range(len(uniform)):
        for j in range(uniform.shape[1]):
            other = int(uniform[w, j] * (j + 1))
            orders[w, j] = orders[w, other]
            orders[w, other] = j
    return orders


@njit(cache=True)
def changes(scores: FloatArray, orders: np.ndarray) -> FloatArray:
    """Each feature's mean step in a walk and its reverse: rows x donors x features."""
    found = np.empty(orders.shape)
    for i, d in np.ndindex(orders.shape[:2]):
        for step in range(orders.shape[2]):
            there = scores[i, d, 0, step + 1] - scores[i, d, 0, step]
            back = scores[i, d, 1, step + 1] - scores[i, d, 1, step]
            found[i, d, orders[i, d, step]] = (there - back) / 2
    return found
