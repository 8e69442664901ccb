"""The time for each query, on a model so fast that the explainer's own work shows."""

from functools import partial

import numpy as np
import pytest
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import robustxai as rx
from benchmarks.stopwatch import alone, timed


def lime(f, X, rows):
    explainer = LimeTabularExplainer(X, mode="regression", discretize_continuous=False)
    found = (dict(explainer.explain_instance(row, f).as_map()[1]) for row in rows)
    return [[weights.get(j, 0) for j in range(X.shape[1])] for weights in found]


def kernel(f, X, rows):
    return shap.KernelExplainer(f, shap.kmeans(X, 10)).shap_values(rows, silent=True)


def sampling(f, X, rows):
    return shap.SamplingExplainer(f, X).shap_values(rows, silent=True)


#: The peer, how many rows it gets, and ours.
RACES = {
    "lime without binning": (lime, 60, rx.Lime),
    "KernelExplainer on 10 centres": (kernel, 60, rx.KernelShap),
    "SamplingExplainer": (sampling, 4, rx.Ime),
}


@pytest.mark.parametrize("name", RACES)
def test_each_query(name, record):
    (peer, n_rows, kind), (X, y) = RACES[name], load_breast_cancer(return_X_y=True)
    model, asked = LogisticRegression().fit(X := scale(X), y), []

    def f(rows):
        asked.append(len(rows))
        return model.predict_proba(rows)[:, 1]

    def lap(explain, n_rows):
        asked.clear()
        values, seconds = timed(partial(explain, f, X, X[:n_rows]))
        return np.abs(values[:4]).mean(axis=0), 1e9 * seconds / sum(asked)

    # They take turns, so that a slow spell of the machine falls on both.
    laps = [
        (lap(peer, n_rows), lap(lambda f, X, rows: kind(f, X)(rows).values, len(X)))
        for _ in range(6)
    ]
    (theirs, their_time), (ours, our_time) = (
        min(own, key=lambda one: one[1]) for own in zip(*laps, strict=True)
    )
    times = {"peer ns": their_time, "our ns": our_time, "times as fast": their_time / our_time}
    record("speed-each-query", peer=name, ours=kind.__name__, **times)
    assert np.corrcoef(theirs, ours)[0, 1] > 0.5


LARGE = """
import robustxai as rx
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

X, y = make_classification(100_000, 30, n_informative=10, random_state=0)
model = LogisticRegression().fit(X, y)
threadpool_limits(1)
"""


@pytest.mark.parametrize(("rows", "jobs"), [(1000, 1), (100_000, 1), (100_000, 2)])
def test_many_rows(rows, jobs, record):
    figures = alone(LARGE, f"assert len(rx.explain(model, X, X[:{rows}], jobs={jobs})) == {rows}")
    record("speed-many-rows", rows=rows, jobs=jobs, **figures)
