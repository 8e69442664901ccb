"""Raw scores of rows that mix the cells of two real ones, by bit vectors.

For each value of a feature there is a mask of the leaves that it allows. A row reaches, in each
tree, the one leaf that all its features' masks allow, as in QuickScorer (Lucchese et al., 2015).
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustxai.core.types import FloatArray, IntArray
from robustxai.trees._bins import Bins

#: Trees are scored a block at a time, so that the masks stay small.
_WORDS_A_BLOCK = 256


class Hybrids:
    """For the rows ``binned``, whose column ``k`` belongs to the feature ``owners[k]``."""

    def __init__(self, bins: Bins, owners: IntArray, n_features: int, binned: np.ndarray) -> None:
        self._bins, self._owners, self._binned = bins, owners, binned
        # A feature's levels are the distinct combinations of its columns' bins.
        self._levels, examples = np.empty((binned.shape[1], n_features), dtype=np.uint32), []
        self._starts = np.zeros(n_features + 1, dtype=np.int64)
        for j in range(n_features):
            levels = np.zeros(binned.shape[1], dtype=np.int64)
            for column in binned[owners == j]:
                levels = pd.factorize(levels << 32 | column)[0]
            examples.append(np.empty(levels.max() + 1, dtype=np.int64))
            examples[-1][levels] = np.arange(len(levels))
            self._levels[:, j] = levels + self._starts[j]
            self._starts[j + 1] = self._starts[j] + len(examples[-1])
        self._examples = np.concatenate(examples)

    def sums(self) -> FloatArray:
        """Of the rows themselves: scores x rows."""
        from robustxai.trees._hybrids_loop import add_rows

        sums = np.zeros((self._bins.n_scores, len(self._levels)))
        for group, masks, leaves in self._blocks():
            add_rows(masks, leaves, self._levels, sums[group:])
        return sums

    def walks(self, rows: IntArray, donors: IntArray, orders: np.ndarray) -> FloatArray:
        """Sums along walks between rows and donors: scores x rows x donors x 2 x (features + 1).

        ``donors`` is rows x donors, and ``orders`` has an order of the features for each. After
        ``s`` steps, the first walk has the row's cells for the first ``s`` features and the donor's
        for the rest. The second has them the other way round.
        """
        from robustxai.trees._hybrids_loop import add_walks

        sums = np.zeros((self._bins.n_scores, *donors.shape, 2, orders.shape[2] + 1))
        for group, masks, leaves in self._blocks():
            add_walks(masks, leaves, self._levels, rows, donors, orders, sums[group:])
        return sums

    def _blocks(self) -> Iterator[tuple[int, np.ndarray, FloatArray]]:
        from robustxai.trees._hybrids_loop import build_masks

        nodes = self._bins.nodes
        words = -(-(np.diff(nodes.starts) + 1) // 128)  # a tree has one leaf more than splits
        for group in np.unique(nodes.groups).tolist():
            trees = np.flatnonzero(nodes.groups == group)
            blocks = (np.cumsum(words[trees]) - 1) // _WORDS_A_BLOCK
            for own in np.split(trees, np.flatnonzero(np.diff(blocks)) + 1):
                known = self._binned, self._owners, self._starts, self._examples
                yield group, *build_masks(nodes, own, words[own], *known)
