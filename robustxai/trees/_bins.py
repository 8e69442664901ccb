"""Each input cut into the bins that no split tells apart, and the trees as tests on bins."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from robustxai.core.types import FloatArray
from robustxai.trees._nodes import COLUMN, HIGH, LEFT, LOOKUP, LOW, RIGHT, Nodes
from robustxai.trees._tree import BELOW_ZERO, ZERO, Split, Tree


class Bins:
    """Binned rows are an array with a row for each of ``inputs``, and bin 0 for a missing value."""

    def __init__(self, trees: list[Tree]) -> None:
        starts = np.cumsum([0, *(len(tree.left) for tree in trees)])

        def joined(member: str) -> np.ndarray:
            return np.concatenate([getattr(tree, member) for tree in trees])

        table = np.full((starts[-1], 6), -1, dtype=np.int32)
        inner = np.flatnonzero((left := joined("left")) >= 0)
        roots = starts[:-1].repeat(np.diff(starts))[inner]
        table[inner, LEFT] = left[inner] + roots
        table[inner, RIGHT] = joined("right")[inner] + roots
        table[:, LOW] = ~joined("missing_left")
        inputs, table[inner, COLUMN] = np.unique(joined("features")[inner], return_inverse=True)
        #: The places of the inputs that the trees split on.
        self.inputs: list[int] = inputs.tolist()

        special: dict[int, dict[Split, list[int]]] = {j: {} for j in self.inputs}
        for start, tree in zip(starts.tolist(), trees, strict=False):
            for node, split in tree.special.items():
                if tree.left[node] >= 0:
                    special[split.feature].setdefault(split, []).append(start + node)

        #: For each input: a value from each bin.
        self.examples: list[FloatArray] = []
        self._is_coded: list[bool] = []
        thresholds, lookups, n_lookups = joined("thresholds"), [np.zeros(0, dtype=bool)], 0
        by_column = inner[np.argsort(table[inner, COLUMN], kind="stable")]
        ends = np.cumsum(np.bincount(table[inner, COLUMN]))
        for j, nodes in zip(self.inputs, np.split(by_column, ends[:-1]), strict=False):
            examples = self._add_input(thresholds[nodes], special[j])
            table[nodes, HIGH] = np.searchsorted(examples[1:], thresholds[nodes]) + 1
            for split, own in special[j].items():
                table[own, LOOKUP] = n_lookups
                lookups.append(split.goes_left(examples))
                n_lookups += len(examples)

        groups = np.array([tree.group for tree in trees])
        scores = np.ascontiguousarray(joined("scores"), dtype=np.float64)
        self.nodes = Nodes(starts, groups, table, np.concatenate(lookups), scores)
        self.spans: list[tuple[int, int]] = [*pairwise(starts.tolist())]
        self.n_scores = int(groups.max()) + scores.shape[1]
        self._dtype = np.uint16 if max(map(len, self.examples), default=0) < 2**16 else np.uint32

    def of_columns(self, columns: Iterable[FloatArray], n_rows: int) -> np.ndarray:
        """From the encoded column of each of ``inputs``."""
        binned = np.empty((len(self.inputs), n_rows), dtype=self._dtype)
        for k, values in enumerate(columns):
            # The last bin has all that lies past the thresholds, or is not among the codes.
            listed = self.examples[k][1:-1]
            if self._is_coded[k]:
                places = np.searchsorted(listed, codes := np.trunc(values))
                places[self.examples[k][places + 1] != codes] = len(listed)
            else:
                places = np.searchsorted(listed, values)
            binned[k] = np.where(np.isnan(values), 0, places + 1)
        return binned

    def of_rows(self, rows: FloatArray) -> np.ndarray:
        return self.of_columns((rows[:, j] for j in self.inputs), len(rows))

    def sums(self, binned: np.ndarray) -> FloatArray:
        """The leaves that binned rows reach, added up: rows x scores."""
        from robustxai.trees._descent_loop import add_leaves

        return add_leaves(self.nodes, np.ascontiguousarray(binned.T), self.n_scores)

    def _add_input(self, thresholds: FloatArray, special: Iterable[Split]) -> FloatArray:
        code_sets = [split.codes for split in special if split.codes is not None]
        if code_sets:
            listed = np.array(sorted(frozenset().union(*code_sets)), dtype=np.float64)
            other = listed.max(initial=-1) + 1
        else:
            listed = np.unique(np.append(thresholds, [BELOW_ZERO, ZERO] if special else []))
            other = np.nextafter(listed[-1], np.inf)
        self._is_coded.append(bool(code_sets))
        self.examples.append(np.concatenate([[np.nan], listed, [other]]))
        return self.examples[-1]
