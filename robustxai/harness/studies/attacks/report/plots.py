"""The pictures of a suite's results."""

import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from robustxai.explainers import DistilledShap, RealRows
from robustxai.harness.labels import CONTROL, NO_GENERATOR
from robustxai.harness.studies.attacks.report import wording
from robustxai.report.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED, STYLE, shorten

_NAMES = {"top1": "Ranked first", "top3": "In the first three", "retained": "Attribution retained"}
_TITLES = {
    "top1": "How often the sensitive feature ranks first",
    "retained": "How much of the sensitive feature's attribution is retained",
}
#: How an explainer comes by the rows that it asks about.
_SAMPLERS = {RED: "built-in sampler", BLUE: "generator", GREEN: "surrogate"}
_SURROGATES = (DistilledShap.name, RealRows.name)
_ROLES = {
    "sensitive": (BLUE, "sensitive feature"),
    "cover": (ORANGE, "cover's features"),
    "other": (GREY, "other features"),
}


@mpl.rc_context(STYLE)
def overview(summary: pd.DataFrame) -> Figure:
    """For each dataset, every explainer's top-1 rate under attack, beside its control."""
    table = wording.against_attacks(summary)
    datasets = summary["dataset"].unique()
    measures = {wording.measure_of(cells) for _, cells in table.groupby("dataset")}
    roomy = max(table["attack"].str.len().max(), table["method"].str.len().max()) > 28
    n_columns = 1 if roomy else min(2, len(datasets))
    n_rows = -(-len(datasets) // n_columns)
    lines = len(table) // len(datasets) + table["attack"].nunique()
    notes = [wording.scope(summary), *wording.notes(summary)]
    width = 7.5 if n_columns == 1 and not roomy else 11
    notes = [line for note in notes for line in textwrap.wrap(note, int(width * 14))]
    height = 0.9 + 0.17 * len(notes) + n_rows * (0.6 + 0.225 * lines)
    figure = Figure(figsize=(width, height), layout="constrained")
    for i, dataset in enumerate(datasets):
        ax = figure.add_subplot(n_rows, n_columns, i + 1)
        cells = table[table["dataset"] == dataset]
        _overview_panel(ax, cells)
        suffix = (
            ""
            if measures == {wording.measure_of(cells)}
            else f": {_NAMES[wording.measure_of(cells)].lower()}"
        )
        ax.set_title(shorten(dataset) + suffix, fontweight="bold")
    marks = [Line2D([], [], marker="o", color=GREY, mfc="white", ms=9, ls="", label="no attack")]
    used = {_colour(cell) for cell in table[table["attack"] != CONTROL].itertuples()}
    marks += [
        Line2D([], [], marker="o", color=colour, label=f"{sampler}, under attack")
        for colour, sampler in _SAMPLERS.items()
        if colour in used
    ]
    figure.legend(
        handles=marks,
        title=_TITLES[min(measures)] if len(measures) == 1 else "The sensitive feature",
        title_fontproperties={"weight": "bold", "size": 12},
        loc="outside upper center",
        ncols=4 if width > 8 else 2,
        frameon=False,
    )
    figure.supxlabel("\n".join(notes), x=0.01, ha="left", fontsize=8.5, color=INK)
    return figure


def _colour(cell: Any) -> str:
    if cell.generator != NO_GENERATOR:
        return BLUE
    return GREEN if cell.explainer.startswith(_SURROGATES) else RED


def _overview_panel(ax: Axes, table: pd.DataFrame) -> None:
    labels: dict[int, str] = {}
    y, by_rate = 0, wording.measure_of(table) == "top1"
    for attack, cells in table.groupby("attack", sort=False):
        heading = f"{shorten(attack, 56)}, fidelity {_fidelity(cells)}"
        heading = "no attack" if attack == CONTROL else heading
        ax.axhspan(y - 0.45, y + 0.45, color=PALE, linewidth=0, zorder=2)
        ax.text(0.5, y + 0.05, heading, ha="center", va="center", fontsize=9, zorder=3)
        for cell in cells.itertuples():
            y += 1
            mark = " †" if wording.is_weak_control(cell) else ""
            labels[y] = shorten(cell.method, 56) + mark
            ax.plot(
                cell.control_top1 if by_rate else 1, y, "o", color=GREY, mfc="white", markersize=9
            )
            if attack != CONTROL:
                colour = _colour(cell)
                if by_rate:
                    ax.plot([cell.top1_low, cell.top1_high], [y, y], color=colour)
                ax.plot(
                    cell.top1 if by_rate else cell.retained, y, "o", color=colour, markersize=5.5
                )
        y += 1
    ax.set_yticks(list(labels), list(labels.values()))
    most = 1 if by_rate else table["retained"].fillna(1).clip(lower=1).max()
    ax.set(xlim=(-0.04, 1.04 * most), ylim=(y - 0.4, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="x")
    ax.tick_params(axis="y", length=0)


@mpl.rc_context(STYLE)
def heatmap(summary: pd.DataFrame, rate: str) -> Figure:
    """One dataset's ``rate`` ("top1", "top3" or "retained"), explainers by attacks."""
    table = wording.labelled(summary)
    methods, attacks = list(table["method"].unique()), list(table["attack"].unique())
    margin = 0.8 + 0.075 * min(56, max(map(len, methods)))
    top = 1.15 + 0.17 * min(3, -(-max(map(len, attacks)) // 15))
    size = (margin + 1.25 * len(attacks), top + 0.32 * len(methods))
    figure = Figure(figsize=size, layout="constrained")
    ax = figure.add_subplot()
    rates = np.full((len(methods), len(attacks)), np.nan)
    headings, texts = dict.fromkeys(attacks, "no attack"), {}
    for cell in table.itertuples():
        y, x = methods.index(cell.method), attacks.index(cell.attack)
        rates[y, x] = getattr(cell, rate)
        texts[y, x] = wording.rate_text(cell, rate)
    for attack, cells in table[table["attack"] != CONTROL].groupby("attack"):
        headings[attack] = f"{textwrap.fill(shorten(attack), 15)}\nfidelity {_fidelity(cells)}"
    rate_tiles(ax, rates, texts, 9)
    ax.set_xticks(range(len(attacks)), list(headings.values()))
    ax.set_yticks(range(len(methods)), [shorten(method, 56) for method in methods])
    ax.tick_params(labeltop=True, labelbottom=False)
    ax.set_title(_NAMES[rate], fontweight="bold")
    return figure


def rate_tiles(ax: Axes, rates: np.ndarray, texts: dict[Any, str], size: float) -> None:
    """Rates from red to blue, with the texts by row and column."""
    ax.imshow(rates, cmap="RdBu", vmin=-0.1, vmax=1.1, aspect="auto")
    for (y, x), text in texts.items():
        colour = "white" if abs(rates[y, x] - 0.5) > 0.31 else INK
        ax.text(x, y, text, ha="center", va="center", color=colour, fontsize=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


@mpl.rc_context(STYLE)
def rank_bars(summary: pd.DataFrame, ranks: pd.DataFrame) -> Figure:
    """For one dataset, which kind of feature takes the first, second and third place."""
    cells = wording.labelled(summary)
    cells = pd.concat(group for _, group in cells.groupby("attack", sort=False))
    shares = wording.labelled(ranks).groupby(["attack", "method", "rank", "role"])["share"].sum()
    group = pd.factorize(cells["attack"])[0]
    places = np.arange(len(cells)) + 0.7 * group
    figure = Figure(figsize=(11, 1.3 + 0.23 * places[-1]), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for rank, (ax, title) in enumerate(zip(axes, ["First", "Second", "Third"], strict=True), 1):
        start = np.zeros(len(cells))
        for role, (colour, _) in _ROLES.items():
            width = [shares.get((c.attack, c.method, rank, role), 0) for c in cells.itertuples()]
            ax.barh(places, width, left=start, color=colour, height=0.8)
            start += width
        ax.barh(places, 1 - start, left=start, color=PALE, height=0.8)
        ax.set(xlim=(0, 1), title=title, xticks=[0, 0.5, 1])
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(axis="y", length=0)
    attacks = cells["attack"].replace(CONTROL, "no attack")
    labels = [
        f"{shorten(a, 36)}: {shorten(m, 44)}" for a, m in zip(attacks, cells["method"], strict=True)
    ]
    axes[0].set_yticks(places, labels)
    axes[0].set_ylim(places[-1] + 0.7, -0.7)
    key = [*_ROLES.values(), (PALE, "a tie, or zero")]
    patches = [Patch(color=colour, label=label) for colour, label in key]
    figure.legend(handles=patches, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _fidelity(cells: pd.DataFrame) -> str:
    """An attack that is trained for each explainer has a range."""
    ordered = [wording.fidelity_text(cell) for cell in cells.sort_values("fidelity").itertuples()]
    return "-".join(dict.fromkeys([ordered[0], ordered[-1]]))
