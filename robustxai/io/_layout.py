"""Finding the table among titles, notes and totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustxai.core.errors import InputError

_TOTAL = r"(?i)(Grand )?(Totals?|Sum):?"
_NOTE = r"(?i)(Source|Notes?): .*"
_ROW_NUMBERS = "Unnamed: 0"
_TOP_ROWS, _TOP_CELLS = 200, 250_000  # where the header is looked for

Rows = NDArray[np.intp]


@dataclass
class CellGrid:
    """All the cells of a file or sheet, as text. Short rows are padded, and long ones cut."""

    columns: list[pa.ChunkedArray]
    widths: NDArray[np.int32]  # how many cells each row had
    place: Callable[[int], str]  # a row as the user would find it, such as "line 7"

    def cells(self, rows: Rows) -> list[tuple[str, ...]]:
        columns = [map(str.strip, take(column, rows).to_pylist()) for column in self.columns]
        return list(zip(*columns, strict=True))


class Heading(NamedTuple):
    position: int
    cell: str


def find_table(grid: CellGrid, wanted: Sequence[str] | None) -> tuple[dict[str, Heading], Rows]:
    """The heading of each column, by its tidy name, and the rows of data.

    A first column of row numbers is left out, unless it is ``wanted`` under pandas' name for it.
    """
    rows = np.arange(len(grid.widths))
    rows = np.delete(rows, _rows_equal(grid.columns, rows, [""] * len(grid.columns)))
    if len(rows) < 2:
        raise InputError("there are no rows below a header.")
    start = _header_position(grid, rows[: min(_TOP_ROWS, _TOP_CELLS // len(grid.columns))])
    top, rows = rows[start], _without_footer(grid, rows[start + 1 :])
    # Dashes below the header underline it, or stand for its units.
    if len(rows) and not "".join(grid.cells(rows[:1])[0]).strip("-"):
        rows = rows[1:]
    if not len(rows):
        raise InputError("there are no rows below a header.")
    header = [column[top].as_py() for column in grid.columns]
    names = [tidy(cell) for cell in header]
    if repeated := [name for name, n in Counter(names).items() if name and n > 1]:
        raise InputError(f"{grid.place(top)} names the column {repeated[0]!r} more than once.")
    _check_widths(grid, top, names, rows)
    if len(again := _rows_equal(grid.columns, rows, [cell.strip() for cell in header])):
        raise InputError(f"{grid.place(again[0])} repeats the header. Remove it.")
    if not names[0] and _ROW_NUMBERS in (wanted or ()):
        names[0] = header[0] = _ROW_NUMBERS
    return {name: Heading(j, header[j]) for j, name in enumerate(names) if name}, rows


def tidy(cell: str) -> str:
    """A cell without its padding, and with each accent and line break in one form."""
    if quoted := re.fullmatch(r' +"(.*)" *', cell):  # a quote after a space is left in by Arrow
        cell = quoted[1].replace('""', '"')
    return unicodedata.normalize("NFC", cell.replace("\r\n", "\n")).strip()


def take(column: pa.ChunkedArray, rows: Rows) -> pa.ChunkedArray:
    """The cells in these ascending rows, with no copy if none is skipped."""
    span = column[rows[0] : rows[-1] + 1]
    return span if len(span) == len(rows) else span.take(rows - rows[0])


def _rows_equal(columns: Sequence[pa.ChunkedArray], rows: Rows, cells: Sequence[str]) -> Rows:
    for column, cell in zip(columns, cells, strict=True):
        if len(rows):
            rows = rows[pc.equal(pc.utf8_trim_whitespace(take(column, rows)), cell).to_numpy()]
    return rows


def _header_position(grid: CellGrid, rows: Rows) -> int:
    # A title or note is shorter than the rows below it, or leaves most of its cells empty.
    filled = np.array([sum(map(bool, cells)) for cells in grid.cells(rows)])
    widths, usual = grid.widths[rows], np.sort(filled)[len(rows) // 2]
    start = int(np.argmax((2 * filled > usual) & (widths >= usual)))
    # A full line that is one cell short is a header without a name for the row numbers.
    if start and filled[start - 1] == widths[start - 1] == widths[start] - 1 > 1:
        return start - 1
    return start


def _without_footer(grid: CellGrid, rows: Rows) -> Rows:
    """The rows above the closing notes and the line of totals."""
    while len(rows) > 1:
        (j, label), *rest = [(j, cell) for j, cell in enumerate(grid.cells(rows[-1:])[0]) if cell]
        if re.fullmatch(_TOTAL, label):
            if len(_rows_equal([grid.columns[j]], rows[:-1], [label])):
                break
            # With words in it, the line may be about a firm called Total.
            if any(re.search(r"[^\W\d_eE]", cell) for _, cell in rest):
                place = grid.place(rows[-1])
                raise InputError(f"{place} ({label!r}) may be a total. Remove or rename it.")
        elif rest or len(grid.columns) == 1 or not re.fullmatch(_NOTE, label):
            break
        rows = rows[:-1]
    return rows


def _check_widths(grid: CellGrid, top: int, names: list[str], rows: Rows) -> None:
    """Refuse a row that lacks a named cell, or has a value under no name."""
    width = max((j + 1 for j, name in enumerate(names) if name), default=0)
    if grid.widths[top] > len(names):
        width = grid.widths[top]
    misfits = [rows[grid.widths[rows] < width], rows[grid.widths[rows] > len(names)]]
    for j in (j for j, name in enumerate(names) if not name):
        empty = _rows_equal([grid.columns[j]], rows, [""])
        if j >= width:
            misfits.append(np.setdiff1d(rows, empty, assume_unique=True))
        # pandas and R save their row numbers as a first column without a name.
        elif len(empty) < len(rows) and (j or len(grid.columns[0].take(rows).unique()) < len(rows)):
            raise InputError(f"column {j + 1} has no name on {grid.place(top)}.")
    for row in np.concatenate(misfits)[:1]:
        raise InputError(
            f"{grid.place(row)} has {grid.widths[row]} cells, but the header on {grid.place(top)} "
            f"has {width}. Name every column, drop notes, and quote cells with the separator."
        )
