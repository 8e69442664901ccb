"""Finding the table in a delimited text file."""

import csv
import io
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Literal

import pandas as pd

from robustxai.core.errors import InputError
from robustxai.io._cells import parse_column

_SEPARATORS = ",;\t|"
_LINES_TO_PICK_A_SEPARATOR = 200
_FOOTER = r"(Grand )?(Total|TOTAL|total)s?:?|Sum:?|(Source|Notes?): .*"

Record = tuple[int, list[str]]  # a line number and its cells


def read_table(
    path: str | Path, *, encoding: str = "utf-8-sig", decimal: Literal[".", ","] | None = None
) -> pd.DataFrame:
    """A CSV or TSV file as a DataFrame, whatever its separator, title rows and empty rows.

    Codes with leading zeros stay text, and dates become dates. Where a number could be read
    in two ways, the error asks for ``decimal``.
    """
    path = Path(path)
    try:
        text = unicodedata.normalize("NFC", path.read_text(encoding=encoding))
    except (OSError, LookupError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, "
            'or name its encoding, such as encoding = "cp1252".'
        ) from None
    try:
        separator = max(_SEPARATORS, key=lambda s: _regularity(text, s))
        header, records = _header_and_body(_records(text, separator))
        if "\n" in records[-1][1][-1] and text.count('"') % 2:
            raise InputError(f"the quote that opens on line {records[-1][0]} is never closed.")
        lines = [line for line, _ in records]
        columns = zip(*(cells for _, cells in records), strict=True)
        table = {
            name: parse_column(pd.Series(cells, lines, object, name), decimal, separator)
            for name, cells in zip(header, columns, strict=True)
            if name
        }
    except (InputError, csv.Error) as error:
        raise InputError(f"{path.name}: {error}") from None
    return pd.DataFrame(table).reset_index(drop=True)


def _records(text: str, separator: str) -> list[Record]:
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


def _header_and_body(records: list[Record]) -> tuple[list[str], list[Record]]:
    """The column names ("" for a column to leave out), and the rows below them."""
    # A title or note is shorter than the rows below it, or leaves most of its cells empty.
    filled = [sum(map(bool, cells)) for _, cells in records]
    usual = sorted(filled)[len(filled) // 2] if filled else 0
    start = next(
        (i for i, (_, cells) in enumerate(records) if 2 * filled[i] > usual <= len(cells)), 0
    )
    # A full line that is one cell short is a header without a name for the row numbers.
    above, first = (records[start - 1][1], records[start][1]) if start else ([], [])
    if len(above) == len(first) - 1 > 1 and all(above):
        start -= 1
    if len(records) < start + 2:
        raise InputError("there are no rows below a header.")
    (header_line, header), *body = records[start:]
    while not header[-1]:
        header.pop()
    width = len(header)
    if repeated := [name for name, n in Counter(header).items() if name and n > 1]:
        raise InputError(f"line {header_line} names the column {repeated[0]!r} more than once.")
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header on line {header_line} has "
                f"{width}. Name every column, drop notes, and quote cells with the separator."
            )
        del cells[width:]
        if cells == header:
            raise InputError(f"line {line} repeats the header. Remove it.")
    line, (last, *_) = body[-1]
    if re.fullmatch(_FOOTER, last) and all(cells[0] != last for _, cells in body[:-1]):
        raise InputError(f"line {line} ({last!r}) is a total or a note. Remove it.")
    for j in (j for j, name in enumerate(header) if not name):
        cells = [cells[j] for _, cells in body]
        # pandas and R save their row numbers as a first column without a name.
        is_index = j == 0 and len(set(cells)) == len(cells)
        if any(cells) and not is_index:
            raise InputError(f"column {j + 1} has no name on line {header_line}.")
    return header, body
