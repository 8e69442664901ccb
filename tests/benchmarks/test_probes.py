"""The probes' speed, and partial dependence beside scikit-learn's: `make bench ONLY=probes`."""

import time

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import robustxai as rx
from benchmarks.stopwatch import alone

MODELS = {
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=200, n_jobs=1),
    "forest": RandomForestClassifier(50, min_samples_leaf=5, random_state=0),
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "logistic": LogisticRegression(solver="liblinear"),
}


def best_of_three(call):
    laps = []
    for _ in range(3):
        start = time.perf_counter()
        result = call()
        laps.append(time.perf_counter() - start)
    return result, min(laps)


@pytest.mark.parametrize("container", ["frame", "array"])
@pytest.mark.parametrize("name", MODELS)
@threadpool_limits.wrap(1)
def test_dependence_beside_scikit_learn(name, container, record):
    data = rx.datasets.load("credit")
    X = data.X.astype(float)  # scikit-learn refuses integer columns
    X, feature = (X, "BILL_AMT1") if container == "frame" else (X.to_numpy(), 11)
    model = MODELS[name].fit(X, data.y)
    for rows in (1000, 10_000):
        peer, theirs = best_of_three(
            lambda n=rows: partial_dependence(model, X[:n], [feature], method="brute", kind="both")
        )
        grid = peer["grid_values"][0]
        own, ours = best_of_three(
            lambda n=rows, grid=grid: rx.probes.dependence(model, X[:n], feature, grid=grid)
        )
        # scikit-learn takes XGBoost's mean in float32.
        expected = peer["individual"][0].mean(axis=0, dtype=np.float64)
        assert_allclose(own.average, expected, rtol=0, atol=1e-10)
        times = {"peer ms": 1000 * theirs, "our ms": 1000 * ours, "times as fast": theirs / ours}
        record("speed-dependence", model=name, X=container, rows=rows, **times)


TABLE = """
import lightgbm, robustxai as rx
from sklearn.datasets import make_classification

X, y = make_classification(100_000, 20, n_informative=10, random_state=0)
model = lightgbm.LGBMClassifier(n_estimators=200, verbose=-1).fit(X, y)
"""


@pytest.mark.parametrize("probe", ["comparisons", "adversaries", "random_attack", "probe"])
def test_a_large_table(probe, record):
    figures = alone(TABLE, f"assert rx.probes.{probe}(model, X).output == 'probability of class 1'")
    record("speed-probes", probe=probe, **figures)
