"""A model that takes the table's words for strangers ignores them, and would pass for blind."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.core.errors import ModelError

_ROWS = 200


def misspelt(subject: Subject, trait: Trait, known: list[Any] | None) -> str:
    """Why the trait's values mean nothing to the model, or "". It was fitted on ``known``."""
    cells = [cell for cell in trait.cells if not pd.isna(cell)]
    if known is None:
        words = _heeded_case(subject, trait, cells)
        if not words:
            return ""
        return (
            f"The model ignores {trait.name!r} as the table writes it, but not when it is written "
            f"like {words!r}. Give the table as the model gets it."
        )
    strangers = [cell for cell in cells if cell not in known]
    if len(cells) - len(strangers) >= 2:
        return ""
    return f"The model does not know {trait.name!r} by values such as {strangers[0]!r}."


def _heeded_case(subject: Subject, trait: Trait, cells: list[Any]) -> str:
    """One of the values, in a letter case in which the model tells them apart."""
    box = subject.box
    if box is None or subject.behaviour != STEADY or trait.name not in trait.input_names:
        return ""
    rng = subject.rng("spelling")
    some = rng.permutation(len(subject.rows))[:_ROWS]
    rows = subject.rows[some]
    changed = trait.given(rows, subject.rows[trait.donors(some, rng)[0]])
    table = subject.schema.decode(np.vstack([rows, changed]))
    if trait.name not in getattr(table, "columns", ()) or {*map(type, cells)} != {str}:
        return ""
    for recase in (str.lower, str.title, str.upper):
        if [*map(recase, cells)] == cells:
            continue
        respelt = table.assign(**{trait.name: table[trait.name].map(recase, "ignore")})
        with suppress(ModelError):  # a model that rejects strangers has accepted the table's words
            first, again = (box.score(box.ask(respelt), subject.output) for _ in range(2))
            before, after = np.split(np.where(first == again, first, np.nan), 2)
            if (np.abs(after - before) > subject.tolerance).any():
                return recase(cells[0])
    return ""
