"""The audit: four checks for each sensitive column and output."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from robustxai.auditing._checks import Checked, Plan, check_all
from robustxai.auditing._explanations import side_by_side
from robustxai.auditing._output import AuditedOutput, AuditedRows
from robustxai.auditing._outputs import outputs_of_log, outputs_of_model, with_decisions
from robustxai.auditing._requests import Requests, open_with_requests
from robustxai.auditing._sample import draw, features_of, sensitive_values
from robustxai.auditing._sensitive import SensitiveFeature
from robustxai.auditing.finding import Finding
from robustxai.auditing.findings import Findings
from robustxai.auditing.record import data_hash
from robustxai.core.errors import InputError, check_between, check_count
from robustxai.core.model.adapters import adapter_for
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.connection import Connection
from robustxai.core.model.decisions import complete_log
from robustxai.core.privacy.redaction import BY_POSITION, Redactor, scrubs_errors
from robustxai.core.seeds import check_seed, derive_rng, derive_seed
from robustxai.core.table import Groups, Schema, as_table, require_columns, setup_rows, take
from robustxai.core.table.columns import per_row
from robustxai.core.table.identity import canonical
from robustxai.core.types import IntArray, Table
from robustxai.core.versions import versions
from robustxai.report.audit_wording import TITLES, verdict_of

_MAX_BACKGROUND, _EXPLAINED_CELLS = 10_000, 500_000


@scrubs_errors
def audit(
    model: Any,
    X: Table,
    *,
    sensitive: Any,
    prediction: Any = None,
    threshold: float | None = None,
    favourable: Literal["high", "low"] | None = None,
    y: Any = None,
    alpha: float = 0.01,
    background: Table | None = None,
    rows: int = 20_000,
    explained: int = 20,
    output: Hashable = None,
    categorical: Sequence[Hashable] = (),
    groups: Groups | None = None,
    random_state: int | None = 0,
    include_rows: bool = False,
) -> Findings:
    """Test a model for direct use, disparity and concealment, and against its own log.

    Parameters
    ----------
    model : object or None
        Any model, or ``None`` to audit only the logged decisions.
    X : pandas.DataFrame or numpy.ndarray
        Real rows that the model's owner has not seen, or those of the log.
    sensitive : column name, pandas.Series, pandas.DataFrame or list
        A column or one of ``groups``, values that the model must not be given, or a list of those.
    prediction : array-like or column name, optional
        The logged decisions or scores, or their column. With a model, they are replayed.
    threshold : float, optional
        The least output that gives a positive decision. By default, the model's own.
    favourable : {"high", "low"}, optional
        Whether a "high" output is the one that people want, or a "low" one, as with a risk.
        A class with a name such as "approved" or "denied" says so itself. Otherwise the impact
        ratios are given both ways.
    y : array-like or column name, optional
        The true outcomes, or their column, for error rates. Missing ones are left out.
    alpha : float, default 0.01
        Each finding's probability of a false alarm, over all the columns and classes. It must be
        above 0 and under 0.5.
    background : pandas.DataFrame or numpy.ndarray, optional
        The table that explainers of this model are given, if that is not ``X``. At most 10,000 of
        its rows are used.
    rows : int, default 20_000
        The most rows to use. They are drawn at random, but so as to include rare sensitive values.
    explained : int, default 20
        How many rows to explain for the report, in large requests and with fewer samples than each
        explainer's default. A wide table gets fewer. 0 also skips the carriers of a disparity.
    output : hashable, optional
        The class, label or target to audit. By default the second of two classes, or else each of
        up to ten.
    categorical : sequence of column names, default ()
        Columns of numbers that stand for categories, as for ``Schema``.
    groups : dict, optional
        By name, lists of columns that are one feature, such as one-hot columns.
    random_state : int or None, default 0
        The seed. The draws also depend on the rows.
    include_rows : bool, default False
        Whether witnesses hold whole rows and identifiers, and not only their changed cells.

    Returns
    -------
    Findings
        The four findings, a verdict in words, and the record of the audit.

    Raises
    ------
    InputError
        If an argument cannot be used, or there is neither a model nor a log.
    ModelError
        If the model fails on the real rows, or leaves one without an answer.

    Examples
    --------
    Men get two points more, which decides for the two in ten people who have 3 or 4 of their own.

    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"points": [*range(10)] * 20, "sex": ["f"] * 100 + ["m"] * 100})
    >>> def model(rows):
    ...     return (rows["points"] + 2 * (rows["sex"] == "m") >= 5).astype(float)
    >>> findings = rx.audit(model, X, sensitive="sex", explained=0)
    >>> findings.direct_use.status, findings.direct_use.decisions_flipped.value
    ('found', 0.2)
    """
    X, seed = as_table(X), check_seed(random_state)
    check_between("alpha", alpha, 0, 0.5)
    check_count("explained", explained, minimum=0)
    if threshold is not None:
        threshold = check_between("threshold", threshold, -np.inf)
    if favourable not in ("high", "low", None):
        raise InputError(f'favourable must be "high" or "low", not {favourable!r}.')
    if model is None and prediction is None:
        raise InputError("Give either a model, or None and the logged decisions as prediction.")
    log, log_column = (None, None) if prediction is None else per_row(prediction, X, "decision")
    y, y_column = (None, None) if y is None else per_row(y, X, "outcome")
    table = X
    if named := [column for column in (log_column, y_column) if column is not None]:
        table = as_table(pd.DataFrame(X).drop(columns=named))
    connection = None if model is None else _connection(model, table, output)
    inputs = table if connection is None else connection.inputs.taken_from(table)
    values = sensitive_values(sensitive, X, inputs, groups)
    chosen = draw(values, check_count("rows", rows), derive_rng(seed, "rows"))
    categorical = [categorical] if isinstance(categorical, str) else list(categorical)
    require_columns(categorical, pd.DataFrame(X).columns, "X")
    coded = [column for column in categorical if column in pd.DataFrame(inputs).columns]
    schema = Schema(take(inputs, chosen), categorical=coded, groups=groups)
    audited = _audited_rows(inputs, chosen, schema, background, seed, Redactor(X, include_rows))
    features = features_of(values, chosen, audited, categorical)

    requests, replayed = None, None
    if connection is None:
        outputs = outputs_of_log(audited, log, output, inputs, chosen)
    else:
        replayed = None if log is None else _checked_log(log, inputs).iloc[chosen]
        model, requests = _first_contact(model, connection, inputs, audited, features, output)
        outputs = outputs_of_model(audited, model, output)
        if replayed is not None and len(outputs) > 1 and model.has_several_targets:
            raise InputError("Pick the label or target that was logged, with output= (--output).")
    outcomes = None if y is None else y.iloc[chosen]
    outputs = [with_decisions(each, threshold, favourable, outcomes) for each in outputs]
    plan = Plan(
        features=features,
        alpha=alpha,
        thorough=bool(explained),
        log=replayed,
        threshold_is_given=threshold is not None,
    )
    checked, forms = check_all(outputs, requests, plan)

    findings = {question: _finding(question, checked) for question in TITLES}
    # A row's queries grow with the width, and so does each query.
    explained = min(explained, max(2, _EXPLAINED_CELLS // len(schema) ** 2), len(chosen))
    explanations = pd.DataFrame()
    if explained:
        lead = max(checked, key=lambda each: each.uses_directly)
        explanations = side_by_side(lead.audited, lead.surrogate, explained, coded, groups)
    notes = [
        f"The model ignores {column!r} as the table has it, so it was sent {form.words}."
        for column, form in forms.items()
    ]
    if audited.redactor.by_position:
        notes.append(BY_POSITION)
    record = {
        "date": date.today().isoformat(),
        **_about_the_model(checked[0].audited, has_log=log is not None),
        "favourable": favourable,
        "sensitive": [feature.name for feature in features],
        "inputs": schema.names,
        "rows": len(chosen),
        "table_rows": len(X),
        "first_contact_rows": 0 if requests is None else requests.n_reserved,
        "explained": explained,
        "alpha": alpha,
        "seed": seed,
        "include_rows": bool(include_rows),
        "data_sha256": data_hash(_used(inputs, chosen, features, schema, log, y)),
        "versions": versions(),
    }
    return Findings(
        **findings,
        verdict=verdict_of(findings),
        explanations=explanations,
        notes=tuple(notes),
        record=record,
    )


def _connection(model: Any, X: Table, output: Hashable) -> Connection:
    """The way to the model, over which nothing is sent yet unless it is a BlackBox already."""
    if isinstance(model, BlackBox):
        return BlackBox.of(model, X, output).connection
    return Connection(adapter_for(model), X)


def _first_contact(
    model: Any,
    connection: Connection,
    X: Table,
    audited: AuditedRows,
    features: list[SensitiveFeature],
    output: Hashable,
) -> tuple[BlackBox, Requests | None]:
    """Send the opening requests, before the BlackBox's own set-up asks about the whole table."""
    met = take(X, setup_rows(len(X)))
    connection.send(met)  # the first reply must show the shape, which that of one row does not
    encoded = audited.schema.admit(met).encode(met)
    requests = open_with_requests(audited, features, encoded, connection.send)
    if not isinstance(model, BlackBox):
        model = BlackBox.for_every_target(connection, X, output)
    return model, requests and replace(requests, reply=model.checked(requests.reply))


