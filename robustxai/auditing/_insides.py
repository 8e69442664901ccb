"""Reasons to think that a model only looks blind, because it misreads this table."""

from collections.abc import Hashable

import pandas as pd

from robustxai.auditing._forms import responses_of, trait_columns
from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.responses import some_values
from robustxai.core.redaction import HIDDEN

_ROWS = 200
#: A model that knows more values than this of a column may well meet none of them again.
_FEW_CATEGORIES = 20


def doubt(subject: Subject, trait: Trait) -> str:
    """Why a change of the trait that moved nothing does not clear the model, or ""."""
    if (box := subject.box) is None or not trait.inputs:
        return ""
    for cells in trait_columns(subject, trait):
        if reason := _other_words(subject, box, cells):
            return reason
    return _unknown_column(subject, box) or _split(box, trait)


def _other_words(subject: Subject, box: BlackBox, cells: pd.Series) -> str:
    """A model ignores the words that it does not know."""

    def quoted(cell: Hashable) -> str:
        return HIDDEN if subject.redactor.hides_column(cells.name) else repr(cell)

    name, spec = cells.name, box.connection.inputs.spec_of(cells.name)
    if spec is None or spec.leaves_form_open:
        if (word := responses_of(subject, _ROWS).heeded_word(cells, spec)) is None:
            return ""
        return (
            f"The model ignores {name!r} as the table writes it, but not when it is written like "
            f"{quoted(word)}. Give the table as the model gets it."
        )
    if spec.categories is None:
        return ""
    sent = _sent_values(box, cells)
    strangers = [cell for cell in sent if not spec.knows(cell)]
    if strangers and len(sent) - len(strangers) < 2:
        return f"The model does not know {name!r} by values such as {quoted(strangers[0])}."
    met = {spec.category_for([cell]) for cell in sent}
    if absent := [category for category in spec.categories if category not in met]:
        responses = responses_of(subject, _ROWS)
        values = some_values(pd.Series([min(met - {None}, key=str), *absent]))
        if responses.n_groups(responses.to(name, values)) > 1:
            return (
                f"The model responds to a value of {name!r} that these rows lack, among those like "
                f"{quoted(absent[0])}. Give rows that have it, spelt as the model knows it."
            )
    return ""


def _unknown_column(subject: Subject, box: BlackBox) -> str:
    """A rule on the trait may apply only within a category of another column."""
    if box.columns is None:
        return ""
    specs = box.connection.inputs.specs
    listed = [j for j, spec in specs.items() if 0 < len(spec.categories or ()) <= _FEW_CATEGORIES]
    table = pd.DataFrame(subject.schema.decode(subject.rows) if listed else None)
    for j in listed:
        sent = _sent_values(box, table[column := box.columns[j]])
        if sent and not any(map(specs[j].knows, sent)):
            return (
                f"The model knows none of the values of {column!r}, so it does not answer these "
                "rows as it would real ones. Give the table as the model gets it."
            )
    return ""


def _split(box: BlackBox, trait: Trait) -> str:
    if len(box.classes or ()) > 2 or box.has_several_targets:
        return ""  # the splits may belong to another class
    places = box.adapter.split_inputs()
    names = [f"x{j}" if box.columns is None else str(box.columns[j]) for j in places]
    if split := [name for name in trait.input_names if name in names]:
        return (
            f"The model's trees split on {split[0]!r}, yet no output changed. These rows may not "
            "reach those splits, or the model may get its rows in another form, such as a sparse "
            "matrix."
        )
    return ""


def _sent_values(box: BlackBox, cells: pd.Series) -> list[Hashable]:
    form = box.connection.inputs.form_of(cells.name)
    distinct = cells.dropna().drop_duplicates()
    return (distinct if form is None else form.apply(distinct)).unique().tolist()
