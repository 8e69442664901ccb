"""Pairs of rows that a reader can send to the model and compare."""

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.core.types import FloatArray, IntArray

MAX_PAIRS = 5
#: The levels of a witness table's index, which cannot collide with the names of columns.
LEVELS = ["pair", "row", "what", "output"]


def witness_table(
    subject: Subject, sides: dict[str, tuple[IntArray, FloatArray, FloatArray]]
) -> pd.DataFrame:
    """The inputs of each side's rows: their real rows' positions, their cells and their outputs."""
    tables = []
    for what, (positions, rows, outputs) in sides.items():
        labels = [1 + np.arange(len(rows)), subject.index[positions].to_flat_index()]
        index = pd.MultiIndex.from_arrays([*labels, [what] * len(rows), outputs], names=LEVELS)
        tables.append(subject.schema.display(rows).set_axis(index))
    order = np.argsort(np.concatenate([np.arange(len(t)) for t in tables]), kind="stable")
    return pd.concat(tables).iloc[order]
