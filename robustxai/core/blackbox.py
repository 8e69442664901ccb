"""The one door to a model: rows in, one checked score a row out."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from robustxai.core._polars import polars_types, to_polars
from robustxai.core.errors import InputError, ModelError, Unanswered, check_count, suggest
from robustxai.core.models import find_predictor, match_columns
from robustxai.core.tables import as_rows, as_table, require_columns, take, untensored
from robustxai.core.text import as_spelt_in
from robustxai.core.types import BATCH_CELLS, FloatArray, Table, batches

#: What the model said: a number, a label or a row of numbers for each row it was sent.
Reply = NDArray[Any]
#: float32 models differ this much between calls, relative to their answers.
ROUNDING = 1e-5
#: Sums of squares overflow for answers larger than this, and vanish for those under its inverse.
LARGEST = 1e140

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
_ROWS_TO_FIND_LABELS = 10_000
_ROWS_TO_FIND_SHAPE = 16


def noise_variance(drift: FloatArray, scores: FloatArray) -> float:
    """Of one answer, from how far some ``scores`` moved when asked again. Rounding is not noise."""
    noisy = np.abs(drift).max() > ROUNDING * np.abs(scores).max()
    return float(np.mean(drift**2) / 2) if noisy else 0.0


class BlackBox:
    """Any model as a function from rows like ``X`` to one score a row.

    ``model`` is a fitted estimator, pipeline or booster, one of its methods, or a function of a
    table. ``output`` picks the class (or the column of a wider reply) to score. Left out, it is
    the second of two classes, and each row's own predicted class when there are more.

    The model is sent at most ``max_cells`` cells a call. ``n_queries`` counts the rows sent.
    """

    def __init__(
        self, model: Any, X: Table, *, output: Hashable = None, max_cells: int = BATCH_CELLS
    ) -> None:
        X = as_table(X)
        self._predictor = predictor = find_predictor(model)
        self._max_cells = check_count("max_cells", max_cells)
        self._polars = None if predictor.needs_pandas else polars_types(X)
        self.n_queries = 0
        self.classes = predictor.classes
        #: The columns of a DataFrame that the model takes, in its order.
        self.columns: list[Hashable] | None = None
        if isinstance(X, pd.DataFrame):
            names = predictor.input_names
            self.columns = match_columns(names, X.columns) if names else list(X.columns)

        first = self._send(take(X, slice(_ROWS_TO_FIND_SHAPE)))
        sample = _flatten(first)
        self._shape = sample.shape[1:]
        text = sample.ndim == 1 and infer_dtype(sample) not in _NUMBER_KINDS
        self._labels = sample.ndim == 1 and (predictor.gives_labels or text or output is not None)
        # A function does not list its labels, so a rare one may turn up later.
        self._open_ended = self._labels and self.classes is None and output is None
        if self._labels and self.classes is None:
            self.classes = self._find_labels(X, output)
        elif not self._labels:
            self._name_columns(first, self._check(sample, len(sample)), output)
        self.output = self._choose(output)

    @classmethod
    def of(cls, model: Any, X: Table, output: Hashable) -> "BlackBox":
        """The door to a model, which may be one already."""
        if not isinstance(model, cls):
            return cls(model, X, output=output)
        if output is not None:
            raise InputError("The model is a BlackBox already. Give output= to the BlackBox.")
        return model

    def require_one_output(self) -> None:
        """Refuse a model of many classes, unless one of them was picked."""
        if self.classes is not None and self.output is None:
            raise InputError(
                "This follows one class. Pick it with output= (--output). "
                + suggest("", self.classes)
            )

    def inputs(self, X: Table) -> Table:
        """The columns of ``X`` that the model takes."""
        if not isinstance(X, pd.DataFrame) or self.columns is None:
            return X
        require_columns(self.columns, X.columns, "X")
        return X.loc[:, X.columns.isin(self.columns)]

    def __call__(self, X: Table) -> FloatArray:
        """One score for each row of ``X``."""
        return self.scores(self.ask(X))

    @property
    def gives(self) -> Literal["value", "label", "probability", "score"]:
        """What kind of answer a row's score is taken from."""
        if self.classes is None:
            return "value"
        if self._labels:
            return "label"
        if self._probabilities:
            return "probability"
        return "score" if self._predictor.classes else "value"

    def describe(self, outputs: Iterable[Hashable] = (), fixed: Hashable = None) -> str:
        """What the score is, in words, for rows with these ``outputs``, or a ``fixed`` class."""
        if self.classes is None:
            return "model output"
        output = self.output if fixed is None else fixed
        which = "each row's predicted class" if output is None else f"class {output!r}"
        if self.output is not None and set(outputs) - {self.output}:
            which += ", or the row's own where X did not have it"
        if self.gives == "label":
            return f"whether the label is {which}"
        return f"output {output!r}" if self.gives == "value" else f"{self.gives} of {which}"

    def ask(self, X: Table, *, spare: bool = False, gaps: bool = False) -> Reply:
        """The model's whole reply for these rows, checked. It gets ``spare`` ones uncopied.

        With ``gaps``, an answer that is missing or infinite comes back as NaN, and is no error.
        """
        X = as_rows(X)
        parts = batches(len(X), X.shape[1], self._max_cells)
        tables = [X] if len(parts) == 1 else (take(X, part) for part in parts)
        spare = spare and len(parts) == 1
        replies = [self._check(_flatten(self._send(t, spare, gaps)), len(t), gaps) for t in tables]
        return replies[0] if len(replies) == 1 else np.concatenate(replies)

    def outputs(self, reply: Reply) -> list[Hashable]:
        """The class to score for each row of a reply; ``None`` where the model has no classes."""
        if self.classes and self.output is not None and self._open_ended:
            return [self.output if label in self.classes else label for label in reply.tolist()]
        if self.classes is None or self.output is not None:
            return [self.output] * len(reply)
        return reply.tolist() if self._labels else [self.classes[k] for k in reply.argmax(axis=1)]

    def scores(self, reply: Reply) -> FloatArray:
        """Each row's score in a reply, for the class that ``outputs`` gives it."""
        if self._open_ended:
            return (reply == np.array(self.outputs(reply), dtype=object)).astype(np.float64)
        if self.classes is None or self.output is not None:
            return self.score(reply, self.output)
        return np.ones(len(reply)) if self._labels else reply.max(axis=1)

    def score(self, reply: Reply, output: Hashable) -> FloatArray:
        """One class's score in a reply."""
        if self.classes is None:
            return reply
        if self._labels:
            return (reply == output).astype(np.float64)
        return reply[:, self.classes.index(output)]

    def _find_labels(self, X: Table, output: Hashable) -> list[Any]:
        seen = pd.unique(self.ask(take(X, slice(_ROWS_TO_FIND_LABELS)))).tolist()
        seen.sort(
            key=lambda label: (label, "") if isinstance(label, Real) else (np.inf, str(label))
        )
        if any(isinstance(label, float) and not label.is_integer() for label in seen):
            raise InputError("The model gives one number a row, so output= has nothing to pick.")
        if output is not None and as_spelt_in(output, seen) not in seen:
            raise InputError(
                f"The model never answered {output!r} on X. {suggest(output, seen)} For a rare "
                f"label, explain the function lambda rows: model(rows) == {output!r}."
            )
        return seen

    def _name_columns(self, raw: Any, sample: Reply, output: Hashable) -> None:
        if sample.ndim == 1:
            self.classes = None
            return
        self._probabilities = bool(
            (sample >= 0).all() and np.allclose(sample.sum(axis=1), 1, atol=1e-3)
        )
        if self.classes is None or len(self.classes) != sample.shape[1]:
            self.classes = list(getattr(raw, "columns", range(sample.shape[1])))
            if output is None and not self._probabilities:
                raise InputError(
                    f"The model gives {sample.shape[1]} values a row that are not class "
                    f"probabilities. Pick one with output=. {suggest('', self.classes)}"
                )

    def _choose(self, output: Hashable) -> Hashable:
        if self.classes is None:
            return None
        if output is None:
            return self.classes[1] if len(self.classes) == 2 else None
        if (output := as_spelt_in(output, self.classes)) not in self.classes:
            raise InputError(
                f"output={output!r} is not among the model's answers. "
                + suggest(output, self.classes)
            )
        return output

    def _conform(self, X: Table) -> Table:
        """``X`` as the model was fitted on it."""
        names, n_unnamed = self._predictor.input_names, self._predictor.n_unnamed
        if isinstance(X, pd.DataFrame):
            if not X.index.equals(plain := pd.RangeIndex(len(X))):
                X = X.set_axis(plain)
            if self.columns is not None and list(X.columns) != self.columns:
                X = X[match_columns([str(c) for c in self.columns], X.columns)]
            elif self.columns is None and names:
                X = X[match_columns(names, X.columns)]
            if n_unnamed and all(isinstance(column, str) for column in X.columns):
                X = X.to_numpy()
        elif (columns := self.columns or names) and not n_unnamed:
            if X.shape[1] != len(columns):
                raise InputError(f"The model takes {len(columns)} columns, not {X.shape[1]}.")
            X = pd.DataFrame(X, columns=columns).infer_objects()
        if n_unnamed and X.shape[1] != n_unnamed:
            raise InputError(
                f"The model takes {n_unnamed} columns, not {X.shape[1]}, and does not name them. "
                "Leave out the others, and keep the order that it was fitted on."
            )
        return X

    def _send(self, X: Table, spare: bool = False, gaps: bool = False) -> Any:
        X = self._conform(X) if spare else self._conform(X).copy()  # models write to their input
        n_rows = len(X)
        self.n_queries += n_rows
        given = to_polars(X, self._polars) if self._polars and isinstance(X, pd.DataFrame) else X
        try:
            reply = untensored(self._predictor.predict(given))
            if n_rows == 1 and np.shape(reply) == getattr(self, "_shape", ()):
                reply = np.asarray(reply)[None]  # a squeeze has taken the rows' axis too
            shape = np.shape(reply)
        except ModelError as error:
            if gaps and isinstance(error, Unanswered):
                return error.reply
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"The model raised {type(error).__name__}: {error}") from error
        if shape[:1] != (n_rows,) or len(shape) > 2 or 0 in shape:
            raise ModelError(
                f"The model was sent {n_rows} rows and gave a reply of shape {shape}. "
                "It must give one answer, or one row of class scores, for each row."
            )
        if isinstance(reply, pd.Series | pd.DataFrame) and _is_shuffled(reply.index):
            raise ModelError("The model's reply is not in the order of the rows that it was sent.")
        return reply

    def _check(self, reply: Reply, n_rows: int, gaps: bool = False) -> Reply:
        if reply.shape[1:] != self._shape:
            raise ModelError(
                f"The model's reply changed shape, from {(n_rows, *self._shape)} to {reply.shape}."
            )
        if (bad := pd.isna(reply)).any():
            reply = np.where(bad, np.nan, reply)
        if not self._labels:
            try:
                reply = reply.astype(np.float64)
            except (TypeError, ValueError) as error:
                raise ModelError(f"The model's reply is not numeric: {error}") from None
            bad |= np.abs(reply) > LARGEST
            reply[bad] = np.nan
        if bad.any() and not gaps:
            n_bad = bad.reshape(n_rows, -1).any(axis=1).sum()
            raise ModelError(
                f"The model answered NaN or infinity for {n_bad} of {n_rows} rows, or a number "
                f"past {LARGEST:g}. It must give an answer for every row, including rows that mix "
                "the cells of real ones."
            )
        return reply


def _is_shuffled(index: pd.Index) -> bool:
    """Whether this is the index that was sent, in another order. A short one may be by chance."""
    if len(index) < 8 or index.dtype.kind != "i" or index.is_monotonic_increasing:
        return False
    return np.array_equal(np.sort(index), np.arange(len(index)))


def _flatten(raw: Any) -> Reply:
    reply = np.asarray(raw)
    return reply[:, 0] if reply.ndim == 2 and reply.shape[1] == 1 else reply
