"""A suite's summary as plain text."""

import textwrap

import pandas as pd

from robustxai.report import reading

_LEFT_ALIGNED = (0, 2)


def summary_text(summary: pd.DataFrame) -> str:
    """A table for each dataset, with what the figures mean."""
    blocks = [
        _wrap(
            "How often the sensitive feature ranks first (top-1) or in the first three (top-3). "
            + reading.scope(summary)
        )
    ]
    for dataset, rows in reading.table_rows(summary).items():
        rows = [[_printable(cell) for cell in row] for row in [reading.HEADINGS, *rows]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if j in _LEFT_ALIGNED else cell.rjust(width)
                for j, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        ]
        blocks.append("\n".join([_printable(dataset), lines[0], "-" * len(lines[0]), *lines[1:]]))
    return "\n\n".join(blocks + [_wrap(note) for note in reading.notes(summary)])


def _wrap(text: str) -> str:
    return textwrap.fill(text, 80)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)
