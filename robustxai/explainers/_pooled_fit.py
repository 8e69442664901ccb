"""One regression over many donors, each used for two pairs of coalitions."""

from collections.abc import Callable, Hashable

import numpy as np

from robustxai.core.types import BoolArray, FloatArray, IntArray
from robustxai.explainers._baseline import Baseline
from robustxai.explainers._designs import Design, for_many_games
from robustxai.explainers._driver import Asking, Case

#: Values, their sampling variance, and their variance from one background row to the next.
Fit = tuple[FloatArray, FloatArray, FloatArray]

_DONORS_A_CONTROL = 8
_RARE_DONORS = 1.25


def pooled_fit(
    case: Case,
    players: BoolArray,
    budget: int,
    baseline: Baseline,
    draw: Callable[[np.random.Generator, int], np.ndarray],
    ask: Callable[[FloatArray, BoolArray, np.ndarray], Asking[FloatArray]],
) -> Asking[Fit]:
    """``draw`` picks donors, and ``ask`` gives the row's scores under masks with those donors."""
    level, order = baseline[case.output], case.rng.permutation(np.flatnonzero(players))
    n_donors = max(budget // 4, 2 * len(order))
    design = for_many_games(len(order), 2 * n_donors)
    places = np.zeros(len(players), dtype=np.int64)
    places[order] = np.arange(len(order))
    masks = design.coalitions.take(places, axis=1)
    keep = np.hstack([masks, ~masks]).reshape(-1, len(players))
    draws = draw(case.rng, n_donors)
    worths = yield from ask(case.row, keep, draws.repeat(4))
    contrasts, total = worths[::2] - worths[1::2], np.asarray(case.prediction - level.mean)
    values, residuals = design.fit(contrasts, total)
    # A donor's two pairs have only the donor in common, so their covariance is its part.
    influence = design.influence[:, ::2], design.influence[:, 1::2]
    shared = influence[0] * influence[1]
    between = np.maximum(4 * n_donors * shared @ (residuals[::2] * residuals[1::2]), 0)
    if baseline.has_support and n_donors >= _DONORS_A_CONTROL * len(order):
        controls = _controls(baseline, case.output, design, draws.repeat(2), order)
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
    baseline: Baseline, output: Hashable, design: Design, donors: IntArray, order: IntArray
) -> FloatArray:
    """What each pair's donor is likely to add to its contrast. The means are known to be 0."""
    terms = baseline.terms(output).take(donors, 0).take(order, 1)
    if not baseline.whole:
        return (design.coalitions - 0.5) * terms
    own = baseline.own_scores(output)[donors]
    return np.column_stack([design.centred * terms, (design.shares - 0.5) * own])


def _explained(design: Design, controls: FloatArray, residuals: FloatArray) -> FloatArray:
    """The part of each contrast that the ``controls`` explain, beside the values."""
    weighted = controls.T * design.weights
    gram = weighted @ controls - (weighted @ design.centred) @ (design.solver @ controls)
    gram[np.diag_indices_from(gram)] += 1e-9 * design.weights.sum()
    return 2 * controls @ np.linalg.solve(gram, weighted @ residuals)
