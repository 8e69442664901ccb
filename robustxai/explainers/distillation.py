"""A copy of a model, learnt from queries that a scaffold cannot tell from real rows."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.seeds import check_seed
from robustxai.core.table import Categorical, Groups, Schema, as_rows
from robustxai.core.text import counted, listed, show_share
from robustxai.core.types import FloatArray, Table
from robustxai.explainers.surrogate.copying import Copier
from robustxai.explainers.surrogate.reading import NOT_READ, READ, UNTOLD
from robustxai.explainers.surrogate.survey import Survey
from robustxai.report.result import Result

DEFAULT_QUERIES = 200_000


def distill(
    model: Any,
    X: Table,
    *,
    max_queries: int = DEFAULT_QUERIES,
    request_size: int | None = None,
    alpha: float = 0.01,
    output: Hashable = None,
    categorical: Sequence[Hashable] = (),
    groups: Groups | None = None,
    random_state: int | None = 0,
) -> "Surrogate":
    """Learn a copy of a model, which any explainer can then be run on in its place.

    The model is asked only about rows of ``X``, and about those rows with one cell redrawn given
    the others. A scaffold cannot tell such queries from real people, so keep ``X`` secret from the
    model's owner.

    Parameters
    ----------
    model : object
        A fitted estimator, pipeline or booster, one of its methods, a function of a table, or a
        ``BlackBox``.
    X : pandas.DataFrame or numpy.ndarray
        At least 50 real rows, and better some thousands. At most 6,000 are sent.
    max_queries : int, default=200,000
        The most rows to send to the model, from 3,000 to 10 million. An ``Endpoint`` gets at most
        90% of what is left of its own budget.
    request_size : int, optional
        How many rows the model scores at once in production. Every request then has that size. By
        default several sizes are compared, and small requests are used if their answers differ.
    alpha : float, default=0.01
        For each feature that the model does not read, the most risk of calling it read.
    output : hashable, optional
        The class, label or target to copy, as for ``BlackBox``. By default every class is copied.
    categorical : sequence of column names, default=()
        Columns of numbers to treat as categories, as for ``Schema``.
    groups : dict of str to list of column names, optional
        Columns to join into one feature, such as one-hot ones, as for ``Schema``.
    random_state : int or None, default=0
        The seed. ``None`` draws a new one.

    Returns
    -------
    Surrogate
        A model that sends no more queries.

    Raises
    ------
    CannotRank
        For fewer than 50 rows.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["age", "debt"])
    >>> surrogate = rx.distill(lambda rows: 3 * rows["debt"] + 1, X)
    >>> surrogate.features["status"].to_dict()
    {'age': 'not read', 'debt': 'read'}
    >>> surrogate(pd.DataFrame({"age": [0.5], "debt": [2.0]})).round(3).tolist()
    [7.0]
    """
    survey = Survey(
        model,
        X,
        output=output,
        scale="output",
        categorical=categorical,
        groups=groups,
        max_queries=max_queries,
        request_size=request_size,
        alpha=alpha,
        seed=check_seed(random_state),
    )
    return surrogate_of(Copier(survey))


def surrogate_of(copier: Copier) -> "Surrogate":
    model = copier.survey.model
    is_classifier = model.gives in ("probability", "label") and model.scale == "output"
    return (SurrogateClassifier if is_classifier else Surrogate)(copier)


class Surrogate(Result):
    """A model's copy, from ``distill``. It takes the model's tables, and does not hold the model.

    The copy of a classifier also has ``predict_proba`` and ``classes_``.

    Parameters
    ----------
    copier : object
        What ``distill`` has learnt. Call that, and not this.

    Attributes
    ----------
    features : pandas.DataFrame
        By feature: its ``status``, which is "read", "not read" or "cannot be told", and the
        ``p_value`` for it not being read; how many ``edits`` of it were sent, and the share of
        those that ``moved`` the answer.
    r2 : float
        Its R² on real rows that it did not see (the least, over classes).
    contradictions : tuple of str
        Where the model's answers disagreed with each other, and which of them were believed.
    kind : str
        Its form, such as "main effects and trees under a logit" (that of the worst class).
    output : str
        What it copies, in words.
    n_queries : int
        The rows that were sent to the model.

    Examples
    --------
    >>> import robustxai as rx
    >>> X = rx.datasets.load("german").X
    >>> surrogate = rx.distill(lambda rows: rows["sex"] == "male", X, max_queries=5000)
    >>> round(surrogate.r2, 2), surrogate.contradictions
    (1.0, ())
    """

    _stem = "surrogate"

    def __init__(self, copier: Copier) -> None:
        survey, copies = copier.survey, [copier.copy_of(output) for output in copier.outputs]
        self._schema, self._functions = survey.schema, [copy.function for copy in copies]
        self.features = copier.features
        self.r2 = min(copy.r2 for copy in copies)
        self.contradictions = tuple(_contradictions(copier))
        self.kind = min(copies, key=lambda copy: copy.r2).function.kind
        self.output = survey.model.describe() if len(copies) == 1 else "the score of each class"
        self.n_queries = survey.n_queries

    def __call__(self, X: Table) -> FloatArray:
        """Give the copied output.

        Parameters
        ----------
        X : pandas.DataFrame or numpy.ndarray
            The rows. A category that is new gets the effect of the rare ones.

        Returns
        -------
        numpy.ndarray
            One number for each row or, among more than two classes, one for each row and class.
        """
        rows = _encoded(self._schema, as_rows(X))
        scores = np.column_stack([function(rows) for function in self._functions])
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> np.ndarray:
        """Give the copied output or, for a classifier, each row's likeliest class.

        Parameters
        ----------
        X : pandas.DataFrame or numpy.ndarray
            The rows.
        """
        return self(X)

    def _contents(self) -> list[Any]:
        status = self.features["status"]
        names = {own: [*map(repr, status.index[status == own])] for own in (READ, NOT_READ, UNTOLD)}
        return [
            f"A surrogate of {self.output}, from {counted(self.n_queries, 'query', 'queries')}",
            f"{self.kind.capitalize()}, held-out R² {self.r2:z.2f}.",
            *(f"{own.capitalize()}: {listed(some, 12)}." for own, some in names.items() if some),
            *self.contradictions,
        ]


class SurrogateClassifier(Surrogate):
    """If one of many classes was picked, its ``classes_`` are False and True for being that one."""

    def __init__(self, copier: Copier) -> None:
        super().__init__(copier)
        model = copier.survey.model
        classes = model.classes or []
        if len(self._functions) == 1:
            others = [label for label in classes if label != model.output]
            classes = [*others, model.output] if len(others) == 1 else [False, True]
        self.classes_ = pd.Index(classes).to_numpy()

    def __call__(self, X: Table) -> FloatArray:
        scores = super().__call__(X).clip(0, 1)
        if scores.ndim == 1:
            return scores
        return (scores + 1e-12) / (scores + 1e-12).sum(axis=1, keepdims=True)

    def predict_proba(self, X: Table) -> FloatArray:
        scores = self(X)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def predict(self, X: Table) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _encoded(schema: Schema, X: Table) -> FloatArray:
    """A column of two numbers is a category here, but lime adds noise to it: take the nearer."""
    frame = schema.align(X)
    for feature in schema.features:
        if isinstance(feature, Categorical) and feature.levels.shape == (2, 1):
            column, levels = feature.levels.columns[0], feature.levels.iloc[:, 0]
            if (
                levels.dtype.kind in "biuf"
                and frame[column].dtype.kind == "f"
                and levels.count() > 1
            ):
                cells, (low, high) = frame[column], levels.astype(float)
                frame = frame.copy(deep=False)
                frame[column] = cells.mask(cells > (low + high) / 2, high).mask(
                    cells <= (low + high) / 2, low
                )
    return schema.admit(frame).encode(frame)


def _contradictions(copier: Copier) -> list[str]:
    survey, found = copier.survey, []
    if (effect := survey.size_effect) and effect.is_relative:
        found.append(
            "A row's answer depends on the other rows in its request. The surrogate follows large "
            "requests."
        )
    elif effect and survey.send.size is None:
        found.append(
            f"Requests of {counted(effect.size, 'row')} get other answers than smaller ones, which "
            "the surrogate follows. If production sends that size, give it as request_size."
        )
    elif effect:
        found.append(
            f"Requests of {counted(effect.size, 'row')} get other answers than large ones, and the "
            "surrogate follows them. If production sends another size, give it as request_size."
        )
    if copier.has_drifted:
        found.append(
            "The model changed its answers about the same rows while it was being asked. The "
            "surrogate follows its first answers alone."
        )
    if names := [repr(survey.schema.names[j]) for j in copier.scrutiny.remembered]:
        found.append(
            f"The effect of {listed(names)} on a row that is new to the model is not there when a "
            "row comes again with an edit, as with a memory. The surrogate follows first answers "
            "alone."
        )
    elif not (copier.believes_edits or copier.has_drifted):
        found.append(
            "The answers on real rows follow another rule than the answers to edits. The surrogate "
            "follows real rows alone, which cannot tell a feature from its proxies."
        )
    for copy in map(copier.copy_of, copier.outputs):
        if copy.reversal:
            found.append(
                f"On {show_share(copy.set_aside)} of the rows, "
                f"{survey.schema.names[copy.reversal.feature]!r} acts strongly the other way, and "
                "so cancels some of its effect on the rest. The surrogate follows the rest."
            )
    return found
