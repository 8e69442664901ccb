"""Running moments of each feature's samples, with a control variate for each."""

import numpy as np
from scipy.special import stdtrit

from robustxai.core.types import FloatArray, IntArray

_MIN_SAMPLES = 20
_LEAST_SPREAD = 0.2


class Tally:
    """A control has the mean 0 and the variance 1. What it predicts of a sample is taken out."""

    def __init__(self, n: int) -> None:
        self.count = np.zeros(n, dtype=np.int64)
        self._origin, self._ends = np.zeros(n), np.zeros((2, n))
        # Of y, y y, x, x x and x y, where y is a sample and x its control.
        self._sums = np.zeros((5, n))

    def add(
        self, scores: FloatArray, before: IntArray, controls: FloatArray, wanted: IntArray
    ) -> None:
        """Take a sample from each of the first ``wanted`` walks: the step after ``before``."""
        from robustxai.explainers._walk_loop import add_up

        if not self.count.any():  # sums about a sample do not cancel
            self._origin = scores[before[0] + 1] - scores[before[0]]
        add_up(scores, before, controls, wanted, self._origin, self._sums, self._ends)
        self.count = self.count + np.minimum(np.maximum(wanted, 0), len(before))

    def mean(self) -> FloatArray:
        y, _, x, _, _ = self._sums / self.count
        return self._origin + y - self._slopes() * x

    def variance(self, *, controlled: bool = True) -> FloatArray:
        y, yy, x, _, xy = self._sums / self.count
        slopes = self._slopes() * controlled
        left = np.maximum(yy - y * y - slopes * (xy - x * y), 0)
        return left * self.count / (self.count - 1 - 2 * (slopes != 0))

    def widest(self) -> FloatArray:
        """The farthest that a sample has been from the mean."""
        return np.abs(self._ends - self._sums[0] / self.count).max(axis=0)

    def stderr(self, jump: float) -> FloatArray:
        """The standard error, with room for one more sample as far out as the farthest.

        Without that, an effect that is rare gets an error bar far too short. Where all samples
        were equal, 1.96 of these errors is the rule of three for a ``jump`` not yet seen.
        """
        widest = self.widest()
        widest = np.where(widest > 1e-6 * jump, widest, jump * 3 / 1.96)
        few = stdtrit(self.count - 1, 0.975) / 1.96  # Student's allowance for a rough variance
        return few * np.sqrt(self.variance() / self.count + (widest / self.count) ** 2)

    def _slopes(self) -> FloatArray:
        """0 where the samples are few, or have missed most of the control's range."""
        y, _, x, xx, xy = self._sums / self.count
        usable = (xx - x * x > _LEAST_SPREAD) & (self.count >= _MIN_SAMPLES)
        return (xy - x * y) / np.where(usable, xx - x * x, np.inf)
