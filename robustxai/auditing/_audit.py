"""The audit: three checks for each sensitive column and output."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing import concealment, direct_use, proxy_use
from robustxai.auditing._cases import data_hash, subjects_of, traits_of
from robustxai.auditing._explanations import side_by_side
from robustxai.auditing._insides import Insides
from robustxai.auditing._sample import column_of, draw, sensitive_values
from robustxai.auditing._stand_in import StandIn
from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Finding
from robustxai.auditing.findings import Findings
from robustxai.core.blackbox import BlackBox
from robustxai.core.errors import InputError, check_between, check_count
from robustxai.core.redaction import BY_POSITION, Redactor, scrubs_errors
from robustxai.core.schema import Groups, Schema
from robustxai.core.seeds import check_seed, derive_rng, derive_seed
from robustxai.core.tables import as_table, require_columns, take
from robustxai.core.text import counted
from robustxai.core.types import Table
from robustxai.core.versions import versions

_MIN_ROWS = 30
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
    that the model must not be given, or a list of those. To audit recorded decisions, pass ``None``
    as the model, and their column or the decisions themselves as ``prediction``.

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
    box, log, inputs = _source(model, X, prediction, output)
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
    insides = Insides.of(model, box, inputs)

    level = alpha / len(subjects) / len(traits)
    found = [_check(subject, traits, level, insides, bool(explained)) for subject in subjects]
    direct, hidden, proxy = (
        Finding.gravest([part for parts, _ in found for part in parts[k]]) for k in range(3)
    )
    # A row's queries grow with the width, and so does each query.
    explained = min(explained, max(2, _EXPLAINED_CELLS // len(schema) ** 2))
    explanations = pd.DataFrame()
    if explained:
        lead = [subject.words for subject in subjects].index(direct.output)
        explanations = side_by_side(subjects[lead], found[lead][1], explained, coded, groups)
    used = pd.DataFrame(take(inputs, chosen)).reset_index(drop=True).rename(columns=str)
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
        notes=(BY_POSITION,) if redactor.by_position else (),
        record=record,
    )


def _source(
    model: Any, X: Table, prediction: Any, output: Hashable
) -> tuple[BlackBox | None, Any, Table]:
    """The door to the model or else the log, and the columns that count as inputs."""
    if model is not None:
        box = BlackBox.of(model, X, output)
        return box, None, box.inputs(X)
    if np.ndim(prediction):
        return None, prediction, X
    if not isinstance(X, pd.DataFrame):
        raise InputError("With an array of rows, pass the decisions themselves as prediction.")
    column = column_of(prediction, X)
    return None, X[column], as_table(X.drop(columns=column))


def _check(
    subject: Subject, traits: list[Trait], alpha: float, insides: Insides, thorough: bool
) -> tuple[list[list[Finding]], StandIn]:
    """Direct use, concealment and proxy use of each trait, and a surrogate of the subject."""

    def guarded(trait: Trait, check: Any, *arguments: Any) -> Finding:
        """The check's finding, unless these rows could not have shown anything."""
        name, reason = repr(trait.name), ""
        if not trait.varies:
            reason = f"{name} has fewer than two values in these rows."
        elif (finding := check(subject, trait, *arguments)).status != NOT_FOUND:
            return finding
        elif len(subject.rows) < _MIN_ROWS:
            reason = f"The audit has {counted(len(subject.rows), 'row')}, too few to clear a model."
        elif not np.ptp(subject.answers):
            reason = "Every row got the same output. Check that the model can read this table."
        elif check is direct_use.check and trait.inputs and trait.unseen and not trait.binned:
            reason = (
                f"The rows that were drawn lack {counted(trait.unseen, 'value')} of {name}, so the "
                "model was not asked about all. Use more rows."
            )
        elif check is direct_use.check:
            reason = insides.doubt(subject, trait)
        if not reason:
            return finding
        return Finding(status=UNTESTABLE, summary=reason, column=trait.name, output=subject.words)

    direct = [guarded(trait, direct_use.check, alpha) for trait in traits]
    pairs = list(zip(traits, direct, strict=True))
    hidden = [guarded(trait, concealment.check, d.status, alpha / 2) for trait, d in pairs]
    if subject.box and len(subject.rows) >= _MIN_ROWS:
        strongest = concealment.check_strongest(subject, traits, alpha / 2)
        hidden += [] if strongest is None else [strongest]
    stand_in = StandIn(subject, [j for t, d in pairs if d.status == NOT_FOUND for j in t.inputs])
    concealed = any(finding.status == FOUND for finding in hidden)
    helper = stand_in if thorough else None
    proxy = [guarded(trait, proxy_use.check, alpha, helper, concealed) for trait in traits]
    if subject.box is None and thorough:
        direct = [_with_lead(finding, trait, stand_in, alpha) for trait, finding in pairs]
    return [direct, hidden, proxy], stand_in


def _with_lead(finding: Finding, trait: Trait, stand_in: StandIn, alpha: float) -> Finding:
    """What a log does say about direct use."""
    if trait.name not in trait.input_names or not trait.varies:
        return finding
    loss = stand_in.loss_without(trait.inputs[trait.input_names.index(trait.name)], alpha)
    if loss is None:
        return finding
    lead = (
        f" There is a lead, though: the other columns cannot stand in for {trait.name!r}, which "
        f"explains a further {loss:.0%} of the variance of the decisions. Ask for the model."
    )
    return replace(finding, summary=finding.summary + lead)
