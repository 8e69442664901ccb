"""Hidden cells from a kernel near the kept ones."""

import numpy as np
from scipy.special import ndtri

from robustxai.core.errors import check_between, check_count
from robustxai.core.numeric import Numeric
from robustxai.core.seeds import uniforms
from robustxai.core.types import BoolArray, FloatArray, SeedArray
from robustxai.generators._scale import NormalScale
from robustxai.generators.base import Generator

_GUMBELS = 2**18


class Kde(Generator):
    """A kernel density estimate on mixed types, conditioned by reweighting its kernels.

    Each real row carries a kernel: Gaussian over the normal scores of its numbers, and a point
    mass on its categories and gaps. ``bandwidth`` is in normal scores (Silverman's rule by
    default). A table with more than ``max_kernels`` rows is sampled.

    Departure from plain conditioning: no kernel may outweigh the ``neighbours``-th heaviest.
    Otherwise, with many cells kept, a row from the fitted table picks its own kernel, gets its
    hidden cells back, and every feature looks equally important.
    """

    def __init__(
        self, bandwidth: float | None = None, neighbours: int = 20, max_kernels: int = 10_000
    ) -> None:
        self.bandwidth = None if bandwidth is None else check_between("bandwidth", bandwidth, 0)
        self.neighbours = check_count("neighbours", neighbours)
        self.max_kernels = check_count("max_kernels", max_kernels)

    def learn(self, matrix: FloatArray, rng: np.random.Generator) -> None:
        self._scales = {
            j: NormalScale(matrix[~np.isnan(matrix[:, j]), j], feature)
            for j, feature in enumerate(self.schema.features)
            if isinstance(feature, Numeric)
        }
        self._centres = matrix[rng.permutation(len(matrix))[: self.max_kernels]]
        self._columns = np.ascontiguousarray(self._to_scores(self._centres).T, dtype=np.float32)
        for j, scale in self._scales.items():
            present = ~np.isnan(self._centres[:, j])
            self._centres[present, j] = scale.spread(self._centres[present, j], rng, ties=True)
        self._width = self.bandwidth or 0.9 * len(self._centres) ** -0.2
        self._gumbels = rng.gumbel(size=_GUMBELS + len(self._centres)).astype(np.float32)

    def draw(self, rows: FloatArray, given: BoolArray, seeds: SeedArray) -> FloatArray:
        from robustxai.generators._kde_loop import pick_kernels

        distinct, stream = np.unique(seeds, return_inverse=True)
        u = uniforms(distinct, rows.shape[1] + 1)
        picks = pick_kernels(
            self._to_scores(rows).astype(np.float32),
            given,
            self._columns,
            self.schema.categorical,
            self._width,
            min(self.neighbours, int(np.ceil(len(self._centres) ** 0.5))),
            self._gumbels,
            (u[stream, -1] * _GUMBELS).astype(np.int64),
        )
        drawn = self._centres[picks]
        noise = self._width * ndtri(u)
        for j, scale in self._scales.items():
            wanted = ~given[:, j] & ~np.isnan(drawn[:, j])
            # Shrunk back to unit variance, so that the column keeps its distribution.
            scores = (drawn[wanted, j] + noise[stream[wanted], j]) / np.hypot(1, self._width)
            drawn[wanted, j] = scale.to_value(scores)
        return drawn

    def _to_scores(self, rows: FloatArray) -> FloatArray:
        scores = rows.copy()
        for j, scale in self._scales.items():
            scores[:, j] = scale.to_score(rows[:, j])
        return scores
