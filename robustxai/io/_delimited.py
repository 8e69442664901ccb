"""CSV and its kin. Arrow cuts the lines into cells, and all of them stay text until asked for."""

import csv
import io
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from robustxai.core.errors import InputError
from robustxai.io._cells import Origin, TextColumn
from robustxai.io._columns import FileColumn, Request
from robustxai.io._layout import CellGrid, find_table
from robustxai.io._numbers import Notation
from robustxai.io._text import TextFile

_SEPARATORS = ",;\t|"
_HEAD_BLOCKS, _HEAD_LINES = 8, 200  # where the separator is looked for
_MAX_MISFITS = 1000  # more lines than titles and notes could explain


def delimited_columns(request: Request, file: TextFile) -> dict[str, FileColumn]:
    separator, width = _dialect("".join(islice(file.blocks(), _HEAD_BLOCKS)))
    lines = quotes = 0
    for block in file.blocks():
        lines, quotes = lines + block.count("\n"), quotes + block.count('"')
        request.check_whole(lines, width)
    grid = _grid(file, separator, width)
    # Arrow lets a quote run to the end of the file.
    if quotes % 2 and "\n" in grid.columns[min(grid.widths[-1], width) - 1][-1].as_py():
        place = grid.place(len(grid.widths) - 1)
        raise InputError(f"the quote that opens on {place} is never closed.")
    found, rows = find_table(grid, request.columns)
    notation = Notation.of(grid.columns, rows, separator, request.decimal)
    origin = Origin(file.path.name, lambda row: _line_of(file, separator, rows[row]), notation)
    return {
        new: TextColumn(found[old].cell, grid.columns[found[old].position], rows, origin)
        for old, new in request.choose(list(found), len(rows)).items()
    }


def _dialect(head: str) -> tuple[str, int]:
    """The separator that cuts the largest share of rows to one width, and that width."""
    if not head.strip():
        raise InputError("there are no rows below a header.")
    head = "\n".join(head.lstrip("\n").split("\n", _HEAD_LINES)[:_HEAD_LINES])
    shares: dict[tuple[str, int], float] = {}
    for separator in _SEPARATORS:
        with suppress(csv.Error):  # with the wrong separator, a long line is one oversized cell
            widths = Counter(map(len, _records(head, separator)))
            shares |= {(separator, w): n / widths.total() for w, n in widths.items() if w > 1}
    return max(shares, key=lambda dialect: (shares[dialect], dialect[1]), default=(",", 1))


def _records(text: str, separator: str) -> list[list[str]]:
    spaced = f'{separator} "' in text
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=spaced)
    return [cells for cells in reader if any(map(str.strip, cells))]


def _grid(file: TextFile, separator: str, width: int) -> CellGrid:
    """Arrow takes only lines of ``width`` cells. Titles, notes and the like are put back after."""
    place, names = partial(_line_of, file, separator), [str(j) for j in range(width)]
    others: dict[int, list[str]] = {}
    misfits: dict[int, int] = {}

    def set_aside(line: Any) -> str:
        try:
            cells = next(iter(_records(line.text, separator)), [""] * width)
        except csv.Error:
            return "error"
        others[line.number - 1] = [*cells, *[""] * width][:width]
        if len(cells) < width or "".join(cells[width:]).strip():
            misfits[line.number - 1] = len(cells)
        return "skip" if len(misfits) < _MAX_MISFITS else "error"

    reading = arrow_csv.ReadOptions(
        use_threads=False,  # with threads, lines are not numbered
        block_size=max(2**18, 2**10 * width),  # Arrow reads dozens of blocks ahead
        column_names=names,
        encoding=file.encoding,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
    )
    # Arrow would build a table of its missing marks for each column, and never use it on text.
    types = dict.fromkeys(names, pa.string())
    as_text = arrow_csv.ConvertOptions(column_types=types, null_values=[])
    try:
        with file.open() as (_, stream):
            table = arrow_csv.read_csv(stream, reading, parsing, as_text)
    except pa.ArrowInvalid:  # its message would quote the line
        if len(misfits) < _MAX_MISFITS:
            problem = f"{place(sys.maxsize)} is too long, or opens a quote that is never closed."
        else:
            row, count = misfits.popitem()
            problem = (
                f"{place(row)} has {count} cells, but the first lines have {width}. Give every "
                "line all its cells, and quote cells with the separator."
            )
        raise InputError(problem) from None
    widths = np.full(len(table) + len(others), width, np.int32)
    if others:
        widths[list(misfits)] = list(misfits.values())
        rest = pa.table([*map(pa.array, zip(*others.values(), strict=True))], names)
        rows = np.r_[np.delete(np.arange(len(widths)), list(others)), list(others)]
        order = np.argsort(rows, kind="stable")
        columns = pa.concat_tables([table, rest]).columns
        del table  # so that only one column at a time is held twice
        for j, column in enumerate(columns):
            columns[j] = column.take(order)
        return CellGrid(columns, widths, place)
    return CellGrid(table.columns, widths, place)


def _line_of(file: TextFile, separator: str, row: int) -> str:
    """Where a row starts, or the first that cannot be read. Arrow counts rows, and not lines."""
    end = 0
    with suppress(csv.Error), file.open() as (_, stream):
        reader = csv.reader(io.TextIOWrapper(stream, file.encoding), delimiter=separator)
        for cells in reader:
            row -= bool(cells)  # an empty line is no row
            if row < 0:
                break
            end = reader.line_num
    return f"line {end + 1}"
