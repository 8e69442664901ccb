"""The probes as global explainers in the harness."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustxai as rx
from oracles import gaussian
from robustxai.probes import ComparisonsRanking, DependenceRanking

X = pd.DataFrame(gaussian(1500, 3), columns=list("abc"))
SLOPES = np.array([3.0, -1.0, 0.0])


@pytest.mark.parametrize("over", ["explained", "background"])
@pytest.mark.parametrize(
    ("kind", "factor"), [(DependenceRanking, 1), (ComparisonsRanking, 2 / np.sqrt(np.pi))]
)
def test_a_linear_model_gets_its_slopes_times_a_normal_spread(kind, factor, over):
    found = kind(lambda T: T @ SLOPES, X[300:], over=over)(X[:300])
    assert_allclose(found[list("abc")], factor * np.abs(SLOPES), rtol=0.08, atol=1e-12)


@pytest.mark.slow
def test_the_adaptive_attack_fools_both_on_correlated_columns_and_a_seed_counts_once(tmp_path):
    explainers = ["dependence", "comparisons", {"name": "dependence", "over": "background"}]
    grid = {"attacks": ["adaptive"], "explainers": explainers}
    suite = {"datasets": ["mvnorm"], "seeds": [100], "rows": 50, "grid": [grid]}
    summary = rx.run(suite, out=tmp_path, progress=False).summary
    attacked = summary[summary["attack"] == "adaptive"]
    assert attacked[["control_top1", "top1", "rankings"]].to_numpy().tolist() == [[1, 0, 1]] * 3
    assert attacked["fidelity"].min() > 0.93
    assert_allclose(attacked["top1_high"], 1.96**2 / (1 + 1.96**2), atol=1e-4)  # Wilson's, of one
