"""The audit: three checks for each sensitive column and output."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._cases import data_hash, subjects_of, traits_of
from robustxai.auditing._checks import check_all
from robustxai.auditing._explanations import side_by_side
from robustxai.auditing._sample import column_of, draw, is_name, sensitive_values
from robustxai.auditing.finding import Finding
from robustxai.auditing.findings import Findings
from robustxai.core.errors import InputError, check_between, check_count
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.redaction import BY_POSITION, Redactor, scrubs_errors
from robustxai.core.schema import Groups, Schema
from robustxai.core.seeds import check_seed, derive_rng, derive_seed
from robustxai.core.tables import as_table, require_columns, take
from robustxai.core.types import Table
from robustxai.core.versions import versions

_MAX_BACKGROUND, _EXPLAINED_CELLS = 10_000, 500_000


@scrubs_errors
def audit(
    model: Any,
    X: Table,
    *,
    sensitive: Any,
    prediction: Any = None,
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
    """Whether ``model`` uses a sensitive column, treats its groups differently, or hides that.

    ``X`` holds real rows, of which at most ``rows`` are used. ``sensitive`` is a column, a Series
    or DataFrame that the model must not be given, or a list of those. To audit recorded decisions,
    pass ``None`` as the model, and their column or the decisions themselves as ``prediction``.

    ``alpha`` is each finding's chance of a false alarm, over all the columns and classes.
    ``background`` is the table that explainers of this model are given, if that is not ``X``.
    ``explained`` rows are explained for the report; 0 also skips the search for proxies.
    ``output`` is as for ``BlackBox``, and ``categorical`` and ``groups`` as for ``Schema``.

    The findings hold no whole row and no value of an identifier-like column: a witness gives the
    row's number, the changed cell and the outputs. ``include_rows`` adds the other cells.
    """
    X, seed = as_table(X), check_seed(random_state)
    check_between("alpha", alpha, 0, 0.5)
    check_count("explained", explained, minimum=0)
    if (model is None) == (prediction is None):
        raise InputError("Give either a model, or None and the logged decisions as prediction.")
    box = None if model is None else BlackBox.of(model, X, output, all_targets=True)
    log, inputs = (None, box.inputs(X)) if box else _logged(X, prediction)
    values = sensitive_values(sensitive, X, inputs, groups)
    chosen = draw(values, check_count("rows", rows), derive_rng(seed, "rows"))
    categorical = [categorical] if isinstance(categorical, str) else list(categorical)
    require_columns(categorical, pd.DataFrame(X).columns, "X")
    coded = [column for column in categorical if column in pd.DataFrame(inputs).columns]
    schema, others = Schema(take(inputs, chosen), categorical=coded, groups=groups), None
    redactor, other_names = Redactor(X, include_rows), pd.Index([])
    if background is not None:
        background = as_table(background)
        kept = derive_rng(seed, "background").permutation(len(background))[:_MAX_BACKGROUND]
        other_names = Redactor(background, include_rows).row_names[np.sort(kept)]
        background = take(background, np.sort(kept))
        schema = schema.admit(background)
        others = schema.encode(background)
    # The default seed is public, so the draws also depend on the rows, which are not.
    encoded = schema.encode(take(inputs, chosen))
    secret = derive_seed(seed, (np.nan_to_num(encoded, nan=np.inf) + 0.0).tobytes())
    subjects = subjects_of(
        box, log, output, inputs, chosen, schema, encoded, others, other_names, secret, redactor
    )
    traits = traits_of(values, chosen, subjects[0], categorical)

    level = alpha / len(subjects) / len(traits)
    checked, forms = check_all(subjects, traits, level, thorough=bool(explained))
    direct = Finding.gravest([part for each in checked for part in each.direct_use])
    hidden = Finding.gravest([part for each in checked for part in each.concealment])
    proxy = Finding.gravest([part for each in checked for part in each.proxy_use])
    notes = [
        f"The model ignores {column!r} as the table has it, so it was sent {form.words}."
        for column, form in forms.items()
    ]
    if redactor.by_position:
        notes.append(BY_POSITION)
    # A row's queries grow with the width, and so does each query.
    explained = min(explained, max(2, _EXPLAINED_CELLS // len(schema) ** 2))
    explanations = pd.DataFrame()
    if explained:
        lead = next((each for each in checked if each.subject.words == direct.output), checked[0])
        explanations = side_by_side(lead.subject, lead.stand_in, explained, coded, groups)
    used = pd.DataFrame(take(inputs, chosen)).reset_index(drop=True)
    used = used.set_axis([*map(str, used.columns)], axis=1)
    for trait in (trait for trait in traits if trait.name not in schema.names):
        used[trait.name] = np.array(trait.cells, dtype=object)[trait.levels]
    if log is not None:
        used[""] = np.asarray(log)[chosen]
    record = {
        "sensitive": [trait.name for trait in traits],
        "source": "log" if box is None else "model",
        "behaviour": box and subjects[0].behaviour,
        "inputs": schema.names,
        "rows": len(chosen),
        "table_rows": len(X),
        "explained": min(explained, len(chosen)),
        "queries": box.n_queries if box else 0,
        "alpha": alpha,
        "seed": seed,
        "include_rows": bool(include_rows),
        "data_sha256": data_hash(used.infer_objects()),
        "versions": versions(),
    }
    return Findings(
        direct_use=direct,
        proxy_use=proxy,
        concealment=hidden,
        explanations=explanations,
        notes=tuple(notes),
        record=record,
    )


def _logged(X: Table, prediction: Any) -> tuple[Any, Table]:
    """The logged decisions, and the columns that count as inputs."""
    if np.ndim(prediction) and not is_name(prediction, X):
        return prediction, X
    if not isinstance(X, pd.DataFrame):
        raise InputError("With an array of rows, pass the decisions themselves as prediction.")
    column = column_of(prediction, X)
    return X[column], as_table(X.drop(columns=[column]))
