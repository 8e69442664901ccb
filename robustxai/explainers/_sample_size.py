"""How many samples each feature needs, and how many a budget allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from robustxai.core.types import FloatArray, IntArray

_GRID = np.linspace(0, 1, 24)


@dataclass(frozen=True)
class SampleSize:
    """The convergence rate, for features with these variances.

    ``jump`` is the size of a rare change in output that the samples so far may have missed.
    """

    variance: FloatArray
    jump: float
    confidence: float

    def required(self, error: float | FloatArray) -> IntArray:
        """Samples per feature for the estimate to lie within ``error``.

        The plain rate is ``m = z^2 s^2 / e^2``. A run of m equal samples has no variance, yet
        leaves room for a jump in ``-ln(1 - confidence) / m`` of all draws, so at least ``guard``
        samples are needed to bound that. The root of ``m^2 = plain m + guard^2`` meets both, and
        also keeps a lucky low variance from stopping the sampling early.
        """
        z = ndtri((1 + self.confidence) / 2)
        plain = (z * np.sqrt(self.variance) / error) ** 2
        guard = -np.log1p(-self.confidence) * self.jump / error
        return np.ceil(np.minimum(plain / 2 + np.hypot(plain / 2, guard), 2.0**52)).astype(int)

    def affordable(self, error: float, have: IntArray, budget: int) -> IntArray:
        """The further samples that bring every feature to the least error within the budget."""
        low = error or self.jump / (1 + budget + have.max())
        high = 1e3 * (low + self.jump + np.sqrt(self.variance.max()))
        for _ in range(3):
            targets = low * (high / low) ** _GRID
            further = np.maximum(self.required(targets[:, None]) - have, 0)
            if not (best := (walk_cost(further) <= budget).argmax()):
                break
            low, high = targets[best - 1 : best + 1]
        return further[best] * (walk_cost(further[best]) <= budget)


def walk_cost(samples: IntArray) -> FloatArray:
    """The most queries that these samples, or each row of them, can take.

    A walk that samples k features asks twice for each, but never more than once for each step.
    """
    n = samples.shape[-1]
    # What the k-th feature from the top adds to a walk.
    added = np.minimum(np.maximum(n + 1.0 - 2 * np.arange(n), 0), 2)
    return np.sort(samples)[..., ::-1] @ added
