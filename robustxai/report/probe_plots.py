"""Plots of predictive comparisons, adversarial rows and random rows."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from robustxai.core.types import FloatArray
from robustxai.report.dependence_plots import sized, surface
from robustxai.report.style import BLUE, GREY, INK, PALE, PALETTE, RED, STYLE, shorten


@mpl.rc_context(STYLE)
def impacts(table: pd.DataFrame, output: str, most: int, figure: Figure | None) -> Figure:
    """The absolute impact spans both sides, so a point that falls short of it means mixed signs."""
    shown = table.sort_values("impact_abs", ascending=False, kind="stable").head(most)
    figure = sized(figure, 7, 1.7 + 0.3 * len(shown))
    ax, places, size = figure.add_subplot(), np.arange(len(shown)), shown["impact_abs"]
    ax.barh(places, 2 * size, 0.7, -size, color=PALE, label="± absolute impact")
    for side in (-size, size):
        ax.errorbar(side, places, xerr=1.96 * shown["impact_abs_stderr"], ls="", color=GREY, lw=1)
    margins = 1.96 * shown["impact_stderr"]
    ax.errorbar(shown["impact"], places, xerr=margins, fmt="o", color=BLUE, label="impact")
    ax.axvline(0, color=GREY, linewidth=0.8)
    names = [shorten(n, 32) + (" (not measured)" if np.isnan(s) else "") for n, s in size.items()]
    ax.set_yticks(places, names)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    part = f" (largest {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    ax.set_xlabel(f"Mean change in the {shorten(output)},\nwith 95% intervals{part}")
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    return figure


@mpl.rc_context(STYLE)
def surfaces(
    panels: list[tuple[pd.DataFrame, tuple[int, int]]],
    title: str,
    output: str,
    ringed: str | None,
    figure: Figure | None,
) -> Figure:
    """Each surface with a ring at one cell, all on one scale of colours.

    ``ringed`` takes the place of that cell's own labels.
    """
    wide = min(len(panels), 3)
    high = -(-len(panels) // wide)
    figure = sized(figure, 1.2 + 3.6 * wide, 0.5 + 3.2 * high)
    norm = Normalize()
    norm.autoscale(np.ma.masked_invalid(np.concatenate([v.to_numpy().ravel() for v, _ in panels])))
    for k, (values, (row, column)) in enumerate(panels):
        ax = figure.add_subplot(high, wide, k + 1)
        if ringed is not None:
            up, across = _with(values.index, row, ringed), _with(values.columns, column, ringed)
            values = pd.DataFrame(values.to_numpy(), up, across)
        mesh = surface(ax, values, norm)
        ax.plot(column, row, "o", ms=10, mfc="none", mec=RED, mew=2.2)
    figure.colorbar(mesh, ax=figure.axes, label=shorten(output, 36), aspect=15 * high)
    figure.suptitle(shorten(title, 60), fontsize=10)
    return figure


def _with(labels: pd.Index, place: int, words: str) -> pd.Index:
    if labels.name is None:  # the blank axis of a single feature's line
        return labels
    return labels.astype(object).delete(place).insert(place, words)


@mpl.rc_context(STYLE)
def ranked(predictions: dict[str, FloatArray], output: str, figure: Figure | None) -> Figure:
    """Each kind's outputs against their rank, with the tails stretched so that single rows show."""
    figure = sized(figure, 7, 3.8)
    ax = figure.add_subplot(xscale="logit", ylabel=shorten(output, 38))
    for (kind, outputs), colour in zip(predictions.items(), [INK, *PALETTE], strict=False):
        if n := len(outputs):
            tail = np.geomspace(1, (n + 1) / 2, 300).astype(np.int64) - 1
            ranks = np.union1d(tail, n - 1 - tail)
            ax.plot((ranks + 0.5) / n, outputs[ranks], color=colour, label=kind)
    shares = [1e-5, 1e-3, 0.1, 0.5, 0.9, 1 - 1e-3, 1 - 1e-5]
    ax.set_xticks(shares, [f"{100 * share:g}%" for share in shares])
    ax.minorticks_off()
    ax.set_xlabel("share of the rows with a lower output")
    ax.legend(fontsize=9, frameon=False)
    return figure
