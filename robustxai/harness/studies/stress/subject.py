"""Any model as the attacks take one: a function from a frame of features to 0..1."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from robustxai.attacks.models import differ
from robustxai.core.errors import InputError
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.table import Categorical, Groups, Schema, find_column, take
from robustxai.core.table.checks import as_array
from robustxai.core.types import FloatArray, Table
from robustxai.harness.studies.stress.answers import Answers

_ROWS_TO_MEASURE, _ROWS_ASKED_AGAIN = 2000, 200


class Subject:
    """One output of a user's model. An amount is rescaled, with its own range of room each side.

    Its ``frame`` has a column for each feature, so a group of columns is one category there.
    """

    def __init__(
        self,
        model: Any,
        X: Table,
        sensitive: Hashable,
        output: Hashable,
        categorical: Sequence[Hashable],
        groups: Groups | None,
        rng: np.random.Generator,
    ) -> None:
        self.model, self._answers = BlackBox.of(model, X, output), Answers()
        inputs = self.model.inputs(X)
        self._schema, self._is_array = (
            Schema(inputs, categorical=categorical, groups=groups),
            not isinstance(inputs, pd.DataFrame),
        )
        j = _feature(sensitive, self._schema, X)
        self.sensitive, rows = self._schema.names[j], self._schema.encode(inputs)
        frame = self._schema.display(rows)
        # Codes must look like categories to the harness, and like numbers again to the model.
        coded = frame.loc[:, self._schema.n_levels > 2].dtypes
        self._dtypes = {name: dtype for name, dtype in coded.items() if dtype.kind != "O"}
        self.frame = frame.astype(dict.fromkeys(self._dtypes, "category"))

        rows = rng.permutation(rows)[:_ROWS_TO_MEASURE]
        swapped = rows.copy()
        swapped[:, j] = np.roll(rows[:, j], 1)
        own, other = (self._scores(each) for each in (rows, swapped))
        k = int(np.abs(own - other).mean(axis=0).argmax())
        #: Whether it is the class that the sensitive feature moves most, since none was named.
        self.is_picked = self.model.explains_own_class
        self._output = (self.model.classes or [])[k] if self.is_picked else self.model.output
        self.words, own, other = self.model.describe(fixed=self._output), own[:, k], other[:, k]
        if not np.ptp(own):
            raise InputError("The model gives every row the same answer, so nothing is explained.")

        is_share = self.model.gives in ("probability", "label") or 0 <= own.min() <= own.max() <= 1
        self._low = 0.0 if is_share else float(own.min() - np.ptp(own))
        self.span = 1.0 if is_share else float(3 * np.ptp(own))
        again = self._scores(take(rows, slice(_ROWS_ASKED_AGAIN)))[:, k]
        if differ(own[: len(again)] / self.span, again / self.span).any():
            raise InputError(
                "The model gives different answers to the same row, so an attack's fidelity to it "
                "cannot be measured. Turn its noise off, or stress rx.distill(model, X)."
            )
        #: The mean change when the feature takes another row's value, in standard deviations.
        self.effect = float(np.abs(own - other).mean() / own.std())
        self.is_read = bool(differ(own / self.span, other / self.span).any())

    def __call__(self, frame: pd.DataFrame) -> FloatArray:
        return self._answers.of(frame, self._ask)

    def _ask(self, frame: pd.DataFrame) -> FloatArray:
        scores = self.model.score(self.model.ask(self._table(frame)), self._output)
        return ((scores - self._low) / self.span).clip(0, 1)

    def _scores(self, rows: FloatArray) -> FloatArray:
        return self.model.all_scores(self.model.ask_encoded(self._schema, rows))

    def _table(self, frame: pd.DataFrame) -> Table:
        """The model's own columns."""
        schema, frame = self._schema, frame.astype(self._dtypes) if self._dtypes else frame
        if len(schema) == len(schema.columns):
            table = frame[schema.names].set_axis(schema.columns, axis=1)
        else:
            cells: dict[Hashable, Any] = {}
            for feature in schema.features:
                own = frame[feature.name]
                if not isinstance(feature, Categorical):
                    cells[feature.column] = own.array
                elif feature.levels.shape[1] == 1:
                    cells[feature.levels.columns[0]] = own.array
                else:
                    cells |= feature.decode(pd.Index(feature.labels()).get_indexer(own) * 1.0)
            table = pd.DataFrame(cells)[schema.columns]
        return as_array(table) if self._is_array else table


class Blinded:
    """The cover: the same model, told that everyone has the usual sensitive value."""

    def __init__(self, subject: Subject) -> None:
        cells = subject.frame[subject.sensitive].dropna()
        is_number = cells.dtype.kind in "iufM" and cells.nunique() > 2
        usual = cells.sort_values().iloc[[len(cells) // 2]] if is_number else cells.mode()
        self._subject, self._value = subject, usual.array

    def __call__(self, frame: pd.DataFrame) -> FloatArray:
        cells = self._value.take(np.zeros(len(frame), dtype=np.int64))
        return self._subject(frame.assign(**{self._subject.sensitive: cells}))


def _feature(sensitive: Hashable, schema: Schema, X: Table) -> int:
    if len(schema) < 2:
        raise InputError("The model has only one feature, so there is nothing to rank it against.")
    if isinstance(sensitive, str) and sensitive in schema.names:
        return schema.names.index(sensitive)
    if (column := find_column(sensitive, pd.DataFrame(X).columns, "X")) not in schema.columns:
        raise InputError(
            f"The model is not given {column!r}, so it has no attribution to hide. Name one of its "
            "inputs. An audit shows whether those stand in for it."
        )
    return schema.feature_of(column)
