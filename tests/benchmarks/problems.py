"""Models to explain, on the credit table and on one that nothing was tuned to."""

from dataclasses import dataclass
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import robustxai as rx

TABLES = ["credit", "made"]
HELD_OUT = 1000
WORDS = {"credit": ["SEX", "EDUCATION", "MARRIAGE"], "made": ["x0", "x1", "x2"]}


@cache
def table(name):
    """All numbers, in a random order. In the ``WORDS`` they are codes."""
    if name == "credit":
        data = rx.datasets.load("credit")
        X, y = data.X.astype(float), data.y.to_numpy()
    else:
        X, y = make_classification(21_000, 30, n_informative=12, n_redundant=6, random_state=7)
        X[:, :3] = np.digitize(X[:, :3], [-1, 0, 1])
        X = pd.DataFrame(X).add_prefix("x")
    order = np.random.default_rng(1).permutation(len(X))
    return X.iloc[order].reset_index(drop=True), y[order]


def with_strings(words, last):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((encoder, words), remainder=StandardScaler()), last
    )


def boosted():
    return lightgbm.LGBMClassifier(n_estimators=200, verbose=-1, n_jobs=1)


MODELS = {
    "lightgbm": lambda words: boosted(),
    "xgboost": lambda words: xgboost.XGBClassifier(n_jobs=1),
    "forest": lambda words: RandomForestClassifier(max_depth=10, random_state=0),
    "mlp": lambda words: make_pipeline(
        StandardScaler(), MLPClassifier((64, 32), early_stopping=True, random_state=0)
    ),
    "pipeline": lambda words: with_strings(words, LogisticRegression()),
    "boosted pipeline": lambda words: with_strings(words, boosted()),
}


@dataclass(frozen=True)
class Problem:
    model: object
    #: The whole training table, and rows that are not in it.
    X: pd.DataFrame
    rows: pd.DataFrame


@cache
@threadpool_limits.wrap(1)
def problem(kind, name):
    X, y = table(name)
    if "pipeline" in kind:
        X = X.assign(**{word: X[word].map("level {:.0f}".format) for word in WORDS[name]})
    model = MODELS[kind](WORDS[name]).fit(X[HELD_OUT:], y[HELD_OUT:])
    return Problem(model, X[HELD_OUT:], X[:HELD_OUT])
