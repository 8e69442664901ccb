"""A column of text cells as numbers, dates, booleans or text, with no silent guess."""

import re

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError

_MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "NaT"}
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?"
_OTHER_DATE = (
    r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{2,4}|[A-Z][a-z]{2,8} \d\d?,? \d{4})([ T].*)?"
)
_DATE_FORMATS = [
    day + time
    for day in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
    for time in ("", " %H:%M", " %H:%M:%S")
]
_ROWS_TO_FIND_THE_MARK = 500
_DECORATED_NUMBER = r"[-+(]?[$€£¥]? ?-?\d[\d.,]* ?[$€£¥%)-]?"


def decimal_mark(table: pd.DataFrame) -> str | None:
    """The decimal mark, if some numbers near the top can only have one and none the other."""
    cells = pd.Series(table.head(_ROWS_TO_FIND_THE_MARK).to_numpy().ravel(), dtype=object)
    point, comma = (cells.str.fullmatch(_number(mark)) for mark in ".,")
    marks = "." * bool((point & ~comma).any()) + "," * bool((comma & ~point).any())
    return marks if len(marks) == 1 else None


def parse_column(
    cells: pd.Series, decimal: str | None, usual: str | None, separator: str
) -> pd.Series:
    """``cells`` is named after its column, and indexed by line number.

    ``decimal`` is the mark that the user named, and ``usual`` the one that the file shows.
    """
    present = cells[~cells.isin(_MISSING)]
    if present.empty:
        return pd.Series(np.nan, index=cells.index)
    if present.str.fullmatch(_OTHER_DATE).mean() > 0.5:
        return _dates(present).reindex(cells.index)
    if (numbers := _numbers(present, decimal, usual, separator)) is not None:
        return numbers.reindex(cells.index)
    if present.str.lower().isin({"true", "false"}).all():
        flags = present.str.lower() == "true"
        return flags if len(flags) == len(cells) else flags.astype("boolean").reindex(cells.index)
    # Among words, "NA" can be Namibia or North America. Only an empty cell is surely missing.
    return cells.where(cells != "").infer_objects()


def _dates(cells: pd.Series) -> pd.Series:
    if cells.str.fullmatch(_ISO_DATE).all():
        zoned = bool(cells.str.contains(r"(?:Z|:\d\d(?:\.\d+)?[+-]\d\d:?\d\d)$").any())
        readings = [pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=zoned)]
    else:
        spaced = cells.str.replace(r"[./-]|, ?", " ", regex=True)
        readings = [pd.to_datetime(spaced, format=f, errors="coerce") for f in _DATE_FORMATS]
    best = max(readings, key=lambda dates: dates.count())
    _refuse_any(cells[best.isna()], "is not a date like the rest. Write dates as YYYY-MM-DD")
    for other in readings:
        if other.notna().all():
            problem = "can be day first or month first. Write dates as YYYY-MM-DD"
            _refuse_any(cells[other != best], problem)
    return best


def _numbers(
    cells: pd.Series, decimal: str | None, usual: str | None, separator: str
) -> pd.Series | None:
    plain = cells.str.replace("\N{MINUS SIGN}", "-")
    if sign := re.search(r"[$€£¥]", plain.iloc[0]):  # a second currency is left in, and refused
        plain = plain.str.replace(rf"\s*{re.escape(sign[0])}\s*", "", n=1, regex=True)
    if plain.str.fullmatch(r"0\d+(-\d+)?|\d{19,}").any():
        return None  # a ZIP code or an account number
    fits = {mark: plain.str.fullmatch(_number(mark)) for mark in decimal or ".,"}
    readings = [_read(plain, mark) for mark, fit in fits.items() if fit.all()]
    if not readings:
        numeric = plain.str.fullmatch(_DECORATED_NUMBER) | pd.concat(fits, axis=1).any(axis=1)
        # "3" and "5+" make a fair category. Hundreds of amounts and one "unknown" do not.
        strays = numeric.mean() > 0.8 or cells[~numeric].nunique() <= 3
        if strays and cells[numeric].nunique() > max(2, min(20, len(cells) // 3)):
            best = max(fits.values(), key=lambda fit: fit.sum())
            _refuse_any(cells[~best], "is not a plain number like the rest of a numeric column")
        return None
    if len(readings) == 2 and usual:
        return readings[".,".index(usual)]
    # In a file that commas separate, a point is a decimal point.
    if len(readings) == 2 and (separator != "," or plain.str.contains(",").any()):
        problem = 'can be read in two ways. Say whether the decimal mark is "." or ","'
        _refuse_any(cells[readings[0] != readings[1]], problem)
    return readings[0]


def _number(mark: str) -> str:
    point, group = re.escape(mark), rf"[{',' if mark == '.' else '.'}' \u00a0\u202f]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return rf"[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"


def _read(cells: pd.Series, mark: str) -> pd.Series:
    digits = cells.str.replace(rf"[^-+\deE{mark}]", "", regex=True).str.replace(",", ".")
    return digits.astype(np.int64 if digits.str.fullmatch(r"[-+]?\d+").all() else np.float64)


def _refuse_any(cells: pd.Series, problem: str) -> None:
    if len(cells):
        raise InputError(
            f"{cells.iloc[0]!r} in column {cells.name!r}, line {cells.index[0]}, {problem}."
        )
