"""Dates and times, in the spellings of spreadsheets, databases and statistics programs."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustxai.io._values import SAMPLE, matches, refuse_any

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_NAMES.split(), 1)
    for length in (3, len(name))
} | {"sept": 9}
_MONTH = f"({'|'.join(_MONTHS)})"
_DATE_LIKE = (
    r"(?i)(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ /-]?{_MONTH}[ /-]?\d{{2,4}}|\d{{4}}[ /-]{_MONTH}[ /-]\d\d?"
    rf"|{_MONTH}[ -]\d\d?,?[ -]\d{{4}})([ T:,].*)?"
)
_PARTS = (
    r"(?i)^(?P<a>\d{1,4}|[a-z]+)[-./ ]?(?P<b>\d\d?|[a-z]+)[-./, ]*(?P<c>\d{1,4})"
    r"(?:,?[ T:](?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r"(?P<tail>(?:[^\d:.].*)?))?$"
)
_TAIL = re.compile(r"(?i)\s?([AP]M)? ?(Z|UTC|GMT)? ?(?:([-+])(\d\d):?(\d\d)?)?")
_FIX = "Write dates as YYYY-MM-DD"


def parse_dates(values: pd.Series) -> pd.Series | None:
    """The values as dates, or ``None`` if most do not look like one."""
    if matches(values[:SAMPLE], _DATE_LIKE).mean() <= 0.5:
        return None
    dates = _from_iso(values)
    if dates is None:
        dates = _from_parts(values)
    # Dates have pandas' usual unit, unless one such as 9999-12-31 does not fit in it.
    with suppress(ValueError):
        usual = pd.to_datetime(["2000-01-01"]).unit
        return pd.Series(dates.array.as_unit(usual, round_ok=False), dates.index)
    return dates


def _from_iso(values: pd.Series) -> pd.Series | None:
    if matches(values, "0000.*").any():  # a year that Arrow takes and Python does not
        return None
    for kind in (pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            pa.array(values[:20]).cast(kind)  # Arrow is slow to fail on many cells
            return pa.array(values).cast(kind).to_pandas().set_axis(values.index)
    return None


def _from_parts(values: pd.Series) -> pd.Series:
    unlike = f"is not a date like the rest. {_FIX}"
    found = pc.extract_regex(pa.array(values), _PARTS)
    refuse_any(values[np.array(found.is_null()) | ~matches(values, _DATE_LIKE)], unlike)
    a, b, c, hour, minute, second, tail = (part.dictionary_encode() for part in found.flatten())
    orders = [(a, b, c)] if re.fullmatch(r"\d{4}", a[0].as_py()) else [(c, b, a), (c, a, b)]
    readings = [_days(_each(y, _year), _each(m, _month), _each(d, _number)) for y, m, d in orders]
    days = min(readings, key=lambda reading: np.isnat(reading).sum())
    hours = _each(hour, _number)
    refuse_any(values[np.isnat(days) | _each(tail, lambda text: not _TAIL.fullmatch(text))], unlike)
    half, offset = _each(tail, _clock).T
    twelve = ~np.isnan(half)
    refuse_any(values[hours > np.where(twelve, 12, 23)], unlike)
    # Spreadsheets put these years in the 1900s, and most other programs in the 2000s.
    unclear = _each(orders[0][0], lambda year: 30 <= int(year) < 69)
    refuse_any(values[unclear], f"can be in either century. {_FIX}")
    for other in readings:
        if not np.isnat(other).any():
            refuse_any(values[other != days], f"can be day first or month first. {_FIX}")
    hours = np.where(twelve, hours % 12 + half, hours)
    minutes = 60 * hours + _each(minute, _number) - np.nan_to_num(offset)
    time = np.round(1e6 * (60 * minutes + _each(second, _number))).astype("timedelta64[us]")
    dates = pd.Series(days + time, values.index)
    return dates if np.isnan(offset).all() else dates.dt.tz_localize("UTC")


def _each(part: pa.DictionaryArray, read: Callable[[str], Any]) -> NDArray[Any]:
    return np.array([read(text) for text in part.dictionary.to_pylist()])[part.indices.to_numpy()]


def _number(text: str) -> float:
    return np.nan if text.isalpha() else float(text or 0)


def _year(text: str) -> float:
    if len(text) == 2 and text.isdigit():
        return int(text) + (2000 if int(text) < 69 else 1900)
    return _number(text) if len(text) == 4 else np.nan


def _month(text: str) -> float:
    return _MONTHS.get(text.lower(), _number(text))


def _clock(tail: str) -> tuple[float, float]:
    """The hours that AM or PM adds, and the minutes ahead of UTC. Each is NaN if not given."""
    half, zone, sign, hours, minutes = _TAIL.findall(tail.upper())[0]
    offset = 60 * int(sign + hours) + int(sign + (minutes or "0")) if sign else 0
    return {"AM": 0, "PM": 12}.get(half, np.nan), offset if zone or sign else np.nan


def _days(years: NDArray[Any], months: NDArray[Any], days: NDArray[Any]) -> NDArray[Any]:
    """These parts as days, with NaT where they make none."""
    start = (12 * (years - 1970) + months - 1).astype("datetime64[M]")
    dates = start + (days - 1).astype("timedelta64[D]")
    valid = (years >= 1) & (months >= 1) & (months <= 12) & (dates.astype(start.dtype) == start)
    return np.where(valid, dates, np.datetime64("NaT"))
