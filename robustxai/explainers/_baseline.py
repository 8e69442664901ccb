"""The model's answers with nothing kept, which every row's Shapley values start from."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from robustxai.core.model.blackbox import BlackBox, noise_variance
from robustxai.core.seeds import derive_rng, draw_seeds
from robustxai.core.types import FloatArray
from robustxai.explainers._additive import Additive
from robustxai.generators import Generator

_MAX_ROWS = 8192
_ROWS_ASKED_TWICE = 128
_MAX_KURTOSIS = 30


@dataclass(frozen=True)
class Level:
    """The baseline for one output."""

    scores: FloatArray
    mean: float
    variance: float
    #: The farthest that a score is from the mean.
    reach: float
    #: The sampling variance of ``mean``.
    mean_variance: float
    #: The variance of one answer about a fixed row: 0 unless the model is noisy.
    noise: float

    def jump(self, others: FloatArray) -> float:
        """The size of a change that sampling may have missed, given these ``others`` scores too."""
        reach = max(self.reach, float(np.abs(others - self.mean).max()))
        # A model that has not moved at all gives no scale; a unit suits labels and chances.
        return reach if reach > 1e-9 * abs(self.mean) else 1.0


class Baseline:
    """Asks about the generator's whole support or, failing that, about a large sample."""

    def __init__(self, box: BlackBox, generator: Generator, seed: int) -> None:
        self._box, self._schema, self._support = box, generator.schema, generator.support()
        #: Whether ``rows`` and ``weights`` are the whole support, and not a sample.
        self.whole = self._support is not None and len(self._support[0]) <= _MAX_ROWS
        if self._support and self.whole:
            rows, self.weights = self._support
        else:
            rows = generator.fresh(draw_seeds(derive_rng(seed, "baseline"), _MAX_ROWS))
            self.weights = np.full(_MAX_ROWS, 1 / _MAX_ROWS)
        self.rows = np.ascontiguousarray(rows, dtype=np.float64)
        self._reply = box.ask(generator.schema.decode(rows))
        self._repeated = np.resize(np.arange(len(rows)), _ROWS_ASKED_TWICE)
        self._again = box.ask(generator.schema.decode(rows[self._repeated]))
        self._levels: dict[Hashable, Level] = {}
        self._terms: dict[Hashable, FloatArray] = {}
        self._own_scores: dict[Hashable, FloatArray] = {}

    def __getitem__(self, output: Hashable) -> Level:
        if output not in self._levels:
            scores = self._box.score(self._reply, output)
            mean, unexplained = float(self.weights @ scores), scores
            if self._support and not self.whole:  # the surrogate's mean is known exactly
                surrogate = Additive(self.rows, scores, self._schema)
                donors, weights = self._support
                unexplained = scores - surrogate.terms(self.rows).sum(axis=1)
                terms = surrogate.terms(donors)
                mean = float(unexplained.mean() + (weights @ terms).sum())
                self._terms[output] = _controls(terms, weights)
            drift = self._box.score(self._again, output) - scores[self._repeated]
            noise = noise_variance(drift, scores)
            variance = float(self.weights @ (scores - mean) ** 2)
            error = (noise if self.whole else unexplained.var()) * (self.weights @ self.weights)
            reach = float(np.abs(scores - mean).max())
            self._levels[output] = Level(scores, mean, variance, reach, float(error), noise)
        return self._levels[output]

    def terms(self, output: Hashable) -> FloatArray:
        """An additive surrogate's terms for each row of the support, as control variates."""
        scores = self[output].scores  # the level of a sampled support comes with its terms
        if output not in self._terms:
            terms = Additive(self.rows, scores, self._schema).terms(self.rows)
            self._terms[output] = _controls(terms, self.weights)
        return self._terms[output]

    def own_scores(self, output: Hashable) -> FloatArray:
        """The scores of ``rows``, as a control variate."""
        if output not in self._own_scores:
            self._own_scores[output] = _controls(self[output].scores[:, None], self.weights)[:, 0]
        return self._own_scores[output]


def _controls(columns: FloatArray, weights: FloatArray) -> FloatArray:
    """Each column with mean 0 and variance 1, or all 0 if a few rare rows make up its variance.

    Such a control would correct the samples that met those rows and not the rest, which is a bias.
    """
    columns = columns - weights @ columns
    sizes = np.sqrt(weights @ columns**2)
    columns /= np.where(sizes > 1e-9 * sizes.max(), sizes, np.inf)
    columns[:, weights @ np.square(columns**2) > _MAX_KURTOSIS] = 0
    return columns
