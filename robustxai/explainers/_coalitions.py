"""Coalitions, and the Shapley values that their worths imply."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from robustxai.core.types import BoolArray, FloatArray


def random_subsets(sizes: np.ndarray, n_players: int, rng: np.random.Generator) -> BoolArray:
    """A random coalition of each size."""
    return rng.permuted(np.arange(n_players) < sizes[:, None], axis=1)


def all_coalitions(n_players: int) -> BoolArray:
    """Every coalition but the empty and the full one."""
    return (np.arange(1, 2**n_players - 1)[:, None] >> np.arange(n_players)) & 1 > 0


def exact_values(
    coalitions: BoolArray, worths: FloatArray, empty: FloatArray, full: float
) -> FloatArray:
    """Shapley values, games x players, from each game's ``worths`` of ``all_coalitions``."""
    n = coalitions.shape[1]
    size = coalitions.sum(axis=1, keepdims=True)
    weights = np.where(coalitions, 1 / comb(n - 1, size - 1), -1 / comb(n - 1, size)) / n
    return (worths - empty[:, None]) @ weights + (full - empty)[:, None] / n


@dataclass(frozen=True)
class PairedDesign:
    """Coalitions drawn from the Shapley kernel, each to be asked with its complement.

    Half the difference between the two worths is regressed on the coalition. With the sum of the
    values fixed, that leaves ``n_players - 1`` unknowns, and the rows here are centred to match.
    """

    coalitions: BoolArray
    centred: FloatArray
    solver: FloatArray  # players x pairs
    leverage: FloatArray

    @classmethod
    def draw(cls, n_pairs: int, n_players: int, rng: np.random.Generator) -> "PairedDesign":
        sizes = np.arange(1, n_players)
        kernel = 1 / (sizes * (n_players - sizes))
        while True:
            drawn = rng.choice(sizes, size=n_pairs, p=kernel / kernel.sum())
            coalitions = random_subsets(drawn, n_players, rng)
            centred = coalitions - drawn[:, None] / n_players
            # Adding 1/n to every entry fills in the one direction that centring took out.
            gram = centred.T @ centred + 1 / n_players
            if np.linalg.eigvalsh(gram)[0] > 1e-6:
                solver = np.linalg.solve(gram, centred.T)
                leverage = np.einsum("ij,ji->i", centred, solver)
                if leverage.max() < 0.99:  # or one pair would decide a value, with no residual
                    return cls(coalitions, centred, solver, leverage)

    def fit(self, contrasts: FloatArray, total: float) -> tuple[FloatArray, FloatArray]:
        """The values, and each pair's share of their error (players x pairs).

        ``contrasts`` is ``v(S) - v(complement of S)``, and ``total`` is ``v(all) - v(none)``.
        """
        share = self.coalitions.mean(axis=1)
        response = (contrasts + total) / 2 - share * total
        deviations = self.solver @ response
        residuals = (response - self.centred @ deviations) / np.sqrt(1 - self.leverage)
        return deviations + total / len(deviations), self.solver * residuals
