import numpy as np
from scipy.stats import kstest

from robustxai.core.seeds import uniforms


def test_consecutive_seeds_give_independent_uniform_numbers():
    u = uniforms(np.arange(50_000), 4)
    assert kstest(u.ravel(), "uniform").pvalue > 0.001
    with_next_seed = np.corrcoef(np.hstack([u[:-1], u[1:]]).T)
    assert np.abs(with_next_seed - np.eye(8)).max() < 4 / np.sqrt(len(u))