def _audited_rows(
    X: Table, chosen: IntArray, schema: Schema, background: Any, seed: int, redactor: Redactor
) -> AuditedRows:
    others, other_names = None, pd.Index([])
    if background is not None:
        background = as_table(background)
        order = derive_rng(seed, "background").permutation(len(background))
        kept = np.sort(order[:_MAX_BACKGROUND])
        other_names = Redactor(background, redactor.include_rows).row_names[kept]
        schema = schema.admit(take(background, kept))
        others = schema.encode(take(background, kept))
    rows = schema.encode(take(X, chosen))
    return AuditedRows(
        schema=schema,
        rows=rows,
        given_background=others,
        index=redactor.row_names[chosen],
        background_index=other_names,
        # The default seed is public, so the draws also depend on the rows, which are not.
        seed=derive_seed(seed, canonical(rows).tobytes()),
        redactor=redactor,
    )


def _checked_log(log: pd.Series, inputs: Table) -> pd.Series:
    is_input = isinstance(inputs, pd.DataFrame) and log.name in inputs.columns
    if is_input and inputs[log.name].equals(log):
        raise InputError(
            f"The decisions are still in X. Name their column, {log.name!r}, or drop it."
        )
    return complete_log(log)


def _finding(question: str, checked: list[Checked]) -> Finding:
    parts = [
        Finding.worded(question, decision, column, each.audited.words)
        for each in checked
        for column, decision in each.decisions[question]
    ]
    return Finding.gravest(parts)


def _about_the_model(audited: AuditedOutput, *, has_log: bool) -> dict[str, Any]:
    caller = None if audited.model is None else audited.model.connection.caller
    return {
        "source": "log" if caller is None else "model and log" if has_log else "model",
        "behaviour": caller and audited.behaviour,
        "queries": caller.n_queries if caller else 0,
        "calls": caller.n_calls if caller else 0,
        "threshold": None if audited.threshold is None else float(f"{audited.threshold:.12f}"),
    }


def _used(
    inputs: Table,
    chosen: IntArray,
    features: list[SensitiveFeature],
    schema: Schema,
    log: pd.Series | None,
    y: pd.Series | None,
) -> pd.DataFrame:
    """All the values that the findings rest on."""
    used = pd.DataFrame(take(inputs, chosen)).reset_index(drop=True)
    used = used.set_axis([*map(str, used.columns)], axis=1)
    for feature in (feature for feature in features if feature.name not in schema.names):
        used[feature.name] = np.array(feature.cells, dtype=object)[feature.levels]
    for name, values in (("", log), ("\0", y)):
        if values is not None:
            used[name] = values.to_numpy()[chosen]
    return used.infer_objects()
