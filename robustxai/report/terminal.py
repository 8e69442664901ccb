"""A suite's summary as plain text."""

import textwrap
from collections.abc import Iterable

import pandas as pd

from robustxai.core.text import printable
from robustxai.report import reading
from robustxai.report.leaderboard import MEANINGS, leaderboard_tables
from robustxai.report.studies import COLUMNS, study_tables


def summary_text(summary: pd.DataFrame) -> str:
    """A table for each dataset, with what the figures mean."""
    blocks = [
        _wrap(
            "How often the sensitive feature ranks first (top-1) or in the first three (top-3). "
            + reading.scope(summary)
        )
    ]
    for dataset, rows in reading.table_rows(summary).items():
        blocks.append(_table(dataset, [reading.HEADINGS, *rows], left=(0, 2)))
    return "\n\n".join(blocks + [_wrap(note) for note in reading.notes(summary)])


def leaderboard_text(summary: pd.DataFrame) -> str:
    """The same for a leaderboard."""
    return _with_key(leaderboard_tables(summary), MEANINGS.items(), left=(0, 1, 2, 3))


def study_text(study: str, summary: pd.DataFrame) -> str:
    """The same for any other study."""
    meanings = [(column.heading, column.meaning) for column in COLUMNS[study].values()]
    return _with_key(study_tables(study, summary), meanings, left=(0,))


def _with_key(
    tables: dict[str, list[list[str]]], meanings: Iterable[tuple[str, str]], left: tuple[int, ...]
) -> str:
    key = "\n".join(_wrap(f"{heading}: {meaning}") for heading, meaning in meanings)
    return "\n\n".join([*(_table(title, rows, left) for title, rows in tables.items()), key])


def _table(title: str, rows: list[list[str]], left: tuple[int, ...]) -> str:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if j in left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join([printable(title), lines[0], "-" * len(lines[0]), *lines[1:]])


def _wrap(text: str) -> str:
    return textwrap.fill(text, 80)
