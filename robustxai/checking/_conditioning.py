"""What Shapley values would be if they conditioned on the kept cells, as some honest tools do.

Such values share a feature's credit with its proxies.
"""

from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular

from robustxai.checking._evidence import Evidence
from robustxai.core.progress import quiet
from robustxai.core.seeds import derive_rng
from robustxai.core.table import Embedding
from robustxai.core.types import FloatArray
from robustxai.explainers import KernelShap

_MOST_ROWS, _MOST_ORDERS, _LEAST_ORDERS, _WORK, _RIDGE = 5000, 200, 8, 2e9, 1e-3


def sampled_values(evidence: Evidence, rows: FloatArray) -> FloatArray:
    """The evidence's own conditional Shapley values on encoded rows, with ``mice``. It is slow."""
    table, codes = evidence.table[:_MOST_ROWS], np.flatnonzero(evidence.schema.categorical).tolist()
    options: dict[str, Any] = {"categorical": codes, "random_state": evidence.seed}
    with quiet(True):
        return KernelShap(evidence.function, table, generator="mice", **options)(rows).values


def linear_values(evidence: Evidence, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A linear fit's conditional Shapley values on encoded rows, and its interventional ones.

    They take the table for a normal distribution (Aas, Jullum and Løland, 2021).
    """
    table, width = evidence.table[:_MOST_ROWS], rows.shape[1]
    embed = Embedding(table, evidence.schema)
    usual, answers = embed(table), evidence.function(table)
    points, usual = embed(rows) - usual.mean(axis=0), usual - usual.mean(axis=0)
    covariance = usual.T @ usual / len(usual) + _RIDGE * np.eye(usual.shape[1])
    weights = solve(covariance, usual.T @ answers / len(usual), assume_a="pos")

    rng, total = derive_rng(evidence.seed, "orders"), np.zeros(points.shape)
    n_orders = int(np.clip(_WORK / len(weights) ** 3, _LEAST_ORDERS, _MOST_ORDERS))
    for _ in range(n_orders):
        # In one order, a feature gets the effect of whatever the earlier ones did not foretell.
        order = np.argsort(rng.permutation(width)[embed.owners], kind="stable")
        root = cholesky(covariance[np.ix_(order, order)], lower=True)
        surprises = solve_triangular(root, points[:, order].T, lower=True).T
        total[:, order] += surprises * (weights[order] @ root)
    belongs = np.equal.outer(embed.owners, np.arange(width)).astype(np.float64)
    return total / n_orders @ belongs, points * weights @ belongs
