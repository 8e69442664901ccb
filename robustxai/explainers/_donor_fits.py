"""A regression for each donor: exact for a model with at most pairwise interactions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustxai.core.types import BoolArray, FloatArray, IntArray, batches
from robustxai.explainers._baseline import Level
from robustxai.explainers._designs import all_pairs, fewest_pairs, for_one_game
from robustxai.explainers._driver import Asking, Case


@dataclass(frozen=True)
class DonorPlan:
    #: Donors x features: the players whose cell is not the row's, and how many each donor has.
    differs: BoolArray
    sizes: IntArray
    #: The pairs of coalitions for a donor with each number of such cells.
    pairs: dict[int, int]

    @property
    def is_exact(self) -> bool:
        return all(n == all_pairs(m) for m, n in self.pairs.items())


class _Regression:
    """A design, in the form that the compiled loops take."""

    def __init__(self, n_players: int, n_pairs: int) -> None:
        design, self.n_players = for_one_game(n_players, n_pairs), n_players
        # Like rows stay together, which makes trees a good deal faster.
        masks = np.vstack([design.coalitions, ~design.coalitions[::-1]])
        masks = np.pad(masks, [(0, 0), (0, -n_players % 64)])
        self.masks = np.packbits(masks, axis=1, bitorder="little").view("<i8")
        parts = design.influence[0] ** 2
        self.arrays = design.shares, np.ascontiguousarray(design.solver), design.centred, parts
        #: The variance that a unit jump in one pair's contrast would add to a value.
        self.unmet = 0.0 if n_pairs == all_pairs(n_players) else np.mean(design.solver**2) / 4


class DonorFits:
    def __init__(self, donors: FloatArray, weights: FloatArray, batch_cells: int) -> None:
        self.donors, self.weights, self._cells = donors, weights, batch_cells
        self._regressions: dict[tuple[int, int], _Regression] = {}

    def plan(self, row: FloatArray, players: BoolArray, budget: int) -> DonorPlan | None:
        """``None`` if the budget does not reach to a regression for each donor."""
        from robustxai.explainers._donor_loop import differing

        if 2 * len(self.donors) > budget + 4:
            return None
        differs, sizes = differing(row, self.donors, players)
        pairs = _pairs(tuple(np.bincount(sizes).tolist()), np.count_nonzero(players), budget)
        return None if pairs is None else DonorPlan(differs, sizes, pairs)

    def fit(
        self, case: Case, plan: DonorPlan, scores: FloatArray, level: Level
    ) -> Asking[tuple[FloatArray, FloatArray, FloatArray]]:
        """The values against each donor, whose outputs are ``scores``, and two variances.

        Both are of the values' weighted mean. The first is what the residuals show. The second
        leaves room for a jump that no coalition has met, of which the residuals know nothing.
        """
        from robustxai.explainers._donor_loop import fit_each, shuffled_players

        orders = shuffled_players(plan.differs, case.rng.random(plan.differs.shape))
        groups = [
            (np.flatnonzero(plan.sizes == m), self._regression(m, n))
            for m, n in plan.pairs.items()
            if n
        ]
        answers = [np.array([case.prediction])]
        for queries in self._queries(case.row, orders, groups):
            answers.append((yield queries))
        worths, totals, start = np.concatenate(answers), case.prediction - scores, 1
        values, (variances, unmet) = plan.differs * totals[:, None], np.zeros((2, len(totals)))
        for members, own in groups:
            fit_each(worths[start:], totals, orders, members, *own.arrays, values, variances)
            start, unmet[members] = start + len(members) * len(own.masks), own.unmet
        squares = self.weights**2
        missed = ((squares * unmet)[:, None] * plan.differs).max(axis=0) * level.jump(worths) ** 2
        return values, (squares * variances) @ plan.differs, missed

    def _queries(
        self, row: FloatArray, orders: IntArray, groups: list[tuple[IntArray, _Regression]]
    ) -> Iterator[FloatArray]:
        """Each group's queries after the last's, a batch at a time."""
        from robustxai.explainers._donor_loop import paste_each

        counts = [len(members) * len(own.masks) for members, own in groups]
        for part in batches(sum(counts), len(row), self._cells):
            queries, start = np.empty((part.stop - part.start, len(row))), 0
            for (members, own), count in zip(groups, counts, strict=True):
                first, stop = max(start, part.start), min(start + count, part.stop)
                if first < stop:
                    out = queries[first - part.start : stop - part.start]
                    known = self.donors, orders, members, own.n_players, own.masks
                    paste_each(row, *known, first - start, out)
                start += count
            yield queries

    def _regression(self, n_players: int, n_pairs: int) -> _Regression:
        if (key := (n_players, n_pairs)) not in self._regressions:
            self._regressions[key] = _Regression(*key)
        return self._regressions[key]


@lru_cache(maxsize=1024)
def _pairs(counts: tuple[int, ...], n_players: int, budget: int) -> dict[int, int] | None:
    """The most pairs that the budget allows, where ``counts[m]`` donors differ in ``m`` cells."""
    sizes = [m for m, n in enumerate(counts) if n]

    def pairs(each: float) -> dict[int, int]:
        return {m: min(max(int(each * (m - 1)), fewest_pairs(m)), all_pairs(m)) for m in sizes}

    def is_affordable(plan: dict[int, int]) -> bool:
        return 2 * sum(counts[m] * n for m, n in plan.items()) <= budget

    if is_affordable(exact := {m: all_pairs(m) for m in sizes}):
        return exact
    if not is_affordable(plan := pairs(0)):
        return None
    # In coarse steps, so that rows share their designs.
    each = budget / (2 * sum(counts) * (n_players - 1))
    while is_affordable(larger := pairs(each)):
        each, plan = each * 2**0.5, larger
    return plan
