import numpy as np
import pytest
from scipy.stats import binomtest

from robustxai.harness.metrics import rate_interval


@pytest.mark.parametrize("hits", [0, 1, 13, 30])
def test_one_seed_gets_wilsons_interval(hits):
    expected = binomtest(hits, 30).proportion_ci(method="wilson")
    assert rate_interval(np.array([hits / 30]), 30) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("mean", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("concentration", [5, 30, 1e6], ids=["wild", "varying", "steady"])
def test_the_interval_covers_the_mean_when_seeds_differ(mean, concentration):
    rng = np.random.default_rng(0)
    chances = rng.beta(mean * concentration, (1 - mean) * concentration, (1500, 5))
    low, high = np.transpose([rate_interval(r, 100) for r in rng.binomial(100, chances) / 100])
    assert np.mean((low <= mean) & (mean <= high)) >= (0.88 if concentration == 5 else 0.93)


def test_seeds_that_disagree_widen_the_interval():
    steady = np.ptp(rate_interval(np.full(5, 0.5), 100))
    assert np.ptp(rate_interval(np.array([0.1, 0.3, 0.5, 0.7, 0.9]), 100)) > 4 * steady
