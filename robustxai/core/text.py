"""Cells and lists, in words."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def show_cell(cell: Any) -> str:
    if pd.isna(cell):
        return "missing"
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if 1e6 <= abs(float(cell)) < 1e15 else f"{cell:.6g}"
    return str(cell).removesuffix(" 00:00:00")


def show_apart(*cells: Any) -> list[str]:
    """The cells, with as many digits as it takes to tell unequal ones apart."""
    words = [*map(show_cell, cells)]
    for digits in range(7, 18):
        if len(set(words)) < len(set(cells)):
            words = [
                f"{c:.{digits}g}" if isinstance(c, float | np.floating) else str(c) for c in cells
            ]
    return words


def show_beside(number: float, scale: float) -> str:
    """The number to as many places as give three digits of ``scale``."""
    return f"{number:z,.{max(0, 2 - int(np.floor(np.log10(abs(scale) or 1))))}f}"


def show_share(share: float) -> str:
    """A percentage that is rounded to 0 or 100 only if it is."""
    digits = next((d for d in range(5) if 10 ** (1 - d) <= 100 * min(share, 1 - share)), 0)
    return f"{share:.{digits}%}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """Past the first ``most``, the items are only counted."""
    names = list(items)
    if most is not None and len(names) > most:
        names[most:] = [f"{len(names) - most} more"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def counted(n: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {plural or noun + 's'}"


def printable(text: str) -> str:
    """The text without what a terminal would take for a command."""
    return "".join(char if char.isprintable() else "?" for char in text)


def spelling(cell: Any) -> Any:
    """What two ways to write one value share: 2134 and "02134", or "Male" and "MALE"."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    text = text.removesuffix(" 00:00:00")
    try:
        return text if len(text) > 15 or text == "nan" else float(text)
    except ValueError:
        return text


def as_spelt_in(wanted: Any, options: list[Any]) -> Any:
    """The one option that text such as a command's stands for, or else ``wanted`` itself."""
    if not isinstance(wanted, str) or wanted in options:
        return wanted
    alike = [option for option in options if spelling(option) == spelling(wanted)]
    return alike[0] if len(alike) == 1 else wanted
