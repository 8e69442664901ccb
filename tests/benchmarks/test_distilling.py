"""Building and using the two surrogates: `make bench ONLY=distilling`."""

import time

import lightgbm
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import robustxai as rx


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def test_a_copy_of_five_thousand_rows_by_thirty(record):
    X, y = make_classification(5000, 30, n_informative=12, random_state=7)
    X = pd.DataFrame(X).add_prefix("x")
    model = lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
    rx.DistilledShap(model, X[:200], max_queries=5000)(X[:2])  # loads the compiled loops

    box = rx.BlackBox(model, X)
    explainer, building = timed(rx.DistilledShap, box, X)
    result, explaining = timed(explainer, X[:1000])
    exact = rx.TreeShap(model, X)(X[:100]).values
    error = np.sum((result.values[:100] - exact) ** 2) / np.sum(exact**2)
    figures = {"build s": building, "1,000 rows s": explaining, "error": error}
    record("speed-distilling", **figures, queries=box.n_queries - 1000)
    assert box.n_queries - 1000 <= 200_000


def test_real_rows_on_the_credit_table(record):
    credit = rx.datasets.load("credit")
    model = lightgbm.LGBMClassifier(verbose=-1).fit(credit.X, credit.y)
    rx.RealRows(model, credit.X[:400])
    explainer, building = timed(rx.RealRows, model, credit.X)
    r2 = explainer(credit.X[:10]).r2
    record("speed-real-rows", **{"build s": building}, r2=r2)
    assert r2 >= 0.8
