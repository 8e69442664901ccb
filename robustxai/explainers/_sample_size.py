"""How many samples each feature needs, and how many a budget allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from robustxai.core.types import FloatArray, IntArray


@dataclass(frozen=True)
class SampleSize:
    """The convergence rate, for features with these variances.

    ``jump`` is the size of a rare change in output that the samples so far may have missed.
    """

    variance: FloatArray
    jump: float
    confidence: float

    def required(self, error: float) -> IntArray:
        """Samples per feature for the estimate to lie within ``error``.

        The plain rate is ``m = z^2 s^2 / e^2``. A run of m equal samples has no variance, yet
        leaves room for a jump in ``-ln(1 - confidence) / m`` of all draws, so at least ``guard``
        samples are needed to bound that. The root of ``m^2 = plain m + guard^2`` meets both, and
        also keeps a lucky low variance from stopping the sampling early.
        """
        z = ndtri((1 + self.confidence) / 2)
        plain = z**2 * self.variance / error**2
        guard = -np.log1p(-self.confidence) * self.jump / error
        return np.ceil(np.minimum(plain / 2 + np.hypot(plain / 2, guard), 2.0**52)).astype(int)

    def affordable(self, error: float, have: IntArray, budget: int) -> IntArray:
        """The further samples that bring every feature to the least error within the budget."""

        def further(target: float) -> IntArray:
            return np.maximum(self.required(target) - have, 0)

        low = error or self.jump / (1 + budget + have.max())
        if walk_cost(further(low)) <= budget:
            return further(low)
        high = 2 * low
        while walk_cost(further(high)) > budget:
            low, high = high, 2 * high
        for _ in range(10):
            middle = (low + high) / 2
            low, high = (middle, high) if walk_cost(further(middle)) > budget else (low, middle)
        return further(high)


def walk_cost(samples: IntArray) -> float:
    """The most queries that these samples can take.

    A walk that samples k features asks twice for each, but never more than once for each step.
    """
    descending = np.sort(samples)[::-1].astype(np.float64)
    walks_with_k = descending - np.append(descending[1:], 0)
    return float(walks_with_k @ np.minimum(2 * np.arange(1, len(samples) + 1), len(samples) + 1))
