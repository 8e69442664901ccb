"""Tests on the distinct values of a column, which are held as a Series of Arrow strings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SAMPLE = 1000  # this many distinct values show what kind of column they are from
MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"]  # as in pandas
# These could be a column's own words, so they are missing only beside numbers, dates or booleans.
_PLACEHOLDER = (
    r"(?i)\.{1,3}|\.[a-z]|\?|\\N|-{1,3}|\x{2013}|\x{2014}|none|null|nan|nat|n[./]?a\.?"
    r"|#(NA|DIV/0!|VALUE!|NUM!|NULL!|REF!|NAME\?)|0000-00-00( 00:00:00)?"
)


class BadValue(Exception):
    """A value cannot be read. ``code`` is its label in the Series."""

    def __init__(self, code: int, problem: str) -> None:
        self.code, self.problem = code, problem


def as_values(distinct: pa.Array) -> pd.Series:
    return pd.Series(distinct, dtype=pd.ArrowDtype(pa.string()))


def matches(values: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """Which values match the whole of an RE2 pattern."""
    return np.array(pc.match_substring_regex(pa.array(values), f"^(?:{pattern})$"), dtype=bool)


def present(values: pd.Series) -> pd.Series:
    """The values that are no mark for a missing one."""
    return values[~matches(values, "|".join([*MISSING, _PLACEHOLDER]))]


def refuse_any(values: pd.Series, problem: str) -> None:
    if len(values):
        raise BadValue(values.index[0], problem)
