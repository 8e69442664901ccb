"""The check of someone else's attributions."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from robustxai.auditing.record import data_hash
from robustxai.checking._attributions import (
    METHODS,
    ByClass,
    Subject,
    attributions_in,
)
from robustxai.checking._comparison import mean_magnitudes
from robustxai.checking._judging import case_of, judge
from robustxai.checking._observing import of_log, of_model
from robustxai.checking._readings import Reading
from robustxai.checking.result import AttributionCheck
from robustxai.core.errors import InputError, check_between, suggest
from robustxai.core.model.adapters import adapter_for
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.connection import Connection
from robustxai.core.privacy.redaction import BY_POSITION, Redactor, scrubs_errors
from robustxai.core.progress import quiet, stages
from robustxai.core.seeds import check_seed, derive_seed
from robustxai.core.table import Groups, Schema, as_table
from robustxai.core.table.columns import column_of, per_row
from robustxai.core.table.identity import canonical
from robustxai.core.types import Table
from robustxai.core.versions import versions
from robustxai.explainers import Explanation
from robustxai.explainers.distillation import DEFAULT_QUERIES
from robustxai.report import check_wording


@scrubs_errors
def check_attributions(
    attributions: Any,
    X: Table,
    *,
    model: Any = None,
    sensitive: Any,
    prediction: Any = None,
    id: Any = None,
    method: Literal["shap", "lime", "other"] | None = None,
    alpha: float = 0.01,
    max_queries: int = DEFAULT_QUERIES,
    request_size: int | None = None,
    output: Hashable = None,
    categorical: Sequence[Hashable] = (),
    groups: Groups | None = None,
    random_state: int | None = 0,
    include_rows: bool = False,
    progress: bool = True,
) -> AttributionCheck:
    """Test attributions from any tool against what the model does on real rows.

    Parameters
    ----------
    attributions : DataFrame, str, Path, shap.Explanation, Explanation or array
        Shapley values or LIME's weights for some or all rows of ``X``. A table may be wide or long,
        have all features or the top few, and name columns or their one-hot dummies.
    X : pandas.DataFrame or numpy.ndarray
        The explained rows and, if you have them, others that the model's owner has not seen.
    model : object, optional
        Any model. Give either this or ``prediction``.
    sensitive : column name or list of them
        The features that may be understated. Each is a column, or one of ``groups``.
    prediction : array-like or column name, optional
        The logged scores or decisions, or their column.
    id : column name or pandas.Series, optional
        The column that names the rows in both tables. Without it they are matched by a frame's
        index, by the data of a ``shap.Explanation``, or by position.
    method : {"shap", "lime", "other"}, optional
        What they are said to be. Only "shap" must add up. By default, whichever they are more like.
    alpha : float, default 0.01
        The probability that an interval misses. It must be above 0 and under 0.5.
    max_queries : int, default 200,000
        The most rows to send for the distilled copy. Up to 5,000 explained rows are also sent.
    request_size : int, optional
        How many rows the model scores at once in production, as for ``distill``.
    output : hashable, optional
        The class, label or target that was explained. It is needed among more than two.
    categorical : sequence of column names, default ()
        Columns of numbers that stand for categories, as for ``Schema``.
    groups : dict, optional
        By name, lists of columns that are one feature, such as one-hot columns.
    random_state : int or None, default 0
        The seed. The draws also depend on the rows.
    include_rows : bool, default False
        Whether the results may name rows by an index that holds identifiers.
    progress : bool, default True
        Whether to show progress on standard error.

    Returns
    -------
    AttributionCheck
        Its ``status`` is "contradicted", "consistent" or "untestable".

    Raises
    ------
    InputError
        If a row or a name in the attributions is not in the table, before the model is asked.
    CannotRank
        If there is a model, and ``X`` has fewer than 50 rows.

    Examples
    --------
    Men get 0.2 more, and the attributions put that down to their height.

    >>> import numpy as np
    >>> import pandas as pd
    >>> import robustxai as rx
    >>> heights = np.arange(200) % 30 + [150, 165] * 100
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 100, "height": heights})
    >>> def model(rows):
    ...     return 0.4 + 0.2 * (rows["sex"] == "m")
    >>> told = pd.DataFrame({"sex": 0.0, "height": model(X) - 0.5})
    >>> result = rx.check_attributions(told, X, model=model, sensitive="sex", progress=False)
    >>> result.status, result.understatement["sex"].facts["credited"]
    ('contradicted', 'height')
    """
    X, seed = as_table(X), check_seed(random_state)
    check_between("alpha", alpha, 0, 0.5)
    if method not in (*METHODS, None):
        raise InputError(f"There is no method {method!r}. {suggest(method, METHODS)}")
    if (model is None) == (prediction is None):
        raise InputError("Give either a model, or the logged decisions as prediction.")
    log, log_column = (None, None) if prediction is None else per_row(prediction, X, "decision")
    ids, id_column = _ids(id, X)
    inputs = _inputs(model, X, [c for c in (log_column, id_column) if c is not None])
    frame = pd.DataFrame(inputs)
    categorical = [categorical] if isinstance(categorical, str) else [*categorical]
    unused = [column for column in pd.DataFrame(X) if column not in frame.columns]
    coded = [column for column in categorical if column not in unused]
    schema = Schema(inputs, categorical=coded, groups=groups)
    features = _features(sensitive, schema, X, unused)
    given = attributions_in(attributions, Subject(frame, schema, ids, pd.DataFrame(X)[unused]))
    if isinstance(attributions, Explanation) and output is None and log is None:
        output = None if isinstance(model, BlackBox) else attributions.classes[0]

    # The default seed is public, so the draws also depend on the rows, which are not.
    encoded = schema.encode(inputs)
    seed = derive_seed(seed, canonical(encoded).tobytes())
    among, redactor = [j for j in features.values() if j is not None], Redactor(X, include_rows)
    with quiet(not progress), stages("Checking", 3) as begin:
        begin("learning what the model does")
        if log is None:
            options = {"max_queries": max_queries, "request_size": request_size, "groups": groups}
            seen = of_model(model, inputs, among, alpha, seed, output, categorical=coded, **options)
        else:
            seen = of_log(log, inputs, schema, among, alpha, seed, output)
        begin("adding up the attributions")
        given = given.of(seen.classes, seen.output) if isinstance(given, ByClass) else given
        given = replace(given, method=method or given.method)
        case = case_of(given, seen, encoded, redactor.row_names, among, alpha, seed)
        begin("comparing them with the evidence")
        judged = judge(case, seen, features)

    unexplained = np.setdiff1d(np.arange(len(X)), given.places)
    unnamed = sorted({*range(len(schema))} - {term.feature for term in given.terms})
    notes = check_wording.notes(
        is_log=log is not None,
        n_rows=len(X),
        unexplained=redactor.row_names[unexplained],
        unnamed=[schema.names[j] for j in unnamed],
    )
    record = {
        "date": date.today().isoformat(),
        "source": "model" if log is None else "log",
        "output": seen.words,
        "read_as": judged.reading and judged.reading.kind,
        "scale": judged.reading and judged.reading.evidence.scale,
        "table_rows": len(X),
        "explained_rows": len(given.places),
        "compared_rows": len(case.compared),
        "queries": seen.n_queries(),
        "alpha": alpha,
        "seed": random_state,
        "include_rows": bool(include_rows),
        "data_sha256": data_hash(frame),
        "versions": versions(),
    }
    return AttributionCheck._worded(
        additivity=judged.additivity,
        agreement=judged.agreement,
        understatement=judged.understatement,
        features=_sizes(judged.reading, schema, alpha),
        unexplained=pd.DataFrame(X).index[unexplained],
        notes=(*seen.contradictions, *notes, *([BY_POSITION] if redactor.by_position else [])),
        record=record,
    )


def _ids(id: Any, X: Table) -> tuple[pd.Series | None, Hashable]:
    """Each row's id, and the column that holds them, unless the index does."""
    if id is None:
        return None, None
    if isinstance(X, pd.DataFrame) and isinstance(id, str) and id in X.index.names and id not in X:
        return X.index.get_level_values(id).to_series(), None
    return per_row(id, X, "id")


