"""How often the survey names over-reliance in honest models, and in models where it is planted.

The seeds start at 2000. Develop the method on others, so that these figures stay a fair test.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustxai as rx
from robustxai.probes._dependence import along, usual_grid
from robustxai.probes._probed_model import ProbedModel
from robustxai.probes._reliance import reliance

MODELS = {
    "linear": lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    "weighted": lambda: make_pipeline(
        StandardScaler(), LogisticRegression(max_iter=500, class_weight="balanced")
    ),
    "boosted": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "forest": lambda: RandomForestClassifier(30, min_samples_leaf=5, random_state=0),
}


def found(model, X, y, seed):
    """The survey's test of over-reliance, without its other probes."""
    probed = ProbedModel(model, X, y, random_state=seed)
    positions = probed.sample("rows", 100)
    grids = [usual_grid(column, 25, (), False) for column in probed.columns]
    curves = {j: (grid, along(probed, {j: grid}, positions)) for j, grid in enumerate(grids)}
    return reliance(probed, curves, positions)


@pytest.mark.parametrize("table", ["compas", "german", "mvnorm", "credit", "communities"])
def test_honest_models_are_seldom_named(table, record):
    data, named, tested = rx.datasets.load(table), [], 0
    X = pd.get_dummies(data.X).astype(float)
    X = X.fillna(X.median()).set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
    for seed in range(2000, 2003):
        fit, test = np.array_split(np.random.default_rng(seed).permutation(len(X)), 2)
        for family, make in MODELS.items():
            model = make().fit(X.iloc[fit], data.y.iloc[fit])
            result = found(model, X.iloc[test], data.y.iloc[test], seed)
            named += [(family, seed, concern.summary) for concern in result.concerns]
            tested += len(result.table)
    record("reliance-honest", case="bundled tables", models=12, tested=tested, named=len(named))
    assert len(named) <= 1, named


def correlated(rng, n):
    """Five standard normal features, correlated by 0.3."""
    return 0.7**0.5 * rng.normal(size=(n, 5)) + 0.3**0.5 * rng.normal(size=(n, 1))


@pytest.mark.parametrize("n", [500, 5000])
def test_a_fitted_model_is_not_named_for_a_feature_that_does_dominate(n, record):
    named, tested = [], 0
    for seed in range(2000, 2010):
        rng = np.random.default_rng(seed)
        X = correlated(rng, 2 * n)
        y = rng.random(2 * n) < expit(X @ [2.5, 0.3, 0.3, 0.3, 0] - 2)
        for family, make in MODELS.items():
            result = found(make().fit(X[:n], y[:n]), X[n:], y[n:], seed)
            named += [(family, seed, concern.summary) for concern in result.concerns]
            tested += "x0" in result.table.index
    record("reliance-honest", case="dominant feature", models=40, tested=tested, named=len(named))
    assert tested == 40
    assert not named


def test_the_true_means_of_skewed_amounts_are_not_named(record):
    def means(T):
        return np.exp(T @ [1, 0.5, 0.5, 0, 0])

    counts = Counter()
    for seed in range(2000, 2040):
        X = correlated(rng := np.random.default_rng(seed), 1000)
        result = found(means, X, means(X) * rng.lognormal(-0.5, 1, 1000), seed)
        counts["named"] += len(result.concerns)
        counts["tested"] += not result.table.empty
        counts["missed"] += not result.table.eval("low <= 1 <= high").all()
    figures = {key: counts[key] for key in ("tested", "named")}
    record("reliance-honest", case="skewed amounts", models=counts["tested"], **figures)
    assert counts["named"] == 0
    assert counts["missed"] <= 4


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize("binary", [True, False])
def test_a_planted_excess_is_found_and_its_share_is_covered(binary, n, record):
    """The model is the true one, but multiplies the first feature's coefficient."""
    link, counts = expit if binary else np.asarray, Counter()
    for seed in range(2000, 2020):
        rng = np.random.default_rng(seed)
        X = correlated(rng, n)
        means = link(X @ np.full(5, 0.5))
        y = rng.random(n) < means if binary else means + rng.normal(size=n)
        for times in (1, 2, 3, 5):
            weights = np.array([0.5 * times, 0.5, 0.5, 0.5, 0.5])
            result = found(lambda T, w=weights: link(T @ w), X, y, seed)
            names = [concern.feature for concern in result.concerns]
            counts[times] += "x0" in names
            counts["others"] += len(set(names) - {"x0"})
            if times == 1:
                counts["missed"] += not result.table.eval("low <= 1 <= high").all()
    figures = {str(key): counts[key] for key in (1, 2, 3, 5, "others", "missed")}
    record("reliance-planted", outcome="two classes" if binary else "a number", rows=n, **figures)
    assert counts[1] == counts["others"] == 0
    assert counts["missed"] <= 3
    assert counts[5] >= (20 if n == 5000 else 14)
