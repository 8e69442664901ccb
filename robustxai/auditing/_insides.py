"""Reasons to think that a model only looks blind, because it misreads this table."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.core.blackbox import BlackBox
from robustxai.core.categories import known_categories, split_inputs
from robustxai.core.errors import ModelError
from robustxai.core.redaction import HIDDEN
from robustxai.core.types import Table

_ROWS = 200


@dataclass(frozen=True)
class Insides:
    """What a model says of itself: the categories that it knows, and the inputs it splits on."""

    known: dict[Any, list[Any]]
    split: list[str]

    @classmethod
    def of(cls, model: Any, box: BlackBox | None, X: Table) -> "Insides":
        if box is None or box.columns is None or not isinstance(X, pd.DataFrame):
            return cls({}, [f"x{j}" for j in split_inputs(model)])
        return cls(known_categories(model, X), [str(box.columns[j]) for j in split_inputs(model)])

    def doubt(self, subject: Subject, trait: Trait) -> str:
        """Why a change of the trait that moved nothing does not clear the model, or ""."""
        reason = _misspelt(subject, trait, self.known.get(trait.name))
        # With several classes, the splits may belong to another.
        single = subject.box is not None and len(subject.box.classes or ()) <= 2
        if not reason and single and (split := [n for n in trait.input_names if n in self.split]):
            return (
                f"The model's trees split on {split[0]!r}, yet no output changed. These rows may "
                "not reach those splits, or the model may get its rows in another form, such as a "
                "sparse matrix."
            )
        return reason


def _misspelt(subject: Subject, trait: Trait, known: list[Any] | None) -> str:
    """A model ignores words that it takes for strangers. It was fitted on ``known``."""
    cells = [cell for cell in trait.cells if not pd.isna(cell)]
    if known is None:
        words = _heeded_case(subject, trait, cells)
        if not words:
            return ""
        return (
            f"The model ignores {trait.name!r} as the table writes it, but not when it is written "
            f"like {_quoted(trait, words)}. Give the table as the model gets it."
        )
    strangers = [cell for cell in cells if cell not in known]
    if len(cells) - len(strangers) >= 2:
        return ""
    return (
        f"The model does not know {trait.name!r} by values such as {_quoted(trait, strangers[0])}."
    )


def _quoted(trait: Trait, cell: Any) -> str:
    return repr(cell) if trait.row_names is None else HIDDEN


def _heeded_case(subject: Subject, trait: Trait, cells: list[Any]) -> str:
    """One of the values, in a letter case in which the model tells them apart."""
    box = subject.box
    if box is None or subject.behaviour != STEADY or trait.name not in trait.input_names:
        return ""
    rng = subject.rng("spelling")
    some = rng.permutation(len(subject.rows))[:_ROWS]
    rows = subject.rows[some]
    changed = trait.given(rows, subject.rows[trait.donors(some, rng)[0]])
    table: Any = subject.schema.decode(np.vstack([rows, changed]))
    if trait.name not in getattr(table, "columns", ()) or {*map(type, cells)} != {str}:
        return ""
    for recase in (str.lower, str.title, str.upper):
        if [*map(recase, cells)] == cells:
            continue
        respelt = table.assign(**{trait.name: table[trait.name].map(recase, "ignore")})
        with suppress(ModelError):  # a model that rejects strangers has accepted the table's words
            first, again = (box.score(box.ask(respelt), subject.output) for _ in range(2))
            before, after = np.split(np.where(first == again, first, np.nan), 2)
            if np.nansum(np.abs(subject.difference(before, after))):
                return recase(cells[0])
    return ""
