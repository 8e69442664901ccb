"""Checks on the tables that users hand over."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core._polars import from_polars, is_polars
from robustxai.core.errors import InputError, suggest
from robustxai.core.types import Table

MAX_COLUMNS, MAX_CELLS = 2000, 200_000_000


def untensored(thing: Any) -> Any:
    """A torch tensor as an array, without its gradient. Anything else stays as it is."""
    if type(thing).__module__.partition(".")[0] != "torch" or not hasattr(thing, "detach"):
        return thing
    tensor = thing.detach().cpu()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()


def as_table(X: Any) -> Table:
    """``X`` as a DataFrame or 2-D array that has rows, columns and no repeated name."""
    if is_polars(X):
        X = from_polars(X)
    if not isinstance(X, pd.DataFrame):
        given = type(X).__name__
        try:
            X = np.asarray(untensored(X))
            if X.dtype.kind in "US":  # a fixed width would cut longer text short
                X = X.astype(object)
        except ValueError:
            X = np.empty(0)
        if X.ndim != 2:
            raise InputError(f"Expected a DataFrame or a 2-D array, not this {given}.")
    elif not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()]
        raise InputError(f"The table has several columns named {repeated[0]!r}. Rename them.")
    if 0 in X.shape:
        raise InputError(f"The table is empty: {X.shape[0]} rows, {X.shape[1]} columns.")
    if X.shape[1] > MAX_COLUMNS or X.size > MAX_CELLS:
        raise InputError(
            f"The table has {X.shape[0]:,} rows and {X.shape[1]:,} columns. The limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Take a sample, or fewer columns."
        )
    return X


def as_rows(X: Any) -> Table:
    """Like ``as_table``, but a Series or a 1-D array is taken as one row."""
    if isinstance(X, pd.Series):
        return as_table(X.to_frame().T.infer_objects())
    X = untensored(X)
    if isinstance(X, list | tuple):  # as objects, or one string would turn numbers into text
        X = np.array(X, dtype=object)
    return as_table(X[None] if isinstance(X, np.ndarray) and X.ndim == 1 else X)


def take(X: Table, positions: Any) -> Table:
    """The rows at these positions."""
    return X.iloc[positions] if isinstance(X, pd.DataFrame) else X[positions]


def require_columns(wanted: Collection[Hashable], present: pd.Index, where: str) -> None:
    """Refuse the first of ``wanted`` that is not in ``present``."""
    for column in wanted:
        if not isinstance(column, Hashable):
            raise InputError(f"Name one column, not {column!r}.")
        if column not in present:
            spare = [name for name in present if name not in wanted]
            hint = suggest(column, spare) if spare else ""
            raise InputError(f"Column {column!r} is not in {where}. {hint}".strip())


def find_column(wanted: Any, present: pd.Index, where: str, kind: str = "Column") -> Any:
    """The column of this name or, failing that, the only one that differs just in letter case.

    A space matches an underscore, which is how LightGBM stores one.
    """

    def plain(name: Any) -> str:
        return str(name).casefold().replace(" ", "_")

    if isinstance(wanted, Hashable) and wanted in present:
        return wanted
    alike = [name for name in present if plain(name) == plain(wanted)]
    if len(alike) != 1:
        raise InputError(
            f"{kind} {wanted!r} is not in {where}. {suggest(wanted, alike or present)}"
        )
    return alike[0]


def check_aligned(values: Any, X: Table, what: str) -> None:
    """Refuse ``values`` unless there is one for each row of ``X``, in the rows' order."""
    if np.ndim(values) != 1 or len(values) != len(X):
        given = np.shape(values) if np.ndim(values) else repr(values)
        raise InputError(f"Give one {what} for each of the {len(X)} rows, not {given}.")
    indexed = isinstance(values, pd.Series) and isinstance(X, pd.DataFrame)
    if indexed and not values.index.equals(X.index):  # type: ignore[union-attr]
        raise InputError(
            f"The {what}s have another index than the rows. Align them, or pass them with "
            ".to_numpy() if they are in the rows' order."
        )
