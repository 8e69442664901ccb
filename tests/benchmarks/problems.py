"""Models to explain, with a meter on each, and their exact Shapley values."""

import time
from dataclasses import dataclass
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import shap
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import robustxai as rx

ROWS = 200


@dataclass
class Problem:
    """``score`` takes an array or, if there are ``columns``, a DataFrame. So does ``logit``."""

    score: object
    X: np.ndarray
    rows: np.ndarray
    columns: list | None = None
    logit: object = None
    booster: object = None
    queries: int = 0
    seconds: float = 0.0

    def table(self, rows):
        return rows if self.columns is None else pd.DataFrame(rows, columns=self.columns)

    def model(self, rows):
        start = time.perf_counter()
        scores = self.score(self.table(rows) if isinstance(rows, np.ndarray) else rows)
        self.queries += len(rows)
        self.seconds += time.perf_counter() - start
        return scores

    def exact(self, background, rows):
        if self.booster is not None:
            masker = shap.maskers.Independent(background, max_samples=len(background))
            return shap.TreeExplainer(self.booster, masker).shap_values(rows)
        starts, width = self.logit(self.table(background)), background.shape[1]
        values = []
        for row in rows:
            changed = np.where(np.eye(width, dtype=bool), row, background[:, None])
            effects = self.logit(self.table(changed.reshape(-1, width))).reshape(-1, width)
            values.append(sigmoid_shapley(starts, effects - starts[:, None]).mean(axis=0))
        return np.array(values)


def sigmoid_shapley(starts, effects):
    """Of the games expit(start + the sum of the coalition's effects), one a row.

    expit(u) - 1/2 is the integral of sin(w u) / sinh(pi w) over w > 0. For each wave, the mean over
    coalitions that take each player by the chance q is a product, and Shapley's is its mean over q.
    """
    waves = (np.arange(80) + 0.5) / 12
    nodes, weights = np.polynomial.legendre.leggauss(2 * (effects.shape[1] // 4 + 1))
    turns, total = np.exp(1j * waves[:, None, None] * effects) - 1, 0
    for q, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        factors = 1 + q * turns
        total = total + weight * factors.prod(axis=2, keepdims=True) / factors
    total = total * turns * np.exp(1j * np.outer(waves, starts))[:, :, None]
    return np.tensordot(1 / np.sinh(np.pi * waves) / 12, total.imag, 1)


@cache
def problem(kind, width):
    """``width`` is a number of made features, a third of them informative, or "credit"."""
    if width == "credit":
        data = rx.datasets.load("credit")
        X, y = rx.Schema(data.X).encode(data.X), data.y.to_numpy()
    else:
        X, y = make_classification(10_000, width, n_informative=width // 3, random_state=0)
    if kind == "pipeline":
        X[:, :3] = np.digitize(X[:, :3], [-1, 0, 1])
    order = np.random.default_rng(0).permutation(len(X))
    rows, X, y = X[order[:ROWS]], X[order[ROWS:]], y[order[ROWS:]]
    if kind == "lightgbm":
        options = {"objective": "binary", "verbose": -1, "num_threads": 1}
        booster = lightgbm.train(options, lightgbm.Dataset(X, y), 200)
        return Problem(
            lambda Z: booster.predict(Z, raw_score=True, num_threads=1), X, rows, booster=booster
        )
    model, columns = LogisticRegression(), None
    if kind == "pipeline":
        columns = [f"c{j}" for j in range(width)]
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        steps = make_column_transformer((encoder, columns[:3]), remainder=StandardScaler())
        model = make_pipeline(steps, model)
    made = Problem(lambda Z: model.predict_proba(Z)[:, 1], X, rows, columns)
    made.logit = model.fit(made.table(X), y).decision_function
    return made
