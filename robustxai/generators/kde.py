"""Hidden cells from a kernel near the kept ones."""

import numpy as np
from scipy.special import ndtri

from robustxai.core.errors import check_between, check_count
from robustxai.core.seeds import uniforms
from robustxai.core.types import BoolArray, FloatArray, SeedArray
from robustxai.generators._neighbours import Neighbours
from robustxai.generators._scale import Scores
from robustxai.generators.base import Generator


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
        self.neighbours = check_count("neighbours", neighbours, maximum=1_000_000)
        self.max_kernels = check_count("max_kernels", max_kernels, maximum=1_000_000)

    def learn(self, matrix: FloatArray, rng: np.random.Generator) -> None:
        self._scores = Scores(matrix, self.schema)
        kernels = matrix[rng.permutation(len(matrix))[: self.max_kernels]]
        self._centres = self._scores.spread(kernels, rng)
        self._neighbours = Neighbours(
            self._scores.of(kernels),
            self.schema.categorical,
            width=self.bandwidth,
            neighbours=self.neighbours,
            rng=rng,
        )

    def draw(self, rows: FloatArray, given: BoolArray, seeds: SeedArray) -> FloatArray:
        distinct, stream = np.unique(seeds, return_inverse=True)
        u = uniforms(distinct, rows.shape[1] + 1)
        centres = self._centres[self._neighbours.pick(self._scores.of(rows), given, u[stream, -1])]
        width = self._neighbours.width
        # Shrunk back to unit variance, so that each column keeps its distribution.
        numbers = (centres + width * ndtri(u[:, :-1])[stream]) / np.hypot(1, width)
        return self._scores.values(np.where(self.schema.categorical, centres, numbers), skip=given)
