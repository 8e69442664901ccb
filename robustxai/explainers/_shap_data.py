"""Explained rows as shap's plots take them: numbers to place and colour, and cells to print."""

from calendar import isleap
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from robustxai.core.text import show_cell
from robustxai.core.types import FloatArray

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


class _Time(float):
    """Printed as the time that it is. As text, each would get a tick of its own in a scatter."""

    words = ""

    def __str__(self) -> str:
        return self.words


def shap_data(data: pd.DataFrame) -> tuple[FloatArray, np.ndarray]:
    """shap's ``data`` and ``display_data``."""
    numbers, shown = zip(*(_column(cells) for _, cells in data.items()), strict=True)
    return np.column_stack(numbers), np.array(shown, dtype=object).T


def _column(cells: pd.Series) -> tuple[FloatArray, list[Any]]:
    objects = cells.astype(object)
    kind = infer_dtype(objects.dropna())
    if kind in _NUMBERS:
        numbers = objects.to_numpy(np.float64, na_value=np.nan)
        return numbers, list(numbers)
    if kind not in ("date", "datetime", "timedelta"):
        words = [*map(show_cell, objects)]
        if cells.dtype == "category":  # in its own order, with missing first
            return pd.factorize(cells.cat.codes, sort=True)[0].astype(np.float64), words
        return np.unique(words, return_inverse=True)[1].astype(np.float64), words
    times = [_Time(np.nan if pd.isna(cell) else _years_or_days(cell)) for cell in objects]
    for time, cell in zip(times, objects, strict=True):
        time.words = show_cell(cell)
    return np.array(times), times


def _years_or_days(time: Any) -> float:
    if not isinstance(time, date):
        return time.total_seconds() / 86_400
    parts = time.timetuple()
    days = parts.tm_yday - 1 + (parts.tm_hour + (parts.tm_min + parts.tm_sec / 60) / 60) / 24
    return time.year + days / (366 if isleap(time.year) else 365)
