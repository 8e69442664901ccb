"""Kernel SHAP (Lundberg and Lee, 2017) with any generator."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from robustxai.core.errors import check_count
from robustxai.core.schema import Groups
from robustxai.core.types import BoolArray, FloatArray, IntArray, Table, batches
from robustxai.explainers._baseline import Baseline, Level
from robustxai.explainers._designs import (
    Design,
    all_pairs,
    fewest_pairs,
    for_many_games,
    for_one_game,
)
from robustxai.explainers._driver import Asking, Case, Estimate, together
from robustxai.explainers.base import GeneratorExplainer
from robustxai.explainers.budget import MAX_IN_BATCHES, check_budget
from robustxai.generators import Generator

# Values, their sampling variance, and their variance from one background row to the next.
Fit = tuple[FloatArray, FloatArray, FloatArray]

_STRETCH = 4
_DONORS_A_CONTROL = 8
_RARE_DONORS = 1.25


class KernelShap(GeneratorExplainer):
    """Shapley values by regression on coalitions, with hidden cells from ``generator``.

    ``n_samples`` is the most queries a row may take: 4,096, or 32 a feature if that is more, or up
    to four times that if each background row can then have its own regression. If it covers every
    coalition on every background row, the values are exact. ``output`` is as for ``BlackBox``, and
    ``categorical`` and ``groups`` as for ``Schema``.

    Departures from shap: no feature is dropped, every size of coalition is as likely, and
    coalitions do not each run over the whole background.
    """

    name = "kernel-shap"
    additive = True
    max_samples = MAX_IN_BATCHES

    def __init__(
        self,
        model: Any,
        X: Table,
        *,
        generator: str | Generator = "marginal",
        n_samples: int | None = None,
        output: Hashable = None,
        categorical: Sequence[Hashable] = (),
        groups: Groups | None = None,
        random_state: int | None = 0,
    ) -> None:
        check_budget(n_samples, self.max_samples)
        super().__init__(
            model,
            X,
            generator=generator,
            output=output,
            categorical=categorical,
            groups=groups,
            random_state=random_state,
        )
        width = len(self.schema)
        self._baseline = Baseline(self.model, self.generator, self._seed)
        minimum, usual = 2 * max(4 * width, 16), max(4096, 32 * width)
        if self._baseline.whole:
            n_donors = len(self._baseline.rows)
            minimum = max(1, min(minimum, 2 * all_pairs(width) * n_donors))
            each_its_own = 2 * fewest_pairs(width) * n_donors
            usual = max(usual, each_its_own * (each_its_own <= _STRETCH * usual))
        n_samples = usual if n_samples is None else n_samples
        self.n_samples = check_count("n_samples", n_samples, minimum=minimum)
        self._designs: dict[tuple[int, int], Design] = {}

    def _estimate(self, case: Case) -> Asking[Estimate]:
        players, level = self._players(case.row), self._baseline[case.output]
        n = int(players.sum())
        if n <= 1:
            total = case.prediction - level.mean
            values, variance, between = np.outer([total, 0, level.variance], players)
        elif plan := self._plan(case.row, level):
            values, variance, between = yield from self._donor_by_donor(case, level, *plan)
        else:
            values, variance, between = yield from self._pooled(case, players, level)
        # An error in the total is shared out equally.
        variance += players * (level.mean_variance + level.noise) / max(n, 1) ** 2
        background = np.sqrt(between / max(self.generator.n_rows - 1, 1))
        return Estimate(values, np.sqrt(variance), level.mean, background)

    def _plan(self, row: FloatArray, level: Level) -> tuple[BoolArray, dict[int, int]] | None:
        """The cells in which each donor differs, and the pairs for each number of such cells.

        ``None`` if the budget does not reach to a regression for each donor.
        """
        donors = self._baseline.rows
        # One answer for each query settles nothing about a noisy model.
        if not self._baseline.whole or level.noise or 2 * len(donors) > self.n_samples + 4:
            return None
        differs = (donors != row) & ~(np.isnan(donors) & np.isnan(row))
        counts = {m: n for m, n in enumerate(np.bincount(differs.sum(axis=1)).tolist()) if n}

        def pairs(each: float) -> dict[int, int]:
            return {m: min(max(int(each * (m - 1)), fewest_pairs(m)), all_pairs(m)) for m in counts}

        def is_affordable(plan: dict[int, int]) -> bool:
            return 2 * sum(n * plan[m] for m, n in counts.items()) <= self.n_samples

        if is_affordable(exact := {m: all_pairs(m) for m in counts}):
            return differs, exact
        # In coarse steps, so that rows share their designs.
        each, plan = self.n_samples / (2 * len(donors) * (len(row) - 1)), pairs(0)
        while is_affordable(larger := pairs(each)):
            each, plan = each * 2**0.5, larger
        return (differs, plan) if is_affordable(plan) else None

    def _donor_by_donor(
        self, case: Case, level: Level, differs: BoolArray, pairs: dict[int, int]
    ) -> Asking[Fit]:
        """A regression for each donor: exact for a model with at most pairwise interactions."""
        from robustxai.explainers._paste_loop import paste_each

        donors, weights, sizes = self._baseline.rows, self._baseline.weights, differs.sum(axis=1)
        # Each donor's players in a random order, and then the cells that it shares with the row.
        orders = np.argsort(case.rng.random(differs.shape) - differs, axis=1)
        places = np.argsort(orders, axis=1)
        groups = [(np.flatnonzero(sizes == m), self._design(m, n)) for m, n in pairs.items() if n]

        def queries() -> Iterator[FloatArray]:
            for members, design in groups:
                # Like rows stay together, which makes trees a good deal faster.
                masks = np.vstack([design.coalitions, ~design.coalitions[::-1]])
                own = masks, donors[members], places[members]
                for part in batches(len(members) * len(masks), len(case.row), self._cells):
                    yield paste_each(case.row, *own, part.start, part.stop)

        worths = yield from together(queries(), self._cells)
        totals = case.prediction - level.scores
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
        # The residuals know nothing of a jump that no pair has met. Leave room for one.
        variance = np.maximum(weights**2 @ variances, (weights[:, None] ** 2 * missed).max(axis=0))
        mean = weights @ values
        return mean, variance, weights @ (values - mean) ** 2

    def _pooled(self, case: Case, players: BoolArray, level: Level) -> Asking[Fit]:
        """One regression over many donors, each used for two pairs."""
        order = case.rng.permutation(np.flatnonzero(players))
        n_donors = max(self.n_samples // 4, 2 * len(order))
        design = for_many_games(len(order), 2 * n_donors)
        places = np.zeros(len(players), dtype=np.int64)
        places[order] = np.arange(len(order))
        masks = design.coalitions.take(places, axis=1)
        keep = np.hstack([masks, ~masks]).reshape(-1, len(players))
        draws = self._draws(case.rng, n_donors)
        worths = yield from self._ask(case.row, keep, draws.repeat(4))
        contrasts, total = worths[::2] - worths[1::2], np.asarray(case.prediction - level.mean)
        values, residuals = design.fit(contrasts, total)
        # A donor's two pairs have only the donor in common, so their covariance is its part.
        influence = design.influence[:, ::2], design.influence[:, 1::2]
        shared = influence[0] * influence[1]
        between = np.maximum(4 * n_donors * shared @ (residuals[::2] * residuals[1::2]), 0)
        if self._support and n_donors >= _DONORS_A_CONTROL * len(order):
            controls = self._controls(case.output, design, draws.repeat(2), order)
            contrasts -= _explained(design, controls, residuals)
            values, residuals = design.fit(contrasts, total)
            residuals /= 1 - len(order) / len(residuals)
        variance = design.influence**2 @ residuals**2
        variance += 2 * shared @ (residuals[::2] * residuals[1::2])
        # The residuals know nothing of a rare kind of donor that was drawn seldom or never. Leave
        # room for one or two such, and add them where outputs reach past three standard deviations.
        jump, rare = level.jump(np.append(worths, case.prediction)), (_RARE_DONORS / n_donors) ** 2
        variance += rare * max(jump**2 - 9 * level.variance, 0)
        variance = np.maximum(variance, rare * jump**2 / 4)
        found = np.zeros((3, len(players)))
        found[:, order] = values, variance, between
        return found[0], found[1], found[2]

    def _controls(
        self, output: Hashable, design: Design, donors: IntArray, order: IntArray
    ) -> FloatArray:
        """What each pair's donor is likely to add to its contrast. The means are known to be 0."""
        terms = self._baseline.terms(output).take(donors, 0).take(order, 1)
        if not self._baseline.whole:
            return (design.coalitions - 0.5) * terms
        own = self._baseline.own_scores(output)[donors]
        return np.column_stack([design.centred * terms, (design.shares - 0.5) * own])

    def _design(self, n_players: int, n_pairs: int) -> Design:
        if (key := (n_players, n_pairs)) not in self._designs:
            self._designs[key] = for_one_game(*key)
        return self._designs[key]


def _explained(design: Design, controls: FloatArray, residuals: FloatArray) -> FloatArray:
    """The part of each contrast that the ``controls`` explain, beside the values."""
    weighted = controls.T * design.weights
    gram = weighted @ controls - (weighted @ design.centred) @ (design.solver @ controls)
    gram[np.diag_indices_from(gram)] += 1e-9 * design.weights.sum()
    return 2 * controls @ np.linalg.solve(gram, weighted @ residuals)
