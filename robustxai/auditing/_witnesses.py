"""Pairs of rows that a reader can send to the model and compare."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.core.redaction import UNCHANGED, References
from robustxai.core.types import FloatArray, IntArray

MAX_PAIRS = 5
#: The levels of a witness table's index, which cannot collide with the names of columns.
LEVELS = ["pair", "row", "what", "output"]


def witness_table(
    subject: Subject,
    sides: dict[str, tuple[IntArray, FloatArray, FloatArray]],
    tested: Sequence[int] = (),
) -> pd.DataFrame:
    """Each side has its real rows' positions, its own cells and its outputs.

    ``tested`` are the inputs that differ within a pair. Unless rows are included, only those are
    shown, and the cells in which a synthetic row differs from its real one.
    """
    positions, rows, outputs = (np.concatenate(part) for part in zip(*sides.values(), strict=True))
    pairs = np.concatenate([1 + np.arange(len(side[0])) for side in sides.values()])
    whats = [what for what, side in sides.items() for _ in side[0]]
    labels = [pairs, subject.index[positions].to_flat_index(), whats, outputs]
    table = subject.schema.display(rows)
    if not subject.redactor.include_rows:
        table = _changed_cells(subject, table, rows, subject.rows[positions], tested)
    table.index = pd.MultiIndex.from_arrays(labels, names=LEVELS)
    return table.iloc[np.argsort(pairs, kind="stable")]


def _changed_cells(
    subject: Subject, table: pd.DataFrame, rows: FloatArray, real: FloatArray, tested: Sequence[int]
) -> pd.DataFrame:
    same = np.isclose(rows, real, 0, 0, equal_nan=True)
    features, shown = subject.schema.features, {}
    # The inputs that restate an identifier describe one person, and may be the whole row.
    if any(subject.redactor.hides(features[j]) for j in tested) or 1 < len(tested) == len(features):
        tested = ()
    for j, feature in enumerate(features):
        cells = table[feature.name]
        if j in tested:
            shown[feature.name] = cells
        elif not same[:, j].all():
            named = _by_reference(subject, j, rows[:, j], cells)
            shown[feature.name] = named.mask(same[:, j], UNCHANGED)
    # pandas prints a table without columns as an empty one.
    return pd.DataFrame(shown or {"(cells)": [UNCHANGED] * len(rows)})


def _by_reference(subject: Subject, j: int, values: FloatArray, cells: pd.Series) -> pd.Series:
    """A synthetic row can copy all of a real one, so each copied cell names a row that has it."""
    feature = subject.schema.features[j]
    audited = References(feature, subject.rows[:, j], subject.index)
    copied = audited.holds(values) | subject.redactor.hides(feature)
    named = cells.astype(object).mask(copied, audited(values))
    if subject.given_background is not None:
        cells_there, names = subject.given_background[:, j], subject.background_index
        other = References(feature, cells_there, names, "background row")
        named = named.mask(other.holds(values) & ~audited.holds(values), other(values))
    return named
