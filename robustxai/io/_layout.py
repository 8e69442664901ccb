"""Finding the table among titles, notes and totals."""

import re
from collections import Counter

import pandas as pd

from robustxai.core.errors import InputError

Record = tuple[int, list[str]]  # a line number and its cells

_TOTAL = r"(?i)(Grand )?(Totals?|Sum):?"
_NOTE = r"(?i)(Source|Notes?): .*"


def text_columns(records: list[Record]) -> pd.DataFrame:
    """The cells below the header, as text, indexed by line number."""
    start = _header_position(records)
    body = _without_footer(records[start + 1 :])
    if not body:
        raise InputError("there are no rows below a header.")
    header_line, header = records[start]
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
    table = pd.DataFrame([c for _, c in body], [line for line, _ in body], header, dtype=object)
    for j in (j for j, name in enumerate(header) if not name):
        # pandas and R save their row numbers as a first column without a name.
        if table.iloc[:, j].any() and not (j == 0 and table.iloc[:, 0].is_unique):
            raise InputError(f"column {j + 1} has no name on line {header_line}.")
    return table.loc[:, table.columns != ""]


def _header_position(records: list[Record]) -> int:
    # A title or note is shorter than the rows below it, or leaves most of its cells empty.
    filled = [sum(map(bool, cells)) for _, cells in records]
    usual = sorted(filled)[len(filled) // 2] if filled else 0
    start = next(
        (i for i, (_, cells) in enumerate(records) if 2 * filled[i] > usual <= len(cells)), 0
    )
    # A full line that is one cell short is a header without a name for the row numbers.
    above, first = (records[start - 1][1], records[start][1]) if start else ([], [])
    return start - (len(above) == len(first) - 1 > 1 and all(above))


def _without_footer(body: list[Record]) -> list[Record]:
    """The rows above the closing notes and the line of totals."""
    while len(body) > 1:
        line, cells = body[-1]
        j = next(j for j, cell in enumerate(cells) if cell)
        label, rest = cells[j], [cell for cell in cells[j + 1 :] if cell]
        if re.fullmatch(_NOTE, label) and not rest and len(body[0][1]) > 1:
            body = body[:-1]
        elif re.fullmatch(_TOTAL, label) and all(label not in c[j : j + 1] for _, c in body[:-1]):
            # With words in it, the line may be about a firm called Total.
            if any(re.search(r"[^\W\d_eE]", cell) for cell in rest):
                raise InputError(f"line {line} ({label!r}) may be a total. Remove or rename it.")
            body = body[:-1]
        else:
            break
    return body
