"""Boosted trees, in one form for both libraries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robustxai.core.model.adapters import Adapter
from robustxai.core.types import BoolArray, FloatArray, IntArray
from robustxai.verify._model import Model

#: LightGBM takes anything this close to zero for zero.
ZERO = float(np.float32(1e-35))
BELOW_ZERO = float(np.nextafter(-ZERO, -1))


@dataclass(frozen=True)
class Split:
    """A float64 goes left if it is at most ``threshold``, whatever the library's own test is."""

    feature: int
    missing_left: bool
    threshold: float = np.nan
    zero_is_missing: bool = False
    #: For categories: those that go one way, and whether that is left. All others go the other.
    codes: frozenset[int] | None = None
    codes_left: bool = True

    def goes_left(self, values: FloatArray) -> BoolArray:
        missing = np.isnan(values) | (self.zero_is_missing & (np.abs(values) <= ZERO))
        if self.codes is None:
            return np.where(missing, self.missing_left, values <= self.threshold)
        listed = np.isin(values, list(self.codes))
        return np.where(missing, self.missing_left, listed == self.codes_left)


@dataclass(frozen=True, eq=False)
class Tree:
    """Lists by node, with the root first. A leaf has no split and no children."""

    splits: list[Split | None]
    children: list[tuple[int, ...]]
    #: A leaf's value, or the one that a node would have as a leaf.
    values: list[float]
    #: The library's own number for each leaf, and for each other node.
    numbers: list[int]
    #: The training rows of each node in LightGBM, or the sum of their hessians in XGBoost.
    weights: list[float]
    #: The raw score that it adds to: its class, or 0.
    group: int

    @cached_property
    def parents(self) -> dict[int, int]:
        """Of every node that can be reached, but the root, with parents before children."""
        found: dict[int, int] = {}
        waiting = [0]
        for node in waiting:
            found |= dict.fromkeys(self.children[node], node)
            waiting += self.children[node]
        return found

    def leaves(self, node: int = 0) -> list[int]:
        """Those under a node, from left to right."""
        found, waiting = [], [node]
        while waiting:
            waiting += self.children[node := waiting.pop()][::-1]
            found += [node] * (not self.children[node])
        return found

    def path(self, node: int) -> list[tuple[Split, bool]]:
        """The splits from the root down to a node, and whether it lies left of each."""
        steps = []
        while (parent := self.parents.get(node)) is not None:
            if split := self.splits[parent]:
                steps.append((split, self.children[parent][0] == node))
            node = parent
        return steps[::-1]

    def weighted_means(self) -> list[float]:
        """``values``, with each inner node's as the weighted mean of its children's."""
        values = list(self.values)
        for node in dict.fromkeys(reversed(self.parents.values())):
            pair = self.children[node]
            weights = np.array([self.weights[child] for child in pair]) + 1e-300
            values[node] = float(np.average([values[child] for child in pair], weights=weights))
        return values

    def reached(self, rows: FloatArray) -> IntArray:
        """Each row's leaf."""
        nodes = np.zeros(len(rows), dtype=np.int64)
        for node in dict.fromkeys(self.parents.values()):
            if (split := self.splits[node]) and len(here := np.flatnonzero(nodes == node)):
                nodes[here] = np.where(
                    split.goes_left(rows[here, split.feature]), *self.children[node]
                )
        return nodes


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(Model):
    adapter: Adapter
    trees: list[Tree]
    #: The type of a leaf's value, and of their sum.
    precision: type[np.floating]
    #: The model's own raw scores for encoded rows: rows x groups.
    raw: Callable[[FloatArray], FloatArray]
    #: The model's own leaf numbers for a table that it takes: rows x trees.
    leaves_of: Callable[[Any], IntArray]
    #: A new model of the kind that was given, with these values by tree and leaf number.
    edited: Callable[[Mapping[tuple[int, int], float]], Any]

    @cached_property
    def base(self) -> FloatArray:
        """What each raw score has besides its leaves."""
        row = np.zeros((1, len(self.inputs)))
        return self.raw(row)[0] - self.sums(row)[0]

    @cached_property
    def rounding(self) -> float:
        """The most that the library's raw score can differ from the exact sum."""
        reach = sum(max(abs(tree.values[leaf]) for leaf in tree.leaves()) for tree in self.trees)
        steps = 2 * (len(self.trees) + 4)
        return float(steps * np.finfo(self.precision).eps * (reach + np.abs(self.base).max()))

    def sums(self, rows: FloatArray) -> FloatArray:
        sums = np.zeros((len(rows), len(self.classes or ()) if self.is_multiclass else 1))
        for tree in self.trees:
            sums[:, tree.group] += np.array(tree.values)[tree.reached(rows)]
        return sums
