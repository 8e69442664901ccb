"""Plots of attributions."""

from typing import cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustxai.core.text import show_cell
from robustxai.report._style import BLUE, GREY, INK, RED, STYLE, shorten

_MAX_LEVELS = 10


def attribution_bars(
    bars: pd.DataFrame, *, title: str, label: str, note: str, max_features: int, ax: Axes | None
) -> Axes:
    """Draw the largest of ``bars["value"]``, with intervals if it has ``low`` and ``high``.

    Every bar starts from zero: nothing is stacked, because slopes do not add up.
    """
    shown = bars.iloc[np.argsort(-bars["value"].abs().to_numpy(), kind="stable")[:max_features]]
    if len(shown) < len(bars):
        label += f" (largest {len(shown)} of {len(bars)})"
    with plt.rc_context(STYLE):
        if ax is None:
            _, ax = plt.subplots(figsize=(8, 1.3 + 0.32 * len(shown)), layout="constrained")
        places = np.arange(len(shown))
        ax.barh(places, shown["value"], color=np.where(shown["value"] < 0, RED, BLUE), height=0.7)
        if "low" in shown and (bounded := np.isfinite(shown["low"]).to_numpy()).any():
            ax.hlines(places[bounded], shown["low"][bounded], shown["high"][bounded], color=INK)
            label += ", with 95% intervals"
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set_yticks(places, [shorten(name) for name in shown.index], parse_math=False)
        ax.set_ylim(len(shown) - 0.4, -0.6)
        ax.set_xlabel(f"{label}\n{note}".strip(), parse_math=False)
        ax.set_title(shorten(title, 80), parse_math=False, fontsize=10)
    return ax


def blank_axes(n_bars: int) -> Axes:
    """Axes for a page, which pyplot does not keep."""
    with plt.rc_context(STYLE):
        return Figure((6.5, 1.5 + 0.3 * n_bars), layout="constrained").add_subplot()


def dependence(cells: pd.Series, values: np.ndarray, label: str) -> Figure:
    """One feature's attribution in each row, against its value there."""
    with plt.rc_context(STYLE):
        ax = Figure((6.5, 3.2), layout="constrained").add_subplot()
        if cells.dtype.kind in "iufM" and cells.nunique() > 2:
            present = cells.notna().to_numpy()
            ax.plot(cells[present], values[present], "o", color=BLUE, ms=4, alpha=0.6)
            name = shorten(cells.name) + f" ({(~present).sum()} missing)" * (not present.all())
            ax.set(xlabel=name, ylabel=label)
            ax.axhline(0, color=GREY, linewidth=0.8)
            return cast(Figure, ax.figure)
        words = pd.Series([*map(show_cell, cells)])
        levels = words.value_counts().index[:_MAX_LEVELS]
        for place, level in enumerate(levels):
            own = values[words == level]
            ax.plot(own, place + np.linspace(-0.2, 0.2, len(own)), "o", color=BLUE, ms=4, alpha=0.6)
        ax.set_yticks(range(len(levels)), [shorten(level, 28) for level in levels])
        ax.set(xlabel=label, title=shorten(cells.name), ylim=(len(levels) - 0.5, -0.5))
        ax.axvline(0, color=GREY, linewidth=0.8)
        return cast(Figure, ax.figure)
