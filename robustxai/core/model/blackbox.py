"""The wrapper through which every model is called: rows in, one checked score a row out."""

from collections.abc import Hashable, Iterable
from copy import copy
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError, ModelError, check_count, suggest
from robustxai.core.model.adapters import Gives, adapter_for
from robustxai.core.model.connection import Connection
from robustxai.core.model.decisions import warn_of_class_codes
from robustxai.core.model.forms import Form
from robustxai.core.model.replies import Reply, are_labels, sum_to_one
from robustxai.core.model.scales import OUTPUT, check_scale, log_odds
from robustxai.core.table import Schema, as_rows, as_table, setup_rows, take
from robustxai.core.text import as_spelt_in
from robustxai.core.types import BATCH_CELLS, FloatArray, Table, batches

#: Sums of squares overflow for answers larger than this, and vanish for those under its inverse.
LARGEST = 1e140

_ROWS_TO_FIND_LABELS = 10_000


class BlackBox:
    """Any model as a function from rows like ``X`` to one score a row.

    It sends the model its own columns in its own dtypes, batches and counts the queries, and checks
    each reply. Building one queries the model on up to 32 rows of ``X``, and on up to 10,000 more
    if it gives labels without listing them.

    Parameters
    ----------
    model : object
        A fitted estimator, pipeline or booster, one of its methods, or a function of a table.
    X : DataFrame, 2-D array or sparse matrix
        Rows like those that it will be asked about.
    output : hashable, optional
        The class, label or target (or the column of a wider reply) to score. Left out, it is the
        second of two classes, and each row's own predicted class when there are more. Among several
        labels or targets, one must be picked.
    max_cells : int, default 2**21
        The most cells to send in one call. A call has at least one row, and the first has two.

    Attributes
    ----------
    classes : list or None
        The classes, labels or targets of a reply. ``None`` if the model gives one number a row.
    output : hashable
        The one that is scored. ``None`` if there are no classes, or each row has its own.
    scale : {"output", "log-odds"}
        The scale of the scores.
    has_several_targets : bool
        Whether ``classes`` are labels or targets that are each answered, and not rival classes.
    is_by_position : bool
        Whether ``classes`` are only the positions of the reply's columns, for want of labels.

    Raises
    ------
    InputError
        If ``X`` does not fit the model, or ``output`` is unknown, or is needed and not given.
    ModelError
        If the model raises, or its reply cannot be used.

    Warns
    -----
    ReadWarning
        If ``X`` has categories that the model never saw, or the answers may be class codes.

    Examples
    --------
    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"income": [20, 50, 80]})
    >>> def decide(rows):
    ...     return ["grant" if income > 40 else "deny" for income in rows["income"]]
    >>> model = rx.BlackBox(decide, X, output="deny")
    >>> model(X).tolist()
    [1.0, 0.0, 0.0]
    >>> model.describe()
    "whether the label is class 'deny'"
    """

    output: Hashable
    scale: str = OUTPUT

    def __init__(
        self, model: Any, X: Table, *, output: Hashable = None, max_cells: int = BATCH_CELLS
    ) -> None:
        is_connected = isinstance(model, Connection)
        connection = model if is_connected else Connection(adapter_for(model), X)
        sample = self._open(connection, X, output, max_cells)
        if self.classes is None and self.adapter.gives != Gives.VALUE:
            warn_of_class_codes(sample, "The model's answers")
        if self.has_several_targets and self.output is None:
            self.output = self.adapter.main_target
            self.require_one_output()

    @classmethod
    def of(cls, model: Any, X: Table, output: Hashable) -> "BlackBox":
        """Wrap a model, unless it is a ``BlackBox`` already.

        Parameters
        ----------
        model : object
            Any model, or a ``BlackBox``.
        X : DataFrame, 2-D array or sparse matrix
            Rows like those that it will be asked about.
        output : hashable
            As for ``BlackBox``. It must be ``None`` if the model is one already.

        Returns
        -------
        BlackBox
            A new one, or ``model`` itself.
        """
        if not isinstance(model, cls):
            return cls(model, X, output=output)
        if output is not None:
            raise InputError("The model is a BlackBox already. Give output= to the BlackBox.")
        return model

    @classmethod
    def for_every_target(cls, connection: Connection, X: Table, output: Hashable) -> "BlackBox":
        """Wrap a connection that may be in use. No label or target need be picked.

        Parameters
        ----------
        connection : Connection
            The connection to the model, whose count of queries goes on.
        X : DataFrame, 2-D array or sparse matrix
            Rows like those that it will be asked about.
        output : hashable
            As for ``BlackBox``, but it may be ``None`` among several labels or targets.

        Returns
        -------
        BlackBox
            A new one, which shares the connection.
        """
        model = cls.__new__(cls)
        model._open(connection, X, output, BATCH_CELLS)
        return model

    def _open(self, connection: Connection, X: Table, output: Hashable, max_cells: int) -> Reply:
        """Learn what the model's replies are from one, and give that."""
        self._max_cells, X = check_count("max_cells", max_cells), as_table(X)
        self.connection, self._call = connection, connection.caller
        self.adapter = adapter = self._call.adapter
        self.classes = adapter.classes
        self.has_several_targets = False
        self.is_by_position = adapter.numbers_classes

        sample = self.connection.send(
            take(X, setup_rows(len(X))[: max(2, max_cells // X.shape[1])])
        )
        self._labels = sample.ndim == 1 and (
            adapter.gives == Gives.LABEL or are_labels(sample) or self._picks_label(output)
        )
        # A function does not list its labels, so a rare one may turn up later.
        self._open_ended = self._labels and self.classes is None and output is None
        if self._labels and self.classes is None:
            self.classes = self._find_labels(X, output)
        elif not self._labels:
            self._name_columns(self.checked(sample), output, pd.DataFrame(X).columns)
        self.output = self._choose(output)
        return sample

    @property
    def n_queries(self) -> int:
        """How many rows the model has been sent, those for setting up included."""
        return self._call.n_queries

    @n_queries.setter
    def n_queries(self, count: int) -> None:
        self._call.n_queries = count

    @property
    def columns(self) -> list[Hashable] | None:
        """The columns of a DataFrame that the model takes, in its order. ``None`` for an array."""
        return self.connection.inputs.columns

    def with_form(self, column: Hashable, form: Form) -> Self:
        """Give a copy that sends one column in another form, such as 1 for "01".

        Parameters
        ----------
        column : column label
            One of ``columns``.
        form : Form
            How to write its cells, or another name to send it under.

        Returns
        -------
        BlackBox
            The copy. Both count each other's queries.
        """
        other = copy(self)
        other.connection = self.connection.with_form(column, form)
        return other

    def on_scale(self, scale: str) -> Self:
        """Give a copy whose scores are on another scale.

        Parameters
        ----------
        scale : {"output", "log-odds"}
            With ``"output"``, this ``BlackBox`` is returned as it is.

        Returns
        -------
        BlackBox
            The copy. Both count each other's queries.

        Raises
        ------
        InputError
            If the scale is unknown, or is log-odds and the model gives labels or decision scores.
        """
        if check_scale(scale) == OUTPUT:
            return self
        if self.gives in ("label", "score"):
            raise InputError(
                f"Only a probability has log-odds, and the model gives a {self.gives}."
            )
        other = copy(self)
        other.scale = scale
        return other

    def on_own_scale(self, scores: FloatArray) -> FloatArray:
        """Put the model's answers on ``scale``.

        Parameters
        ----------
        scores : ndarray
            The answers, as the model gives them.

        Returns
        -------
        ndarray
            The same, or their log-odds.

        Raises
        ------
        InputError
            If log-odds are wanted of an answer that is not strictly between 0 and 1.
        """
        return scores if self.scale == OUTPUT else log_odds(scores)

    def threshold(self, output: Hashable) -> float | None:
        """Give the probability of a class at which the model's own decision turns.

        Parameters
        ----------
        output : hashable
            One of two ``classes``. With any other number of classes, it is ignored.

        Returns
        -------
        float or None
            0.5 unless the model stores another. ``None`` if it cuts on a margin instead.
        """
        cut, classes = self.adapter.threshold, self.classes or []
        if len(classes) != 2 or self.has_several_targets or cut is None:
            return cut
        return cut if output == classes[1] else 1 - cut

    @property
    def explains_own_class(self) -> bool:
        """Whether each row's score is that of its own predicted class."""
        return self.classes is not None and self.output is None

    def require_one_output(self) -> None:
        """Raise ``InputError`` for a model of many classes or targets, unless one was picked."""
        if self.classes is not None and self.output is None:
            opening = "This follows one class. Pick it"
            if self.has_several_targets:
                opening = f"The model gives {len(self.classes)} labels or targets. Pick one"
            raise InputError(f"{opening} with output= (--output). {suggest('', self.classes)}")

    def inputs(self, X: Table) -> Table:
        """Select the columns that the model takes.

        Parameters
        ----------
        X : DataFrame or array
            Any table that has them.

        Returns
        -------
        DataFrame or array
            Those columns, in the table's own order. An array is returned as it is.
        """
        return self.connection.inputs.taken_from(X)

    def __call__(self, X: Table) -> FloatArray:
        """Score rows.

        Parameters
        ----------
        X : DataFrame, Series or array
            The rows. A Series or a 1-D array is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
            One score for each row. ``describe`` says what it is.
        """
        return self.scores(self.ask(X))

    @property
    def gives(self) -> Literal["value", "label", "probability", "score"]:
        """What a score is taken from: a "value", "label", "probability" or decision "score"."""
        if self.classes is None or self.has_several_targets:
            return "value"
        if self._labels:
            return "label"
        if self._probabilities:
            return "probability"
        return "score" if self.adapter.classes else "value"

    def describe(self, outputs: Iterable[Hashable] = (), fixed: Hashable = None) -> str:
        """Say in words what the score is.

        Parameters
        ----------
        outputs : iterable, default ()
            What ``outputs`` gave for the rows in question.
        fixed : hashable, optional
            A class to describe in place of ``output``.

        Returns
        -------
        str
            Such as ``"probability of class 1"``.
        """
        words = self._describe(outputs, fixed)
        if self.scale == OUTPUT:
            return words
        return "log-odds of " + words.removeprefix("probability of ")

    def _describe(self, outputs: Iterable[Hashable], fixed: Hashable) -> str:
        if self.classes is None:
            return "model output"
        output = self.output if fixed is None else fixed
        if self.has_several_targets:
            return self._call.targets.get(output, f"output {output!r}")
        which = "each row's predicted class" if output is None else f"class {output!r}"
        if self.is_by_position and isinstance(output, int):
            # The model's own labels may be 1 and 2, and then "class 1" would name the other.
            which = f"the {_ordinal(output + 1)} class"
        if self.output is not None and set(outputs) - {self.output}:
            which += ", or the row's own where X did not have it"
        if self.gives == "label":
            return f"whether the label is {which}"
        return f"output {output!r}" if self.gives == "value" else f"{self.gives} of {which}"

    def ask(self, X: Table, *, spare: bool = False, gaps: bool = False) -> Reply:
        """Get the model's whole reply for some rows, checked.

        Parameters
        ----------
        X : DataFrame, Series or array
            The rows. A Series or a 1-D array is one row.
        spare : bool, default False
            Whether the model may get ``X`` uncopied, and so may write to it.
        gaps : bool, default False
            Whether an answer that is missing or infinite comes back as NaN, and is no error.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            A number, a label, or a number for each of ``classes``, for each row.

        Raises
        ------
        ModelError
            If the model raises, or its reply cannot be used.
        """
        X = as_rows(X)
        parts = batches(len(X), X.shape[1], self._max_cells)
        tables = [X] if len(parts) == 1 else (take(X, part) for part in parts)
        spare = spare and len(parts) == 1
        replies = [
            self.checked(self.connection.send(table, spare=spare, gaps=gaps), gaps)
            for table in tables
        ]
        return replies[0] if len(replies) == 1 else np.concatenate(replies)

    def ask_encoded(self, schema: Schema, rows: FloatArray, *, spare: bool = False) -> Reply:
        """Get the model's reply for encoded rows, which are decoded a batch at a time.

        Parameters
        ----------
        schema : Schema
            Their encoding.
        rows : ndarray of shape (n_rows, n_features)
            The encoded rows.
        spare : bool, default False
            Whether ``rows`` may be overwritten.

        Returns
        -------
        ndarray
            As for ``ask``.
        """
        replies = [
            self.ask(schema.decode(rows[part], spare=spare), spare=schema.is_plain)
            for part in batches(*rows.shape)
        ]
        return replies[0] if len(replies) == 1 else np.concatenate(replies)

    def outputs(self, reply: Reply) -> list[Hashable]:
        """Give the class to score for each row of a reply.

        Parameters
        ----------
        reply : ndarray
            What ``ask`` gave.

        Returns
        -------
        list
            A class for each row, or ``None`` for each if the model has no classes.
        """
        if self.classes and self.output is not None and self._open_ended:
            return [self.output if label in self.classes else label for label in reply.tolist()]
        if self.classes is None or self.output is not None:
            return [self.output] * len(reply)
        return reply.tolist() if self._labels else [self.classes[k] for k in reply.argmax(axis=1)]

    def scores(self, reply: Reply) -> FloatArray:
        """Give each row's score in a reply, for the class that ``outputs`` gives it.

        Parameters
        ----------
        reply : ndarray
            What ``ask`` gave.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores, on ``scale``.
        """
        if self._open_ended:
            return (reply == np.array(self.outputs(reply), dtype=object)).astype(np.float64)
        if self.classes is None or self.output is not None:
            return self.score(reply, self.output)
        return np.ones(len(reply)) if self._labels else self.on_own_scale(reply.max(axis=1))

    def score(self, reply: Reply, output: Hashable) -> FloatArray:
        """Give one class's score in a reply.

        Parameters
        ----------
        reply : ndarray
            What ``ask`` gave.
        output : hashable
            One of ``classes``. It is ignored if there are none.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores, on ``scale``. For labels, 1 where the label is that class and 0 elsewhere.
        """
        if self.classes is None:
            return self.on_own_scale(reply)
        if self._labels:
            return (reply == output).astype(np.float64)
        return self.on_own_scale(reply[:, self.classes.index(output)])

    def all_scores(self, reply: Reply) -> FloatArray:
        """Give the scores of every class that a row may have explained.

        Parameters
        ----------
        reply : ndarray
            What ``ask`` gave.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            One column if all rows explain the same output, and else one for each of ``classes``.
        """
        is_fixed = self.classes is None or (self.output is not None and not self._open_ended)
        outputs = [self.output] if is_fixed else self.classes or []
        return np.column_stack([self.score(reply, output) for output in outputs])

    def _picks_label(self, output: Hashable) -> bool:
        """Whether ``output`` makes labels of one number a row, and does not name its column."""
        if output is None:
            return False
        names = self._call.columns or []
        return as_spelt_in(output, names) not in names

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

    def _name_columns(self, sample: Reply, output: Hashable, inputs: pd.Index) -> None:
        """Say what the columns of a reply are, or refuse it if that is unclear."""
        adapter, names = self.adapter, self._call.columns
        if self._call.has_text_columns and output is None:
            raise InputError(
                "The model's reply has both words and numbers. Pick the column to look at with "
                f"output= (--output). {suggest('', names or ())}"
            )
        if sample.ndim == 1:
            self.classes = None
            return
        width, self._probabilities = sample.shape[1], sum_to_one(sample)
        is_stated = self.classes is not None and len(self.classes) == width
        if not is_stated:
            self.classes = names or [*range(width)]
            self.is_by_position = self.classes == [*range(width)]
        if adapter.has_several_targets or adapter.gives == Gives.VALUE or self._call.targets:
            self.has_several_targets = True
        elif is_stated:
            # Two classes' probabilities must sum to 1. If these do not, they are two labels'.
            is_pair = width == 2 and adapter.gives == Gives.PROBABILITY
            self.has_several_targets = is_pair and not self._probabilities
        elif not self._probabilities:
            echoes = not self.is_by_position and inputs.isin(names or []).any()
            if output is None and (echoes or sample.min() < 0 or sample.max() > 1):
                raise InputError(
                    f"The model gives {width} values a row that are not class probabilities. "
                    f"Pick one with output= (--output). {suggest('', self.classes or ())}"
                )
            self.has_several_targets = True

    def _choose(self, output: Hashable) -> Hashable:
        if self.classes is None:
            return None
        if output is None:
            is_binary = len(self.classes) == 2 and not self.has_several_targets
            return self.classes[1] if is_binary else None
        if (output := as_spelt_in(output, self.classes)) not in self.classes:
            raise InputError(
                f"output={output!r} is not among the model's answers. "
                + suggest(output, self.classes)
            )
        return output

    def checked(self, reply: Reply, gaps: bool = False) -> Reply:
        """Turn a reply from the connection into numbers or labels.

        Parameters
        ----------
        reply : ndarray
            The model's reply, unchecked.
        gaps : bool, default False
            Whether an answer that is missing or infinite comes back as NaN, and is no error.

        Returns
        -------
        ndarray
            As for ``ask``.

        Raises
        ------
        ModelError
            If it should be numeric and is not or, without ``gaps``, lacks an answer for a row.
        """
        n_rows = len(reply)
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


def _ordinal(n: int) -> str:
    words = ["first", "second", "third"]
    suffix = "th" if n % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return words[n - 1] if n <= len(words) else f"{n}{suffix}"
