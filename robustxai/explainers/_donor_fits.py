"""A regression for each donor: exact for a model with at most pairwise interactions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robustxai.core.types import BoolArray, FloatArray, batches
from robustxai.explainers._baseline import Level
from robustxai.explainers._designs import Design, all_pairs, fewest_pairs, for_one_game
from robustxai.explainers._driver import Asking, Case, together


@dataclass(frozen=True)
class Plan:
    #: Donors x features: the players whose cell is not the row's.
    differs: BoolArray
    #: The pairs of coalitions for a donor with each number of such cells.
    pairs: dict[int, int]

    @property
    def is_exact(self) -> bool:
        return all(n == all_pairs(m) for m, n in self.pairs.items())


class DonorFits:
    def __init__(self, donors: FloatArray, weights: FloatArray, batch_cells: int) -> None:
        self.donors, self.weights, self._cells = donors, weights, batch_cells
        self._designs: dict[tuple[int, int], Design] = {}

    def plan(self, row: FloatArray, players: BoolArray, budget: int) -> Plan | None:
        """``None`` if the budget does not reach to a regression for each donor."""
        donors = self.donors
        if 2 * len(donors) > budget + 4:
            return None
        differs = players & (donors != row) & ~(np.isnan(donors) & np.isnan(row))
        counts = {m: n for m, n in enumerate(np.bincount(differs.sum(axis=1)).tolist()) if n}

        def pairs(each: float) -> dict[int, int]:
            return {m: min(max(int(each * (m - 1)), fewest_pairs(m)), all_pairs(m)) for m in counts}

        def is_affordable(plan: dict[int, int]) -> bool:
            return 2 * sum(n * plan[m] for m, n in counts.items()) <= budget

        if is_affordable(exact := {m: all_pairs(m) for m in counts}):
            return Plan(differs, exact)
        # In coarse steps, so that rows share their designs.
        each, plan = budget / (2 * len(donors) * (players.sum() - 1)), pairs(0)
        while is_affordable(larger := pairs(each)):
            each, plan = each * 2**0.5, larger
        return Plan(differs, plan) if is_affordable(plan) else None

    def fit(
        self, case: Case, plan: Plan, scores: FloatArray, level: Level
    ) -> Asking[tuple[FloatArray, FloatArray, FloatArray]]:
        """The values against each donor, whose outputs are ``scores``, and two variances.

        Both are of the values' weighted mean. The first is what the residuals show. The second
        leaves room for a jump that no coalition has met, of which the residuals know nothing.
        """
        from robustxai.explainers._paste_loop import paste_each

        differs, sizes = plan.differs, plan.differs.sum(axis=1)
        # Each donor's players in a random order, and then the cells that it shares with the row.
        orders = np.argsort(case.rng.random(differs.shape) - differs, axis=1)
        places = np.argsort(orders, axis=1)
        groups = [
            (np.flatnonzero(sizes == m), self._design(m, n)) for m, n in plan.pairs.items() if n
        ]

        def queries() -> Iterator[FloatArray]:
            for members, design in groups:
                # Like rows stay together, which makes trees a good deal faster.
                masks = np.vstack([design.coalitions, ~design.coalitions[::-1]])
                own = masks, self.donors[members], places[members]
                for part in batches(len(members) * len(masks), len(case.row), self._cells):
                    yield paste_each(case.row, *own, part.start, part.stop)

        worths = yield from together(queries(), self._cells)
        totals = case.prediction - scores
        values, variances = differs * totals[:, None], np.zeros(differs.shape)
        jump, missed = level.jump(np.append(worths, case.prediction)), np.zeros(differs.shape)
        for members, design in groups:
            own, worths = np.split(worths, [2 * len(design.coalitions) * len(members)])
            inside, outside = np.hsplit(own.reshape(len(members), -1), 2)
            cells = members[:, None], orders[members, : len(design.solver)]
            values[cells], residuals = design.fit(inside - outside[:, ::-1], totals[members])
            variances[cells] = residuals**2 @ design.influence.T**2
            if len(design.coalitions) < all_pairs(len(design.solver)):
                missed[cells] = np.mean(design.solver**2) * (jump / 2) ** 2
        return (
            values,
            self.weights**2 @ variances,
            (self.weights[:, None] ** 2 * missed).max(axis=0),
        )

    def _design(self, n_players: int, n_pairs: int) -> Design:
        if (key := (n_players, n_pairs)) not in self._designs:
            self._designs[key] = for_one_game(*key)
        return self._designs[key]
