"""The compiled descent of binned rows through the trees."""

import numpy as np
from numba import njit

from robustxai.core.types import FloatArray
from robustxai.trees._nodes import COLUMN, HIGH, LEFT, LOOKUP, LOW, RIGHT, Nodes


@njit(cache=True, inline="always")
def goes_left(table: np.ndarray, lookups: np.ndarray, node: int, bin_: int) -> bool:
    if table[node, LOOKUP] >= 0:
        return lookups[table[node, LOOKUP] + bin_]
    return (bin_ >= table[node, LOW]) & (bin_ <= table[node, HIGH])


@njit(cache=True, nogil=True)
def add_leaves(nodes: Nodes, rows: np.ndarray, n_scores: int) -> FloatArray:
    """``rows`` are binned, and rows x columns."""
    table, lookups, scores = nodes.table, nodes.lookups, nodes.scores
    sums = np.zeros((len(rows), n_scores))
    for t in range(len(nodes.groups)):
        for i in range(len(rows)):
            node = nodes.starts[t]
            while table[node, LEFT] >= 0:
                is_left = goes_left(table, lookups, node, rows[i, table[node, COLUMN]])
                node = table[node, LEFT if is_left else RIGHT]
            for k in range(scores.shape[1]):
                sums[i, nodes.groups[t] + k] += scores[node, k]
    return sums
