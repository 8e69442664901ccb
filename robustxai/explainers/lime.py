"""LIME (Ribeiro et al., 2016) with any generator."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robustxai.core.errors import check_between, check_count
from robustxai.core.schema import Groups
from robustxai.core.seeds import draw_seeds
from robustxai.core.types import BoolArray, FloatArray, Table
from robustxai.explainers._driver import Asking, Case, Estimate
from robustxai.explainers.base import GeneratorExplainer
from robustxai.generators import Generator

KEEP_CHANCES = (0.9, 0.7, 0.5, 0.3, 0.1)
_MIN_MEAN_WEIGHT = 0.02
_MAX_STEP = 3.0  # standard deviations


class Lime(GeneratorExplainer):
    """A weighted linear fit to the model around each row.

    A number's value is a slope per standard deviation. A category's, or a missing number's, is the
    effect of having this row's state and not another. Values do not add up to the prediction, and
    the base value is just the neighbourhood's mean output.

    The neighbourhood is the generator's own if it has one (``noise`` has lime's), and otherwise
    the row with random cells redrawn. ``n_samples`` is the queries for each row: 5,000, or 32 a
    feature if that is more. ``kernel_width`` defaults to lime's. ``output`` is as for
    ``BlackBox``, and ``categorical`` and ``groups`` as for ``Schema``.

    Departures from lime: no feature is dropped, numbers are not binned, and an outlier's slopes
    are not shrunk to zero for want of close neighbours. The fit's R² is not reported, because a
    fooled fit scores higher than an honest one.
    """

    name = "lime"
    additive = False

    def __init__(
        self,
        model: Any,
        X: Table,
        *,
        generator: str | Generator = "marginal",
        n_samples: int | None = None,
        kernel_width: float | None = None,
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
        n_samples = max(5000, 32 * width) if n_samples is None else n_samples
        self.n_samples = check_count("n_samples", n_samples, minimum=max(8 * width, 32))
        kernel_width = 0.75 * width**0.5 if kernel_width is None else kernel_width
        self.kernel_width = check_between("kernel_width", kernel_width, 0)

    def _estimate(self, case: Case) -> Asking[Estimate]:
        row = case.row
        chances = np.resize(KEEP_CHANCES, (self.n_samples, 1))
        neighbours, masked = neighbourhood(self.generator, row, chances[1:], case.rng)
        scores = np.append(case.prediction, (yield neighbours))

        steps, gaps = self._steps(row, np.vstack([row, neighbours]))
        # Redrawing an extreme cell is one long step. It must count, or the cell gets no slope.
        lengths = np.minimum(np.abs(steps), _MAX_STEP) if masked else steps
        distances = np.einsum("ij,ij->i", lengths, lengths) + gaps.sum(axis=1)
        weights = _kernel(distances, self.kernel_width)

        varying = steps.any(axis=0)
        # Each keep-chance has its own intercept. Otherwise any changed category would stand in
        # for "many cells changed", and a feature that the model never reads would get an effect.
        strata = chances == (np.unique(chances)[1:] if masked else np.empty(0))
        design = np.hstack([steps[:, varying], gaps[:, gaps.any(axis=0)], strata])
        slopes, errors = _ridge(design, scores, weights, penalty=None if masked else 1.0)
        values, stderr = np.zeros((2, len(row)))
        values[varying], stderr[varying] = slopes[: varying.sum()], errors[: varying.sum()]
        # A feature that no neighbour changed has not been measured at all.
        stderr[~varying & self._players(row)] = np.inf
        return Estimate(values, stderr, float(np.average(scores, weights=weights)))

    def _steps(self, row: FloatArray, neighbours: FloatArray) -> tuple[FloatArray, BoolArray]:
        """How each neighbour differs from the row, and where it has a gap for the row's number."""
        missing, own_gap = np.isnan(neighbours), np.isnan(row)
        steps = (neighbours - row) / self.generator.scale
        steps[missing] = 0.0
        states = self.schema.categorical | own_gap
        same = np.where(own_gap[states], missing[:, states], neighbours[:, states] == row[states])
        steps[:, states] = same - 1.0
        return steps, missing & ~own_gap


def neighbourhood(
    generator: Generator, row: FloatArray, chances: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, bool]:
    """A neighbour for each of ``chances``, and whether they came from keeping cells by chance."""
    seeds = draw_seeds(rng, len(chances))
    if (own := generator.around(row, seeds)) is not None:
        return own, False
    keep = rng.random((len(seeds), len(row))) < chances
    return generator.fill(np.broadcast_to(row, keep.shape), keep, seeds), True


def _kernel(squared_distances: FloatArray, width: float) -> FloatArray:
    """lime's weights, with the row itself first, unless all the neighbours are far off."""
    logs = -squared_distances[1:] / (2 * width**2)
    weights = np.exp(logs)
    if weights.mean() < _MIN_MEAN_WEIGHT:
        # lime's penalty would swamp these. Scale them up, and widen the kernel until enough count.
        logs -= logs.max()
        while (weights := np.exp(logs)).mean() < _MIN_MEAN_WEIGHT:
            logs *= 0.8
    return np.append(1.0, weights)


def _ridge(
    design: FloatArray, scores: FloatArray, weights: FloatArray, *, penalty: float | None
) -> tuple[FloatArray, FloatArray]:
    """Weighted ridge slopes, and their standard errors.

    With no ``penalty`` it is the share of variance that a line leaves unexplained, as if each
    slope had a prior as wide as the scores. A linear model then keeps its coefficients even where
    the features are nearly collinear.
    """
    root = np.sqrt(weights)
    design = (design - weights @ design / weights.sum()) * root[:, None]
    response = (scores - weights @ scores / weights.sum()) * root
    total = response @ response
    strengths, directions = np.linalg.eigh(design.T @ design)
    strengths = np.maximum(strengths, 0)
    rotated = design @ directions
    reach = rotated.T @ response
    if penalty is None:
        explained = reach @ (reach / (strengths + 1e-8))
        penalty = max(1 - explained / total, 1e-8) if total else 1.0
    shrunk = 1 / (strengths + penalty)
    residuals = response - rotated @ (shrunk * reach)
    leverage = np.minimum(rotated**2 @ shrunk, 0.99)
    influence = (rotated * (residuals / (1 - leverage))[:, None] * shrunk) @ directions.T
    # The sandwich estimate, plus what the penalty may have taken off a slope of the usual size.
    variance = np.einsum("ij,ij->j", influence, influence)
    variance += directions**2 @ (penalty * shrunk) ** 2 * scores.var()
    return directions @ (shrunk * reach), np.sqrt(variance)
