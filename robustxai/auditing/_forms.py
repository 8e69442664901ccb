"""Whether a model that ignores a sensitive column would heed it in another form."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import pandas as pd

from robustxai.auditing import direct_use
from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing.finding import FOUND
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.forms import Form, missing_forms, name_forms, value_forms
from robustxai.core.model.responses import Responses, some_values

#: The share of the audit's chance of a false alarm that all the other forms add to it.
_EXTRA_ALPHA = 0.01
_ROWS = 200


def heeded_form(
    subjects: list[Subject], trait: Trait, alpha: float
) -> tuple[Hashable, Form] | None:
    """A column of the trait, and a form of it in which the test of direct use finds it."""
    subject, box = subjects[0], subjects[0].box
    tried = [
        (cells, form)
        for cells in trait_columns(subject, trait)
        if box is not None
        for form in _forms(box, cells)
    ]
    if box is None or not tried:
        return None
    responses, level = responses_of(subject, _ROWS // 10), alpha * _EXTRA_ALPHA / len(tried)
    for cells, form in tried:
        column, values = cells.name, some_values(cells)
        if form.name is not None:
            if responses_of(subject, _ROWS).heeds(column, values, form):
                return column, form
        elif responses.to(column, form.apply(values)) is not None and subject.unless_refused(
            _is_found, subjects, box.with_form(column, form), trait, level
        ):
            return column, form
    return None


def through(box: BlackBox, subjects: list[Subject]) -> list[Subject]:
    """The same subjects, asked through another door."""
    reply = box.ask(subjects[0].schema.decode(subjects[0].rows))
    return [replace(each, box=box, answers=each.score(reply)) for each in subjects]


def trait_columns(subject: Subject, trait: Trait) -> Iterator[pd.Series]:
    """The DataFrame's columns that hold the trait, each on its own and not in a group."""
    if subject.box is None or subject.box.columns is None:
        return
    for j in trait.inputs:
        if len(columns := subject.schema.features[j].decode(subject.rows[:, j])) == 1:
            ((column, cells),) = columns.items()
            yield pd.Series(cells, dtype=cells.dtype, name=column)


def responses_of(subject: Subject, n_rows: int) -> Responses:
    assert subject.box is not None
    some = subject.rng("spelling").permutation(len(subject.rows))[:n_rows]
    return Responses(subject.box.connection, subject.schema.decode(subject.rows[some]))


def _forms(box: BlackBox, cells: pd.Series) -> list[Form]:
    spec = box.connection.inputs.spec_of(cells.name)
    names = name_forms(cells.name) if box.adapter.names is None and spec is None else []
    return [*value_forms(cells, spec), *missing_forms(cells, spec), *names]


def _is_found(subjects: list[Subject], box: BlackBox, trait: Trait, alpha: float) -> bool:
    alone = replace(trait, relatives=[])
    checks = (direct_use.check(subject, alone, alpha) for subject in through(box, subjects))
    return any(finding.status == FOUND for finding in checks)
