"""Intervals for a rate, within one seed and across seeds."""

import numpy as np
from scipy.special import ndtri, stdtrit

from robustxai.core.types import FloatArray

_TAIL = 0.975


def rate_interval(rates: FloatArray, rows: int) -> tuple[float, float]:
    """A 95% interval for the mean of ``rates``, each measured on ``rows`` rows under its own seed.

    For one seed this is Wilson's interval. With more, the rows of a seed share a split and a
    discriminator, so they count for less than their number: the sample size becomes the one that
    gives the observed variance between seeds (never more than the rows themselves), and the
    quantile is Student's. This is the adjustment that surveys use for clustered samples.
    """
    rate, n_seeds = float(np.mean(rates)), len(rates)
    size, quantile = float(rows * n_seeds), ndtri(_TAIL)
    if n_seeds > 1:
        quantile = stdtrit(n_seeds - 1, _TAIL)
        if (variance := np.var(rates, ddof=1) / n_seeds) > 0:
            size = min(size, rate * (1 - rate) / variance)
    pull = quantile**2 / size
    centre = (rate + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return float(np.clip(centre - margin, 0, rate)), float(np.clip(centre + margin, rate, 1))
