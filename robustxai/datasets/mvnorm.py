"""MvNormData (Vreš and Robnik-Šikonja, 2022): ten strongly dependent Gaussian columns."""

import numpy as np
import pandas as pd
from scipy.special import expit

_LOWER_TRIANGLE = [
    [5],
    [5, 3],
    [5, 3, 3],
    [-1, 1, 1, 4],
    [-3, 0, 4, -1, 4],
    [-1, 5, 3, 0, 5, 4],
    [-1, 4, 4, -3, -5, 4, 1],
    [2, 1, 5, 0, -4, 3, 4, 4],
    [-2, 2, 2, -2, -2, 5, 2, 5, 1],
    [-1, 5, -3, 2, -3, -4, -2, 2, -5, 5],
]
V = np.array([row + [0] * (10 - len(row)) for row in _LOWER_TRIANGLE], dtype=np.float64)
COVARIANCE = V @ V.T
BETA = np.array([0, 0, 4, -1, 5, 0, -5, -1, -3, 1], dtype=np.float64)
COLUMNS = [f"X{k}" for k in range(1, 11)]


def generate(n_rows: int = 2000, *, random_state: int = 0) -> pd.DataFrame:
    """Rows from ``N(0, V V^T)``, and a label ``y`` that is 1 with chance ``sigmoid(X beta)``."""
    # RandomState, because NumPy promises that its stream never changes.
    rng = np.random.RandomState(random_state)
    X = rng.standard_normal((n_rows, len(V))) @ V.T
    y = rng.random_sample(n_rows) < expit(X @ BETA)
    return pd.DataFrame(X, columns=COLUMNS).assign(y=y.astype(np.int64))
