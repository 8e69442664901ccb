"""Kernel SHAP (Lundberg and Lee, 2017) with any generator."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robustxai.core.errors import check_count
from robustxai.core.schema import Groups
from robustxai.core.seeds import derive_rng, draw_seeds
from robustxai.core.types import BoolArray, FloatArray, Table, batches
from robustxai.explainers._baseline import Baseline, Level
from robustxai.explainers._coalitions import PairedDesign, all_coalitions, exact_values
from robustxai.explainers._driver import Asking, Case, Estimate
from robustxai.explainers.base import GeneratorExplainer
from robustxai.generators import Generator

# Values, their sampling variance, and their variance from one background row to the next.
Fit = tuple[FloatArray, FloatArray, FloatArray]

_PAIRS_PER_FEATURE = 8
_MIN_PAIRS = 64
_RARE_DONORS = 1.25


class KernelShap(GeneratorExplainer):
    """Shapley values by regression on coalitions, with hidden cells from ``generator``.

    ``n_samples`` is the most queries a row may take: 4,096, or 32 a feature if that is more. If
    it covers every coalition on every background row, the values are exact. ``output`` is as for
    ``BlackBox``, and ``categorical`` and ``groups`` as for ``Schema``.

    Departures from shap: no feature is dropped, and coalitions do not each run over the whole
    background. Each is asked once, beside its complement, on a donor of its own.
    """

    name = "kernel-shap"
    additive = True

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
        minimum = 2 * max(4 * width, 16)
        if self._baseline.support:
            minimum = max(1, min(minimum, (2**width - 2) * len(self._baseline.support[0])))
        n_samples = max(4096, 32 * width) if n_samples is None else n_samples
        self.n_samples = check_count("n_samples", n_samples, minimum=minimum)
        self._designs: dict[tuple[int, int, int], list[PairedDesign]] = {}

    def _estimate(self, case: Case) -> Asking[Estimate]:
        players = self._players(case.row)
        level = self._baseline[case.output]
        n = int(players.sum())
        # One answer for each query settles nothing about a noisy model.
        support = None if level.noise else self._baseline.support
        n_donors = len(support[0]) if support else np.inf
        if n <= 1:
            fit = np.full(n, case.prediction - level.mean), np.zeros(n), np.full(n, level.variance)
        elif support and (2**n - 2) * n_donors <= self.n_samples:
            fit = yield from self._enumerated(case, players, level, *support)
        elif support and self.n_samples / n_donors >= 2 * max(_PAIRS_PER_FEATURE * n, _MIN_PAIRS):
            fit = yield from self._donor_by_donor(case, players, level, *support)
        else:
            fit = yield from self._pooled(case, players, level)

        values, variance, between = np.zeros((3, len(players)))
        values[players], variance[players], between[players] = fit
        # An error in the total is shared out equally.
        variance[players] += (level.mean_variance + level.noise) / max(n, 1) ** 2
        background = np.sqrt(between / max(self.generator.n_rows - 1, 1))
        return Estimate(values, np.sqrt(variance), level.mean, background)

    def _enumerated(
        self, case: Case, players: BoolArray, level: Level, donors: FloatArray, weights: FloatArray
    ) -> Asking[Fit]:
        coalitions = all_coalitions(int(players.sum()))
        keep = np.tile(_widen(coalitions, players), (len(donors), 1))
        worths = yield from _paste(case.row, keep, donors)
        values = exact_values(coalitions, worths, level.scores, case.prediction)
        return _average(values, np.zeros(values.shape), weights)

    def _donor_by_donor(
        self, case: Case, players: BoolArray, level: Level, donors: FloatArray, weights: FloatArray
    ) -> Asking[Fit]:
        """A regression for each donor: exact for a model with at most pairwise interactions."""
        n_pairs = self.n_samples // (2 * len(donors))
        designs = self._design(len(donors), n_pairs, int(players.sum()))
        keep = np.concatenate([_with_complements(d.coalitions, players) for d in designs])
        worths = yield from _paste(case.row, keep, donors)
        fits = [
            design.fit(worth[::2] - worth[1::2], case.prediction - empty)
            for design, worth, empty in zip(designs, worths, level.scores, strict=True)
        ]
        variances = np.array([(errors**2).sum(axis=1) for _, errors in fits])
        return _average(np.array([values for values, _ in fits]), variances, weights)

    def _pooled(self, case: Case, players: BoolArray, level: Level) -> Asking[Fit]:
        """One regression over many donors, each used for two pairs."""
        n = int(players.sum())
        n_donors = max(self.n_samples // 4, 2 * n)
        (design,) = self._design(1, 2 * n_donors, n)
        seeds = draw_seeds(case.rng, n_donors).repeat(4)
        worths = yield from self._ask(
            case.row, _with_complements(design.coalitions, players), seeds
        )
        values, errors = design.fit(worths[::2] - worths[1::2], case.prediction - level.mean)
        first, second = errors[:, ::2], errors[:, 1::2]
        # A donor's two pairs have only the donor in common, so their covariance is its part.
        between = np.maximum(4 * n_donors * (first * second).sum(axis=1), 0)
        # The residuals know nothing of a rare kind of donor that was drawn seldom or never. Where
        # outputs reach past three standard deviations, allow for one or two such donors.
        reach = np.abs(np.append(level.scores, worths) - level.mean).max()
        unseen = max(reach**2 - 9 * level.variance, 0) * (_RARE_DONORS / n_donors) ** 2
        return values, ((first + second) ** 2).sum(axis=1) + unseen, between

    def _design(self, copies: int, n_pairs: int, n_players: int) -> list[PairedDesign]:
        """Designs are shared between rows, and with them the work of factorising."""
        key = (copies, n_pairs, n_players)
        if key not in self._designs:
            rng = derive_rng(self._seed, f"coalitions {key}")
            self._designs[key] = [PairedDesign.draw(n_pairs, n_players, rng) for _ in range(copies)]
        return self._designs[key]


def _widen(coalitions: BoolArray, players: BoolArray) -> BoolArray:
    keep = np.zeros((len(coalitions), len(players)), dtype=bool)
    keep[:, players] = coalitions
    return keep


def _with_complements(coalitions: BoolArray, players: BoolArray) -> BoolArray:
    pairs = np.stack([coalitions, ~coalitions], axis=1)
    return _widen(pairs.reshape(-1, coalitions.shape[1]), players)


def _paste(row: FloatArray, keep: BoolArray, donors: FloatArray) -> Asking[FloatArray]:
    """Scores, donors x masks, where ``keep`` holds an equal run of masks for each donor."""
    owner = np.arange(len(keep)) // (len(keep) // len(donors))
    scores = np.empty(len(keep))
    for part in batches(*keep.shape):
        scores[part] = yield np.where(keep[part], row, donors[owner[part]])
    return scores.reshape(len(donors), -1)


def _average(values: FloatArray, variances: FloatArray, weights: FloatArray) -> Fit:
    mean = weights @ values
    return mean, weights**2 @ variances, weights @ (values - mean) ** 2
