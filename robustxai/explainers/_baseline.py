"""The model's answers with nothing kept, which every row's Shapley values start from."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from robustxai.core.blackbox import BlackBox
from robustxai.core.seeds import derive_rng, draw_seeds
from robustxai.core.types import FloatArray
from robustxai.generators import Generator

_MAX_ROWS = 8192
_ROWS_ASKED_TWICE = 128
_ROUNDING = 1e-5  # float32 models differ this much between calls, relative to their answers


@dataclass(frozen=True)
class Level:
    """The baseline for one output."""

    scores: FloatArray
    mean: float
    variance: float
    #: The sampling variance of ``mean``.
    mean_variance: float
    #: The variance of one answer about a fixed row: 0 unless the model is noisy.
    noise: float


class Baseline:
    """Asks about the generator's whole support or, failing that, about a large sample."""

    def __init__(self, box: BlackBox, generator: Generator, seed: int) -> None:
        self._box = box
        #: The support, where it is small enough to have been asked about in full.
        self.support = generator.support()
        if self.support is None or len(self.support[0]) > _MAX_ROWS:
            self.support = None
            rows = generator.fresh(draw_seeds(derive_rng(seed, "baseline"), _MAX_ROWS))
            self._weights = np.full(_MAX_ROWS, 1 / _MAX_ROWS)
        else:
            rows, self._weights = self.support
        self._reply = box.ask(generator.schema.decode(rows))
        self._repeated = np.resize(np.arange(len(rows)), _ROWS_ASKED_TWICE)
        self._again = box.ask(generator.schema.decode(rows[self._repeated]))
        self._levels: dict[Hashable, Level] = {}

    def __getitem__(self, output: Hashable) -> Level:
        if output not in self._levels:
            scores = self._box.score(self._reply, output)
            mean = float(self._weights @ scores)
            drift = self._box.score(self._again, output) - scores[self._repeated]
            noisy = np.abs(drift).max() > _ROUNDING * np.abs(scores).max()
            noise = float(np.mean(drift**2) / 2) if noisy else 0.0
            variance = float(self._weights @ (scores - mean) ** 2)
            error = (noise if self.support else variance) * float(self._weights @ self._weights)
            self._levels[output] = Level(scores, mean, variance, error, noise)
        return self._levels[output]
