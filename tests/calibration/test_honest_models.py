"""How close a distilled copy's values are to the exact ones, on models that hide nothing."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import robustxai as rx

MODELS = {
    "linear": lambda: LogisticRegression(max_iter=500),
    "boosted": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "neural": lambda: MLPClassifier(
        (64, 32), early_stopping=True, learning_rate_init=0.003, random_state=0
    ),
}


def by_permutations(model, rows, background):
    """For a logistic model, whose copy errs less on a small feature than KernelShap does."""
    rng, both = np.random.default_rng(0), pd.concat([rows, background])
    start = model.decision_function(background[:1])[0]

    def term(column):
        alone = background.iloc[np.zeros(len(both), int)].assign(**{column: both[column].array})
        return model.decision_function(alone) - start

    own, donors = np.split(np.column_stack([term(column) for column in both]), [len(rows)])
    donors = np.tile(donors, (1 + 20_000 // len(donors), 1))
    orders, found = rng.random(donors.shape).argsort(axis=1), []
    base, places = start + donors.sum(axis=1, keepdims=True), orders.argsort(axis=1)
    for row in own:
        steps = np.take_along_axis(row - donors, orders, axis=1)
        gains = np.diff(expit(base + steps.cumsum(axis=1)), prepend=expit(base), axis=1)
        found.append(np.take_along_axis(gains, places, axis=1).mean(axis=0))
    return np.array(found)


@pytest.mark.parametrize("family", MODELS)
@pytest.mark.parametrize("table", ["compas", "german", "mvnorm", "credit", "communities"])
def test_the_error_is_small_and_the_intervals_cover_it(table, family, record):
    data = rx.datasets.load(table)
    chosen = np.random.default_rng(0).permutation(len(data.X))[:6000]
    X, y = data.X.iloc[chosen], data.y.iloc[chosen]
    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    steps = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False))
    model = make_pipeline(steps, MODELS[family]()).fit(X, y)
    rows, background = X.iloc[:100], X.iloc[100:5100]
    if family == "linear":
        exact = by_permutations(model, rows, background)
    else:  # the reference's own squared error is at most 1.5% of the values' squares
        kind = rx.TreeShap if family == "boosted" else rx.KernelShap
        exact = kind(model, background, n_samples=16_384)(rows).values

    result = rx.DistilledShap(model, background)(rows)
    error, (low, high) = np.sum((result.values - exact) ** 2) / np.sum(exact**2), result.interval()
    coverage = np.mean((low <= exact) & (exact <= high))
    record("distilled-error", table=table, model=family, error=error, coverage=coverage)
    assert error <= (0.25 if table == "communities" else 0.1)
    assert coverage >= 0.9
    assert not result.contradictions