def _inputs(model: Any, X: Table, others: list[Hashable]) -> Table:
    """The columns that the model takes. It is sent nothing yet."""
    if isinstance(model, BlackBox):
        return model.inputs(X)
    adapter = None if model is None else adapter_for(model)
    if others and not (adapter and adapter.names):
        X = as_table(pd.DataFrame(X).drop(columns=others))
    return X if adapter is None else Connection(adapter, X).inputs.taken_from(X)


def _features(
    sensitive: Any, schema: Schema, X: Table, unused: list[Hashable]
) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for wanted in sensitive if isinstance(sensitive, list) else [sensitive]:
        if isinstance(wanted, pd.Series):  # as an audit takes values that the model is not given
            wanted = wanted.name
            if wanted not in pd.DataFrame(X).columns:
                found[str(wanted)] = None
                continue
        if isinstance(wanted, str) and wanted in schema.names:
            j = schema.names.index(wanted)
        elif (column := column_of(wanted, X)) in unused:
            found[str(column)] = None
            continue
        else:
            j = schema.feature_of(column)
        found[schema.names[j]] = j
    if not found:
        raise InputError("Name at least one sensitive column.")
    return found


def _sizes(reading: Reading | None, schema: Schema, alpha: float) -> pd.DataFrame:
    columns = [f"{side}{end}" for side in ("given", "evidence") for end in ("", "_low", "_high")]
    if reading is None:
        return pd.DataFrame(columns=columns, index=pd.Index([], name="feature"), dtype=float)
    sizes = [mean_magnitudes(values, alpha) for values in (reading.given, reading.expected)]
    table = pd.DataFrame(np.hstack(sizes), pd.Index(schema.names, name="feature"), columns)
    return table.iloc[np.argsort(-table[["given", "evidence"]].max(axis=1), kind="stable")]
