"""Tables from files, as people save them."""

import csv
import io
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from robustxai.core.errors import InputError, ReadWarning
from robustxai.core.tables import find_column
from robustxai.io._cells import decimal_mark, parse_column
from robustxai.io._layout import Record, text_columns

_SEPARATORS = ",;\t|"
_LINES_TO_PICK_A_SEPARATOR = 200
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: str | Path,
    *,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """A CSV, TSV, Parquet or Excel file as a DataFrame, whatever its title rows and empty rows.

    Codes with leading zeros stay text, and dates become dates. Where a number could be read in
    two ways, the error asks for ``decimal``. Only the ``columns`` named are read, and not those in
    ``drop``, so that nothing in another can get in the way. Their letter case does not matter.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        if sheet is not None and suffix not in _WORKBOOKS:
            raise InputError("only a workbook has sheets.")
        if suffix in (".parquet", ".pq"):
            table = _parquet(content)
            return select(table, columns, drop).reset_index(drop=True)
        if suffix in _WORKBOOKS:
            cells, separator = text_columns(_workbook(content, sheet, columns or ())), ","
        else:
            records, separator = _delimited(_decode(content, encoding, path.name))
            cells = text_columns(records)
        mark = decimal or decimal_mark(cells)
        table = {
            name: parse_column(column, decimal, mark, separator)
            for name, column in select(cells, columns, drop).items()
        }
    except (InputError, csv.Error) as error:
        raise InputError(f"{path.name}: {error}") from None
    return pd.DataFrame(table).reset_index(drop=True)


def select(
    table: pd.DataFrame, columns: Sequence[str] | None, drop: Sequence[str] = ()
) -> pd.DataFrame:
    """These ``columns`` in the order and spelling given, or else all that are not in ``drop``."""
    dropped = [find_column(name, table.columns, "the table") for name in drop]
    if columns is None:
        return table.drop(columns=dropped)
    spelled: dict[Any, str] = {}
    for name in columns:
        spelled.setdefault(find_column(name, table.columns, "the table"), name)
    return table[list(spelled)].set_axis(list(spelled.values()), axis=1)


def _decode(content: bytes, encoding: str | None, name: str) -> str:
    import ftfy

    try:
        text, used = (content.decode(encoding), "utf") if encoding else ftfy.guess_bytes(content)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it cannot be read as text ({error}).") from None
    if "\0" in text:
        raise InputError("it is not text. Give a CSV, TSV, .parquet or .xlsx file.")
    if not used.startswith("utf"):
        warnings.warn(
            f"{name} is not Unicode, and was read as Western European text. If its words are in "
            "another alphabet, name its encoding, such as cp1251.",
            ReadWarning,
            stacklevel=3,
        )
    return text.removeprefix("\ufeff")


def _delimited(text: str) -> tuple[list[Record], str]:
    text = io.StringIO(text, newline=None).read()
    separator = max(_SEPARATORS, key=lambda s: _regularity(text, s))
    records = _records(text, separator)
    if records and "\n" in records[-1][1][-1] and text.count('"') % 2:
        raise InputError(f"the quote that opens on line {records[-1][0]} is never closed.")
    return records, separator


def _records(text: str, separator: str) -> list[Record]:
    text = unicodedata.normalize("NFC", text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    records, end = [], 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            records.append((end + 1, cells))
        end = reader.line_num
    return records


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first lines this separator cuts into the same number of cells."""
    head = "\n".join(text.split("\n", _LINES_TO_PICK_A_SEPARATOR)[:_LINES_TO_PICK_A_SEPARATOR])
    widths = Counter(len(cells) for _, cells in _records(head, separator))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _parquet(content: bytes) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        stored = parquet.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet ({error}).") from None
    table = stored.to_pandas(date_as_object=False)
    table = table.reset_index([name for name in table.index.names if name is not None])
    decimals = [field.name for field in stored.schema if pa.types.is_decimal(field.type)]
    table = table.astype(dict.fromkeys(decimals, float)).rename(columns=str)
    # A gap among words is NaN from every other kind of file, and a model may tell it from None.
    return table.apply(lambda column: column.where(column.notna()))


def _workbook(content: bytes, sheet: str | None, wanted: Sequence[str]) -> list[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if sheet is not None:
            names = [find_column(sheet, pd.Index(names), "the workbook", "Sheet")]
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in names
        }
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    sheets = {}
    for name, grid in grids.items():
        lines = ((line, [*map(_as_text, cells)]) for line, cells in enumerate(grid, 1))
        sheets[name] = [(line, cells) for line, cells in lines if any(cells)]

    def is_table(records: list[Record]) -> bool:
        top = {cell.casefold() for _, cells in records[:50] for cell in cells}
        full = sum(sum(map(bool, cells)) > 1 for _, cells in records)
        return full > 1 and top >= {name.casefold() for name in wanted}

    tables = [name for name in sheets if is_table(sheets[name])]
    if len(tables) > 1:
        raise InputError(f"it has a table on each of the sheets {tables}. Name one as the sheet.")
    return sheets[tables[0]] if tables else max(sheets.values(), key=len, default=[])


def _as_text(cell: Any) -> str:
    """A typed cell as text that reads back as the same value, and can be read in no other way."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else repr(cell)
    return unicodedata.normalize("NFC", str(cell)).strip()
