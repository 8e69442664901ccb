"""Picking, from a pool of rows, one that resembles the kept cells."""

import numpy as np

from robustxai.core.types import BoolArray, FloatArray, IntArray

_GUMBELS = 2**18


class Neighbours:
    """Weighs each row of ``pool`` (in normal scores) by a kernel on the kept cells.

    No row may outweigh the ``neighbours``-th heaviest.
    """

    def __init__(
        self,
        pool: FloatArray,
        categorical: BoolArray,
        *,
        width: float | None,
        neighbours: int,
        rng: np.random.Generator,
    ) -> None:
        self._columns = np.ascontiguousarray(pool.T, dtype=np.float32)
        self._categorical = categorical
        self.width = width or 0.9 * len(pool) ** -0.2  # Silverman's rule
        self._neighbours = min(neighbours, int(np.ceil(len(pool) ** 0.5)))
        self._gumbels = gumbel_table(len(pool), rng)

    def pick(self, scores: FloatArray, given: BoolArray, uniform: FloatArray) -> IntArray:
        """A position in the pool for each row, from one random number a row."""
        from robustxai.generators._neighbours_loop import pick_kernels

        return pick_kernels(
            scores.astype(np.float32),
            given,
            self._columns,
            self._categorical,
            self.width,
            self._neighbours,
            self._gumbels,
            gumbel_offsets(uniform),
        )


def gumbel_table(n_choices: int, rng: np.random.Generator) -> np.ndarray:
    """Noise for weighted choices. Each draw reads a stretch of it, which beats making its own."""
    return rng.gumbel(size=_GUMBELS + n_choices).astype(np.float32)


def gumbel_offsets(uniform: FloatArray) -> IntArray:
    return (uniform * _GUMBELS).astype(np.int64)
