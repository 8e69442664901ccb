"""A suite's summary, for a terminal or a notebook."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from robustxai.core.text import printable
from robustxai.report import reading
from robustxai.report.leaderboard import MEANINGS, leaderboard_tables
from robustxai.report.studies import COLUMNS, study_tables


@dataclass(frozen=True)
class Summary:
    opening: str
    #: By title: the headings, and then the rows.
    tables: dict[str, list[list[str]]]
    #: The columns that hold words.
    left: tuple[int, ...]
    key: list[str]

    @property
    def text(self) -> str:
        tables = (_table(title, rows, self.left) for title, rows in self.tables.items())
        key = "\n".join(textwrap.fill(line, 80) for line in self.key)
        return "\n\n".join(filter(None, [textwrap.fill(self.opening, 80), *tables, key]))

    @property
    def parts(self) -> Iterator[str | pd.DataFrame]:
        yield self.opening
        for title, (headings, *rows) in self.tables.items():
            yield from (title, pd.DataFrame(rows, [""] * len(rows), headings))
        yield from self.key


def of_attacks(summary: pd.DataFrame) -> Summary:
    opening = "How often the sensitive feature ranks first (top-1) or in the first three (top-3). "
    tables = {name: [reading.HEADINGS, *rows] for name, rows in reading.table_rows(summary).items()}
    return Summary(opening + reading.scope(summary), tables, (0, 2), reading.notes(summary))


def of_leaderboard(summary: pd.DataFrame) -> Summary:
    return Summary("", leaderboard_tables(summary), (0, 1, 2, 3), _key(MEANINGS.items()))


def of_study(study: str, summary: pd.DataFrame) -> Summary:
    meanings = ((column.heading, column.meaning) for column in COLUMNS[study].values())
    return Summary("", study_tables(study, summary), (0,), _key(meanings))


def _key(meanings: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{heading}: {meaning}" for heading, meaning in meanings]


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
