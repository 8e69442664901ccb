"""Exact interventional Shapley values of shallow boosted trees, against a whole background."""

from collections.abc import Iterator
from functools import cache
from math import factorial
from typing import Any

import numpy as np

from robustxai.core.types import FloatArray, IntArray

#: A split on the way to a leaf: its column, its threshold or the categories that go left, and
#: whether the leaf lies to the left.
Step = tuple[int, float | list[int], bool]


class TreeShapley:
    """Gives points x features, for a LightGBM booster that meets no missing value.

    Column ``k`` belongs to the feature ``owners[k]``. A leaf is a game among the few features on
    its path, and a row matters to it only by which of those let the row through.
    """

    def __init__(
        self, booster: Any, background: FloatArray, owners: IntArray, n_features: int
    ) -> None:
        self._owners, self._n_features, self._games = owners.tolist(), n_features, []
        columns = np.ascontiguousarray(background.T)
        for tree in booster.dump_model()["tree_info"]:
            for worth, path in _leaves(tree["tree_structure"], ()):
                players = list(dict.fromkeys(self._owners[column] for column, _, _ in path))
                donors = np.bincount(self._stops(columns, path, players), None, 2 ** len(players))
                game = worth * _leaf_game(len(players)) @ (donors / len(background))
                self._games.append((path, players, game))

    def __call__(self, points: FloatArray) -> FloatArray:
        values, columns = np.zeros((self._n_features, len(points))), np.ascontiguousarray(points.T)
        for path, players, game in self._games:
            values[players] += game[:, self._stops(columns, path, players)]
        return values.T

    def _stops(self, columns: FloatArray, path: tuple[Step, ...], players: list[int]) -> np.ndarray:
        """For each row, a bit for each player that keeps it from the leaf."""
        stops = np.zeros(columns.shape[1], dtype=np.uint8)
        for column, split, left in path:
            cells = columns[column]
            goes_left = np.isin(cells, split) if isinstance(split, list) else cells <= split
            stops |= (goes_left != left) * np.uint8(1 << players.index(self._owners[column]))
        return stops


def _leaves(
    node: dict[str, Any], path: tuple[Step, ...]
) -> Iterator[tuple[float, tuple[Step, ...]]]:
    if "split_feature" not in node:
        yield node["leaf_value"], path
        return
    split = node["threshold"]
    if node["decision_type"] == "==":
        split = [int(code) for code in str(split).split("||")]
    for child, left in (("left_child", True), ("right_child", False)):
        yield from _leaves(node[child], (*path, (node["split_feature"], split, left)))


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
