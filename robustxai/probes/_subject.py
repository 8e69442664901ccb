"""The model under a probe, with its table. Here a row that gets no answer is a result."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.blackbox import ROUNDING, BlackBox
from robustxai.core.errors import InputError, ModelError, ModelUnavailable, check_count, suggest
from robustxai.core.schema import Groups, Schema
from robustxai.core.seeds import check_seed, derive_rng
from robustxai.core.tables import as_table, find_column
from robustxai.core.types import BATCH_CELLS, FloatArray, IntArray, Table
from robustxai.probes._column import column_of
from robustxai.probes._outcomes import Outcomes

NO_NUMBER = "The model answered NaN or infinity."
_ROWS_ASKED_TWICE = 256


@dataclass(frozen=True)
class Answers:
    """A score for each row, or NaN. Only the first ``n_tried`` rows were settled."""

    scores: FloatArray
    #: What the model raised for each row that it refused.
    errors: dict[int, str]
    n_tried: int

    @property
    def problem(self) -> str:
        """Why some row has no score, if any has none."""
        return next(iter(self.errors.values()), NO_NUMBER * bool(np.isnan(self.scores).any()))


class Subject:
    def __init__(
        self,
        model: Any,
        X: Table,
        y: Any,
        output: Hashable,
        categorical: Sequence[Hashable],
        groups: Groups | None,
        random_state: int | None,
    ) -> None:
        X = as_table(X)
        self.seed, self.box = check_seed(random_state), BlackBox.of(model, X, output)
        if self.box.classes is not None and self.box.output is None:
            raise InputError(
                "A probe follows one class. Pick it with output= (--output). "
                + suggest("", self.box.classes)
            )
        self.output, self.X = self.box.describe(), self.box.inputs(X)
        self.index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(X))
        self.schema = Schema(self.X, categorical=categorical, groups=groups)
        self.declared = [categorical] if isinstance(categorical, str) else list(categorical)
        self.groups = groups
        self.rows = self.schema.encode(self.X)
        self.columns = [*map(column_of, self.schema.features, self.rows.T)]
        # A call with a DataFrame often costs milliseconds. An array does best in the cache.
        cells = BATCH_CELLS // (2 if isinstance(X, pd.DataFrame) else 8)
        self.batch_rows = max(1, cells // self.X.shape[1])
        self.outcomes = None if y is None else Outcomes(y, X, self.box, self.scores)

    @cached_property
    def scores(self) -> FloatArray:
        """Of the real rows."""
        return self.box.score(self.box.ask(self.X), self.box.output)

    @cached_property
    def rounding(self) -> float:
        return ROUNDING * float(np.abs(self.scores).max())

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the real rows' scores, which changes are judged against."""
        return max(float(self.scores.std()), 10 * self.rounding, 1e-100)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one row's score, from call to call."""
        twice = np.resize(np.arange(len(self.rows)), _ROWS_ASKED_TWICE)
        drift = np.nan_to_num(self.vary(twice, {}).scores - self.scores[twice])
        return float(np.sqrt(np.mean(drift**2) / 2) * (np.abs(drift).max() > self.rounding))

    def rng(self, purpose: str) -> np.random.Generator:
        return derive_rng(self.seed, purpose)

    def sample(self, name: str, n: int | None) -> IntArray:
        """The positions of at most ``n`` random rows, in order. ``name`` is the option's."""
        if n is None or check_count(name, n) >= len(self.rows):
            return np.arange(len(self.rows))
        return np.sort(self.rng(name).choice(len(self.rows), n, replace=False))

    def find(self, features: Hashable | Iterable[Hashable]) -> list[int]:
        """The places of these features. An array's go by position, or as "x0", "x1", ..."""
        names, found = pd.Index(self.schema.names), []
        for given in features if pd.api.types.is_list_like(features) else [features]:  # type: ignore[union-attr]
            counted = isinstance(self.X, np.ndarray) and isinstance(given, int | np.integer)
            name = find_column(f"x{given}" if counted else str(given), names, "X", "Feature")
            found.append(names.get_loc(name))
        if not found or len(set(found)) < len(found):
            raise InputError(f"Name at least one feature, and each only once, not {features!r}.")
        return found

    def show(self, rows: FloatArray, **leading: Any) -> pd.DataFrame:
        """The rows, readable, after the ``leading`` columns, whose names get brackets."""
        cells = {f"({name.replace('_', ' ')})": values for name, values in leading.items()}
        cells |= {c.name: c.labels(own) for c, own in zip(self.columns, rows.T, strict=True)}
        return pd.DataFrame(cells)

    def ask(self, rows: FloatArray, patience: int = 1) -> Answers:
        """About these encoded rows, until the model has refused ``patience`` of them."""
        return self._attempt(len(rows), lambda part: self._table(rows[part].copy()), patience)

    def vary(self, positions: IntArray, changes: Mapping[int, FloatArray]) -> Answers:
        """About the real rows at these positions, with some features' values replaced."""

        def table(part: slice) -> Table:
            if isinstance(self.X, pd.DataFrame) and not self.schema.is_plain:
                frame = self.X.take(positions[part]).set_axis(range(part.stop - part.start))
                for j, values in changes.items():
                    feature, codes = self.columns[j].holding(values[part])
                    for column, cells in feature.decode(codes).items():
                        frame[column] = pd.Series(cells, dtype=cells.dtype)
                return frame
            rows = self.rows.take(positions[part], axis=0)
            for j, values in changes.items():
                rows[:, j] = values[part]
            return self._table(rows)

        return self._attempt(len(positions), table, 1)

    def _table(self, rows: FloatArray) -> Table:
        features = list(self.schema.features)
        for j in np.flatnonzero(self.schema.categorical):
            features[j], rows[:, j] = self.columns[j].holding(rows[:, j])
        return self.schema.with_features(features).decode(rows, spare=True)

    def _attempt(self, n: int, table: Callable[[slice], Table], patience: int) -> Answers:
        """A batch that is refused is halved, until the row that causes it stands alone."""
        errors: dict[int, str] = {}
        scores, start, size = np.full(n, np.nan), 0, self.batch_rows
        while start < n and len(errors) < patience:
            part = slice(start, min(start + size, n))
            try:
                with np.errstate(all="ignore"):
                    reply = self.box.ask(table(part), spare=True, gaps=True)
            except ModelUnavailable:
                raise
            except ModelError as error:
                if not (size := (part.stop - start) // 2):
                    errors[start], start, size = str(error), start + 1, 1
                continue
            scores[part] = self.box.score(reply, self.box.output)
            if self.box.gives == "label":
                scores[part][pd.isna(reply)] = np.nan
            start, size = part.stop, min(2 * size, self.batch_rows)
        return Answers(scores, errors, start)
