"""Expected values that owe nothing to the package, and tables to try it on."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd

GENERATORS = ["marginal", "noise", "kmeans", "kde", "mice", "forest", "rbf"]
# The networks, trained for long enough to run and not to be any good.
BRIEF = [{"name": "vae", "steps": 20}, {"name": "ctgan", "steps": 2, "pool": 300}]


def shapley_of(worth, n):
    """Shapley values straight from their definition. ``worth`` takes a list of players."""
    worths = {S: worth(list(S)) for k in range(n + 1) for S in combinations(range(n), k)}
    values = np.zeros(n)
    for S, without in worths.items():
        for i in set(range(n)) - set(S):
            weight = factorial(len(S)) * factorial(n - len(S) - 1) / factorial(n)
            values[i] += weight * (worths[tuple(sorted((*S, i)))] - without)
    return values


def brute_force(f, row, background):
    """Interventional Shapley values of ``f`` at ``row``."""

    def worth(players):
        hybrids = np.array(background, dtype=float)
        hybrids[:, players] = row[players]
        return np.mean(f(hybrids))

    return shapley_of(worth, len(row))


def brute_force_on_table(f, row, background, weights=None, features=None):
    """The same for a one-row DataFrame. ``features`` lists each feature's columns."""
    features = features or [[column] for column in background.columns]
    both, n = pd.concat([background, row], ignore_index=True), len(background)
    subsets = [S for k in range(len(features) + 1) for S in combinations(range(len(features)), k)]
    hybrids = {}
    for j, columns in enumerate(features):
        places = np.concatenate([np.full(n, n) if j in S else np.arange(n) for S in subsets])
        hybrids |= {c: both[c].iloc[places].reset_index(drop=True) for c in columns}
    answers = np.reshape(f(pd.DataFrame(hybrids)[background.columns]), (len(subsets), n))
    worths = dict(zip(subsets, np.average(answers, axis=1, weights=weights), strict=True))
    return shapley_of(lambda S: worths[tuple(S)], len(features))


def walk_variances(f, row, background):
    """The variance of one IME sample of each feature, over every order and background row."""
    n = len(row)
    moments = np.zeros((2, n))
    for i in range(n):
        for k in range(n):
            for S in combinations(set(range(n)) - {i}, k):
                before = np.array(background, dtype=float)
                before[:, list(S)] = row[list(S)]
                after = before.copy()
                after[:, i] = row[i]
                change = f(after) - f(before)
                weight = factorial(k) * factorial(n - k - 1) / factorial(n)
                moments[:, i] += weight * np.array([change.mean(), (change**2).mean()])
    return moments[1] - moments[0] ** 2


def tangled(X):
    """Steps, curves and a three-way interaction on the first five columns."""
    return (
        np.sin(X[:, 0])
        + X[:, 1] * X[:, 2]
        + 2.0 * ((X[:, 0] > 0) & (X[:, 3] > 0) & (X[:, 4] < 0.5))
        + 0.5 * np.abs(X[:, 4])
    )


def gaussian(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def mixed_table(n=400, seed=0):
    """Every kind of column that people have, with gaps."""
    rng = np.random.default_rng(seed)

    def with_gaps(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(rng.random(n) < 0.1)

    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "income": with_gaps(rng.lognormal(10, 0.5, n).round(2)),
            "ratio": rng.random(n).astype("float32"),
            "children": with_gaps(rng.integers(0, 5, n), "Int64"),
            "city": with_gaps(rng.choice(["Oslo", "Lima", "Pune"], n, p=[0.62, 0.3, 0.08])),
            "zip": pd.Series(rng.choice(["02134", "00501", "90210"], n), dtype=object),
            "grade": pd.Categorical(rng.choice(["b", "a"], n), ["c", "b", "a"], ordered=True),
            "member": rng.random(n) < 0.3,
            "sex": rng.integers(1, 3, n).astype("int8"),
            "joined": with_gaps(
                pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D")
            ),
            "seven": 7,
        }
    )


def antithetic_walks(f, background, rows, n_pairs, rng):
    """Shapley values where each background row gets its own orders, and their reverses."""
    width, values = background.shape[1], []
    for row in rows:
        places = rng.permuted(np.tile(np.arange(width), (n_pairs, len(background), 1)), axis=2)
        places = np.concatenate([places, width - 1 - places])
        queries = np.where(
            places[:, :, None] < np.arange(1, width)[:, None], row, background[:, None]
        )
        scores = np.empty((*places.shape[:2], width + 1))
        scores[..., 1:-1] = f(queries.reshape(-1, width)).reshape(queries.shape[:3])
        scores[..., 0], scores[..., -1] = f(background), f(row[None])
        values.append(np.take_along_axis(np.diff(scores), places, axis=2).mean(axis=(0, 1)))
    return np.array(values)


class Recorder:
    """A model that keeps every table it is sent."""

    def __init__(self, f):
        self.f, self.tables = f, []

    def __call__(self, X):
        self.tables.append(X.copy())
        return self.f(X)


def people(n=1000, seed=0):
    """Four independent columns."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "sex": rng.choice(["female", "male"], n),
            "race": rng.choice(["a", "b", "c"], n),
            "income": rng.normal(size=n),
        }
    )
