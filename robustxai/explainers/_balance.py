"""A few rows whose one-feature distributions match a table's, by kernel herding."""

import numpy as np

from robustxai.core.types import FloatArray, IntArray

# Finer towards the tails, where a few rows can have much of the effect.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, 20) / 20)) / 2
_PASSES = 3


def indicators(values: FloatArray, weights: FloatArray, is_categorical: bool) -> np.ndarray:
    """Rows x indicators of a column's quantiles or commonest categories.

    They are centred, and scaled so that a row's squares add up to 1 on average.
    """
    if is_categorical:
        shares = np.bincount(values.astype(np.int64), weights)
        found = values[:, None] == np.argsort(-shares, kind="stable")[: 2 * len(_QUANTILES)]
    else:
        order = np.argsort(values)  # missing values come last, and are above every cut
        cuts = values[order[np.searchsorted(np.cumsum(weights[order]), _QUANTILES)]]
        found = values[:, None] <= np.unique(np.append(cuts, np.inf))
    found = found.astype(np.float32)
    means = weights.astype(np.float32) @ found
    return (found - means) / np.sqrt(max(means @ (1 - means), np.float32(1e-4)))


def balanced(points: np.ndarray, start: IntArray) -> IntArray:
    """As many of the centred ``points`` as ``start`` has, whose sum is near 0. Some may repeat.

    Each member in turn is swapped for the point that does most for the sum.
    """
    members, squares = start.copy(), np.einsum("ij,ij->i", points, points)
    products = points[members] @ points.T
    with_sum = products.sum(axis=0)
    for k in [*range(len(members))] * _PASSES:
        with_sum -= products[k]
        if (best := np.argmin(2 * with_sum + squares)) != members[k]:
            members[k], products[k] = best, points @ points[best]
        with_sum += products[k]
    return members
