"""The ways to read attributions, each beside what an honest explainer of that kind would give.

All are put in the same terms: how much of a row's output each feature accounts for. A Shapley value
is that already. A slope is multiplied by the cell's distance from its mean, and the weight of a bin
or a category by the share of the table that is outside it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robustxai.checking._attributions import Attributions
from robustxai.checking._evidence import Evidence
from robustxai.core.seeds import derive_rng
from robustxai.core.table import mean_and_scale
from robustxai.core.types import FloatArray, IntArray
from robustxai.generators.perturbations import mean_imputed

SHAPLEY, WEIGHTS, LOCAL_WEIGHTS = "Shapley values", "LIME's weights", "local slopes"
_DRAWS, _LOCAL_DRAWS, _LOCAL_DRAWS_A_FEATURE = 20_000, 100, 3
_MOST_CELLS, _FLAT, _ANY_SIZE = 2_000_000, 0.1, 1e100


@dataclass(frozen=True, eq=False)
class Reading:
    """Each array is rows x features."""

    kind: str
    evidence: Evidence
    given: FloatArray
    #: How much less, and how much more, a feature may have had in what was left out.
    below: FloatArray
    above: FloatArray
    expected: FloatArray
    is_reversed: bool = False
    #: Whether they were brought to the evidence's scale only by an approximation.
    is_rough: bool = False

    def times(self, factors: FloatArray | float) -> Self:
        own = np.reshape(factors, (-1, 1))
        turns = bool(own.mean() < 0)
        below, above = (self.above, self.below) if turns else (self.below, self.above)
        return replace(
            self,
            given=self.given * own,
            below=below * np.abs(own),
            above=above * np.abs(own),
            is_reversed=self.is_reversed != turns,
        )

    def head(self, n_rows: int) -> Self:
        arrays = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        first: dict[str, Any] = {name: own[:n_rows] for name, own in arrays.items()}
        return replace(self, **first)

    @property
    def completed(self) -> FloatArray:
        """With what was left out taken to be as near to the evidence as it can have been."""
        return self.given + np.clip(self.expected - self.given, -self.below, self.above)


class Reader:
    """Reads the attributions of these encoded ``rows``."""

    def __init__(self, given: Attributions, rows: FloatArray, evidence: Evidence) -> None:
        self._given, self._rows, self._evidence = given, rows, evidence
        self._table, self._is_category = evidence.table, evidence.schema.categorical
        self._rng = derive_rng(evidence.seed, "readings")

    def shapley(self) -> Reading:
        expected = self._evidence.shapley_values(self._rows)
        found = self._reading(SHAPLEY, np.ones(self._given.values.shape), expected)
        # Reason codes are the largest on one side, and leave out values of any size on the other.
        unbounded = np.where(found.above > 0, _ANY_SIZE, 0.0)
        if (side := self._given.side) > 0:
            return replace(found, below=unbounded)
        return replace(found, above=unbounded) if side < 0 else found

    def weights(self) -> list[Reading]:
        """For each feature, lime may have binned it or taken it for a number."""
        binned = self._reading(WEIGHTS, self._shares_outside(), self._bin_effects())
        steps, found = self._steps(), []
        raw = self._reading(SHAPLEY, np.ones(steps.shape), binned.expected).given
        are_slopes = are_flat(raw, axis=0) & ~self._is_category
        for kind, effects in zip((WEIGHTS, LOCAL_WEIGHTS), self._slope_effects(), strict=True):
            sloped = self._reading(kind, steps, effects)
            with_bins, with_slopes = (np.abs(cosines(each)) for each in (binned, sloped))
            # Where neither fits, as for a feature that is hidden, the usual form is taken.
            doubt = 0.1 * np.where(self._is_category, 1, np.sign(np.sum(with_bins - with_slopes)))
            is_binned = (with_bins + doubt > with_slopes) & ~are_slopes
            parts: dict[str, Any] = {
                name: np.where(is_binned, vars(binned)[name], own)
                for name, own in vars(sloped).items()
                if isinstance(own, np.ndarray)
            }
            found.append(replace(sloped, **parts))
        return found

    def _reading(self, kind: str, steps: FloatArray, expected: FloatArray) -> Reading:
        values, owners = self._given.values, [term.feature for term in self._given.terms]
        belongs = np.equal.outer(owners, np.arange(expected.shape[1])).astype(np.float64)
        # What was left out is no larger than the least that was listed, by either measure.
        least, least_effect = (np.nanmin(np.abs(own), axis=1) for own in (values, values * steps))
        most = np.maximum(least[:, None] * np.abs(steps), least_effect[:, None])
        slack = (np.isnan(values) * most) @ belongs
        slack[:, ~belongs.any(axis=0)] = np.maximum(least, least_effect)[:, None]
        given = np.nan_to_num(values * steps) @ belongs
        return Reading(kind, self._evidence, given, slack, slack, expected)

    def _bins(self, usual: FloatArray, cells: FloatArray, is_category: bool) -> IntArray:
        """lime's quartiles, or the categories. The last is for those that the table lacks."""
        usual, cells = (np.nan_to_num(own, nan=float(np.nanmean(usual))) for own in (usual, cells))
        if is_category:
            return cells.astype(np.int64)
        return np.searchsorted(np.unique(np.quantile(usual, [0.25, 0.5, 0.75])), cells)

    def _shares_outside(self) -> FloatArray:
        found = []
        for term in self._given.terms:
            usual, is_category = term.cells(self._table), self._is_category[term.feature]
            is_category = is_category or term.levels is not None
            own, every = (
                self._bins(usual, c, is_category) for c in (term.cells(self._rows), usual)
            )
            found.append(1 - np.bincount(every, minlength=own.max() + 1)[own] / len(every))
        return np.column_stack(found)

    def _steps(self) -> FloatArray:
        usual, own = (
            np.column_stack([term.cells(rows) for term in self._given.terms])
            for rows in (self._table, self._rows)
        )
        mean, scale = mean_and_scale(usual)
        return np.nan_to_num((own - mean) / scale)

    def _independent(self, n: int) -> FloatArray:
        donors = self._rng.integers(len(self._table), size=(n, self._table.shape[1]))
        return np.take_along_axis(mean_imputed(self._table), donors, axis=0)

    def _bin_effects(self) -> FloatArray:
        """Main effects among independent cells. Within a bin, lime draws numbers from a normal."""
        rows = self._independent(min(_DRAWS, _MOST_CELLS // self._table.shape[1]))
        bins, own = [], []
        for j, (usual, is_category) in enumerate(
            zip(self._table.T, self._is_category, strict=True)
        ):
            bins.append(self._bins(usual, rows[:, j], is_category))
            own.append(self._bins(usual, self._rows[:, j], is_category))
            for k in () if is_category else np.unique(bins[-1]):
                cells = rows[bins[-1] == k, j]
                drawn = self._rng.normal(cells.mean(), cells.std(), len(cells))
                rows[bins[-1] == k, j] = drawn.clip(cells.min(), cells.max())
        left = (answers := self._evidence.function(rows)) - answers.mean()
        effects = [np.zeros(max(b.max(), o.max()) + 1) for b, o in zip(bins, own, strict=True)]
        for _ in range(3):  # backfitting takes out what the others' draws did by chance
            for effect, which in zip(effects, bins, strict=True):
                counts = np.bincount(which, minlength=len(effect)).clip(min=1)
                effect += (means := np.bincount(which, left, len(effect)) / counts)
                left = left - means[which]
        return np.column_stack([effect[o] for effect, o in zip(effects, own, strict=True)])

    def _slope_effects(self) -> tuple[FloatArray, FloatArray]:
        """Under normal noise about the table's mean, and about each row."""
        (mean, scale), (n_rows, width) = mean_and_scale(self._table), self._rows.shape
        steps = np.nan_to_num((self._rows - mean) / scale)

        def slopes(centres: FloatArray, n: int) -> FloatArray:
            noise, drawn = self._rng.normal(size=(n, width)), self._independent(n)
            design = np.where(self._is_category, (drawn - mean) / scale, noise)
            fit = np.linalg.pinv(np.column_stack([design, np.ones(n)]))[:-1]
            rows = np.where(self._is_category, drawn, centres[:, None] + scale * noise)
            return self._evidence.function(rows.reshape(-1, width)).reshape(-1, n) @ fit.T

        overall = slopes(mean[None], max(min(_DRAWS, _MOST_CELLS // width), 2 * width))
        n = _LOCAL_DRAWS + _LOCAL_DRAWS_A_FEATURE * width
        parts = np.array_split(mean + scale * steps, min(n_rows, -(-n_rows * n * width // 200_000)))
        return overall * steps, np.vstack([slopes(part, n) for part in parts]) * steps


def centred(values: FloatArray) -> FloatArray:
    """Another background shifts all of a feature's Shapley values alike."""
    return values - values.mean(axis=0)


def are_flat(values: FloatArray, axis: int | None = None) -> Any:
    """Whether they are much the same in every row, as slopes are."""
    return np.sum(centred(values) ** 2, axis=axis) < _FLAT * np.sum(values**2, axis=axis)


def cosines(reading: Reading) -> FloatArray:
    """For each feature, between what was given and what was expected."""
    given, expected = centred(reading.given), centred(reading.expected)
    sizes = np.linalg.norm(given, axis=0) * np.linalg.norm(expected, axis=0)
    return (given * expected).sum(axis=0) / sizes.clip(min=1e-300)
