"""Calling a model, and reading its reply as one answer or one row of answers for each row."""

from collections.abc import Hashable, Mapping
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_scalar

from robustxai.core.errors import InputError, ModelError, Unanswered
from robustxai.core.model.adapters import Adapter, Gives
from robustxai.core.table.checks import untensored
from robustxai.core.table.polars import is_polars
from robustxai.core.table.sparse import is_sparse

#: What the model said: a number, a label or a row of numbers for each row it was sent.
Reply = NDArray[Any]

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


class Caller:
    """Calls a model. Its first reply sets the shape, and the order of the columns, of the rest."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter, self.n_queries, self.n_calls = adapter, 0, 0
        self._shape: tuple[int, ...] | None = None
        #: The names of the reply's columns, if it has several and names them.
        self.columns: list[Hashable] | None = None
        #: Whether it also has columns that are not numbers, which are left out.
        self.has_text_columns = False
        #: If the model answers for each target apart: each column in words.
        self.targets: dict[Hashable, str] = {}

    def __call__(self, given: Any, *, gaps: bool = False) -> Reply:
        """The reply to these rows. With ``gaps``, a server may leave some without an answer."""
        n_rows = given.shape[0]
        self.n_queries += n_rows
        self.n_calls += 1
        try:
            raw = self.adapter.predict(given)
        except ModelError as error:
            if not (gaps and isinstance(error, Unanswered)):
                raise
            raw = error.reply
        except (Exception, SystemExit) as error:
            raise ModelError(f"The model raised {type(error).__name__}: {error}") from error
        try:
            reply = self._as_array(self._as_table(raw, n_rows), n_rows)
        except (TypeError, ValueError) as error:
            raise ModelError(f"The model's reply is not one answer for each row: {error}") from None
        if self._shape is None:
            self._shape = reply.shape[1:]
        elif reply.shape[1:] != self._shape:
            raise ModelError(
                f"The model's reply changed shape, from {(n_rows, *self._shape)} to {reply.shape}."
            )
        return reply

    def _as_table(self, raw: Any, n_rows: int) -> Any:
        """Records, dicts of columns and a reply for each target, as a DataFrame."""
        raw = raw.to_pandas() if is_polars(raw) else untensored(raw)
        if is_sparse(raw):
            return raw.toarray()
        if isinstance(raw, Mapping):
            columns = {name: _flat(untensored(column)) for name, column in raw.items()}
            is_flat = all(column.ndim < 2 for column in columns.values())
            return pd.DataFrame(columns, range(n_rows)) if is_flat else self._by_target(columns)
        if isinstance(raw, list | tuple) and len(raw):
            if all(isinstance(record, Mapping) for record in raw):
                return pd.DataFrame(raw)
            if self._is_by_target(raw, n_rows):
                return self._by_target(dict(enumerate(map(_flat, map(untensored, raw)))))
        classes = self.adapter.target_classes
        if classes and self.adapter.gives == Gives.LABEL:
            labels = np.asarray(raw).reshape(n_rows, -1)
            chosen = [labels[:, [t]] == np.array(own) for t, own in enumerate(classes)]
            return self._by_target(dict(enumerate(chosen)))
        return raw

    def _is_by_target(self, parts: Any, n_rows: int) -> bool:
        if self._shape is not None:
            return bool(self.targets)
        shapes = [np.shape(untensored(part)) for part in parts[:100]]
        if any(shape[:1] != (n_rows,) for shape in shapes):
            return False
        return len(parts) != n_rows or all(len(shape) == 2 for shape in shapes)

    def _by_target(self, parts: dict[Hashable, Reply]) -> pd.DataFrame:
        """A column for each target, or for each class of one that has more than two."""
        columns: dict[Hashable, Reply] = {}
        stored = self.adapter.target_classes
        is_label = self.adapter.gives == Gives.LABEL
        what = "whether {1} is {0}" if is_label else "probability of {} of {}"
        for t, (target, part) in enumerate(parts.items()):
            if part.ndim == 1:
                columns[target], self.targets[target] = part, f"output {target!r}"
                continue
            classes = stored[t] if stored else [*range(part.shape[1])]
            is_binary = len(classes) == 2 and np.allclose(part.sum(axis=1), 1, atol=1e-3)
            for k in [1] if is_binary else range(len(classes)):
                name = target if is_binary else f"{target}:{classes[k]}"
                columns[name] = part[:, k].astype(np.float64)
                self.targets[name] = what.format(f"class {classes[k]!r}", f"target {target!r}")
        return pd.DataFrame(columns)

    def _as_array(self, raw: Any, n_rows: int) -> Reply:
        if isinstance(raw, pd.Series | pd.DataFrame) and _is_shuffled(raw.index):
            raise ModelError("The model's reply is not in the order of the rows that it was sent.")
        if isinstance(raw, pd.DataFrame) and (raw.shape[1] > 1 or self.columns):
            raw = self._in_order(raw)
        reply = np.asarray(raw)
        is_first_of_scores = self._shape is None and reply.ndim == 1 and len(reply) > 1
        if n_rows == 1 and (reply.shape == (self._shape or ()) or is_first_of_scores):
            reply = reply[None]  # a squeeze has taken the rows' axis too
        if reply.shape[:1] != (n_rows,) or reply.ndim > 2 or not reply.size:
            raise ModelError(
                f"The model was sent {n_rows} rows and gave a reply of shape {reply.shape}. "
                "It must give one answer, or one row of class scores, for each row."
            )
        return self._with_both_classes(_flat(reply))

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """Named columns go by their names, and not by their places."""
        if self.columns is None:
            numeric = [name for name, cells in table.items() if is_numeric(cells)]
            self.has_text_columns = 0 < len(numeric) < table.shape[1]
            self.columns = numeric or list(table.columns)
            if self.adapter.classes and set(self.adapter.classes) == set(self.columns):
                self.columns = self.adapter.classes
            elif self.columns == [1, 0]:  # so that the default, the second class, is class 1
                self.columns = self.columns[::-1]
        if list(table.columns) == self.columns:
            return table
        has_grown = table.shape[1] > len(self.columns) and not self.has_text_columns
        if has_grown or not set(self.columns) <= set(table.columns):
            raise ModelError(
                f"The model's reply changed shape, from the columns {self.columns} to "
                f"{list(table.columns)}."
            )
        return table[self.columns]

    def _with_both_classes(self, reply: Reply) -> Reply:
        """Both classes' scores, where the model gives only the second's."""
        adapter = self.adapter
        if reply.ndim > 1 or adapter.has_several_targets:
            return reply
        if adapter.gives == Gives.PROBABILITY and len(adapter.classes or [0, 1]) == 2:
            return np.column_stack([1.0 - reply, reply])
        if adapter.gives == Gives.SCORE and len(adapter.classes or ()) == 2:
            return np.column_stack([-reply, reply])
        return reply


def is_numeric(cells: Any) -> bool:
    return infer_dtype(cells) in _NUMBER_KINDS


def are_labels(reply: Reply) -> bool:
    """Whether one answer a row is a word or the like. Other objects are refused."""
    if is_numeric(reply):
        return False
    for answer in reply:
        if not (is_scalar(answer) or isinstance(answer, Enum)):
            raise InputError(
                f"The model gives each row a {type(answer).__name__}, which output= cannot pick "
                "from. Wrap it in a function that takes one number from each."
            )
    numbers = pd.to_numeric(pd.Series(reply.astype(str)), errors="coerce")
    return bool(numbers.hasnans or (numbers % 1 == 0).all())  # "0.73" is a score, sent as text


def sum_to_one(reply: Reply) -> bool:
    return bool((reply >= 0).all() and np.allclose(reply.sum(axis=1), 1, atol=1e-3))


def _is_shuffled(index: pd.Index) -> bool:
    """Whether this is the index that was sent, in another order. A short one may be by chance."""
    if len(index) < 8 or index.dtype.kind != "i" or index.is_monotonic_increasing:
        return False
    return np.array_equal(np.sort(index), np.arange(len(index)))


def _flat(raw: Any) -> Reply:
    reply = np.asarray(raw)
    return reply[:, 0] if reply.ndim == 2 and reply.shape[1] == 1 else reply
