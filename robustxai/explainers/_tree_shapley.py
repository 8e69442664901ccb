"""Exact interventional Shapley values of shallow boosted trees, against a whole background."""

from collections.abc import Iterator
from functools import cache
from math import factorial
from typing import Any

import numpy as np

from robustxai.core.types import FloatArray, IntArray

#: A split on the way to a leaf: its column, its threshold, and whether the leaf lies above it.
Step = tuple[int, float, bool]


def tree_shapley(
    booster: Any, points: FloatArray, background: FloatArray, owners: IntArray, n_features: int
) -> FloatArray:
    """Points x features, for a LightGBM booster with numeric splits and no missing values.

    Column ``k`` belongs to the feature ``owners[k]``. A leaf is a game among the few features on
    its path, and a row matters to it only by which of those let the row through.
    """
    values = np.zeros((n_features, len(points)))
    columns = np.ascontiguousarray(np.vstack([points, background]).T)
    for tree in booster.dump_model()["tree_info"]:
        for worth, path in _leaves(tree["tree_structure"], ()):
            players = list(dict.fromkeys(owners[column] for column, _, _ in path))
            stopped = np.zeros(columns.shape[1], dtype=np.uint8)
            for column, threshold, above in path:
                bit = np.uint8(1 << players.index(owners[column]))
                stopped |= ((columns[column] > threshold) != above) * bit
            own, others = np.split(stopped, [len(points)])
            shares = np.bincount(others, minlength=2 ** len(players)) / len(others)
            values[players] += worth * (_leaf_game(len(players)) @ shares)[:, own]
    return values.T


def _leaves(
    node: dict[str, Any], path: tuple[Step, ...]
) -> Iterator[tuple[float, tuple[Step, ...]]]:
    if "split_feature" not in node:
        yield node["leaf_value"], path
        return
    for child, above in (("left_child", False), ("right_child", True)):
        yield from _leaves(node[child], (*path, (node["split_feature"], node["threshold"], above)))


@cache
def _leaf_game(n: int) -> FloatArray:
    """Each player's value in reaching a leaf, by the bits that stop the row and the donor."""
    game = np.zeros((n, 2**n, 2**n))
    for player, row, donor in np.ndindex(game.shape):
        if row & donor or not (row | donor) >> player & 1:
            continue
        # The leaf is reached once all that stop the donor have joined, and none that stop the row.
        needed, barred = int(donor).bit_count(), int(row).bit_count()
        if donor >> player & 1:
            orders = factorial(needed - 1) * factorial(barred)
        else:
            orders = -factorial(needed) * factorial(barred - 1)
        game[player, row, donor] = orders / factorial(needed + barred)
    return game
