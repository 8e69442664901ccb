"""A table and a model from their files, made to fit each other."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.core.categories import booster_of, known_categories
from robustxai.core.errors import InputError, ReadWarning
from robustxai.core.models import find_predictor
from robustxai.core.text import spelling
from robustxai.io.tables import read_table, select


def table_for(
    model: Any,
    source: str | Path | pd.DataFrame,
    *,
    also: Sequence[str] = (),
    inputs: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    **options: Any,
) -> tuple[pd.DataFrame, list[str]]:
    """The table as the model was fitted on it, and the names of the columns that it takes.

    Those are its own feature names, or ``inputs``, or else all but ``drop``. The table ``also``
    has those columns. The model is ``None`` for a log. Other ``options`` go to ``read_table``.
    """
    names = None if model is None else find_predictor(model).input_names
    if names and inputs and [*map(spelling, names)] != [*map(spelling, inputs)]:
        raise InputError(f"The model names its own features, and they are {names}.")
    names = names or (list(inputs) if inputs else None)
    kept = {spelling(name) for name in also}
    unread = [name for name in drop if spelling(name) not in kept]
    columns = None if names is None else [*names, *also]
    if isinstance(source, pd.DataFrame):
        table = select(source, columns, unread)
    else:
        table = read_table(source, columns=columns, drop=unread, **options)
    left = list(select(table, None, [name for name in drop if name not in unread]).columns)
    if taken := [n for n in names or () if spelling(n) in set(map(spelling, drop))]:
        raise InputError(f"{taken[0]!r} cannot be dropped, because the model takes it.")
    return table if model is None else conform(table, model), names or left


def conform(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """The table with each category spelt and typed as the model knows it.

    A model that meets "MALE" where it knows "Male" takes it for a stranger, and raises nothing.
    """
    table = table.copy()
    library, booster = booster_of(model)
    known = known_categories(model, table)
    for column, values in known.items():
        spelt = pd.Series(values, list(map(spelling, values)), dtype=object)
        spelt, exact = spelt[~spelt.index.duplicated(keep=False)].to_dict(), set(values)
        cells = table[column].astype(object)
        own = {
            c: c if c in exact and isinstance(c, str) else spelt.get(spelling(c), c)
            for c in cells.dropna().unique()
        }
        strangers = [cell for cell in dict.fromkeys(own.values()) if cell not in exact]
        if strangers and exact.isdisjoint(own.values()):
            raise InputError(
                f"The model knows {column!r} by values like {values[:3]}, but the table has "
                f"{strangers[:3]}."
            )
        if strangers:
            warnings.warn(
                f"The model never saw {len(strangers)} of the values in {column!r}, such as "
                f"{strangers[0]!r}.",
                ReadWarning,
                stacklevel=2,
            )
        cells = pd.Series([own.get(cell, cell) for cell in cells], table.index).infer_objects()
        table[column] = (
            cells.astype(pd.CategoricalDtype([*values, *strangers])) if library else cells
        )
    if library == "xgboost":
        for name, kind in zip(
            booster.feature_names or (), booster.feature_types or (), strict=False
        ):
            if kind == "c" and name not in known and table[name].dtype.kind not in "iuf":
                raise InputError(
                    f"The model does not store the categories of {name!r}, as files from before "
                    "XGBoost 3.1 do not. Give the codes that it was fitted on."
                )
    return table
