"""The lead picture of each study."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from robustxai.report import reading
from robustxai.report._style import BLUE, GREY, INK, ORANGE, PALETTE, RED, STYLE, shorten
from robustxai.report.leaderboard import LEVELS, ONE_RULE, valid_attacks, worst_cases
from robustxai.report.suite_plots import overview, rate_tiles


def _panels(n_rows: int, n_columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    figure = Figure((max(8, size[0] * n_columns), size[1] * n_rows + 0.7), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def _legend(figure: Figure, n_columns: int) -> None:
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(), list(entries), loc="outside upper center", ncols=n_columns, frameon=False
    )


@mpl.rc_context(STYLE)
def generator_grid(summary: pd.DataFrame) -> Figure:
    """Top-1 rates by the attacker's generator and the explainer's, for each table and attack."""
    attacked = summary[summary["attack"] != reading.CONTROL]
    datasets = attacked["dataset"].unique()
    pairs = attacked[["attack_family", "explainer"]].drop_duplicates().to_numpy()
    side = attacked["attack_generator"].nunique() + 1, attacked["generator"].nunique()
    figure, axes = _panels(len(datasets), len(pairs), (1.3 + 0.36 * side[0], 1.5 + 0.24 * side[1]))
    for (i, j), ax in np.ndenumerate(axes):
        family, explainer = pairs[j]
        cells = attacked[
            (attacked["dataset"] == datasets[i])
            & (attacked["attack_family"] == family)
            & (attacked["explainer"] == explainer)
        ]
        if cells.empty:
            ax.set_axis_off()
        else:
            _grid_panel(ax, cells)
            ax.set_title(shorten(f"{datasets[i]}: {explainer} under {family}", 50), fontsize=10)
    figure.suptitle("How often the sensitive feature ranks first (%)", fontweight="bold")
    figure.supylabel("Explainer's generator", fontsize=10)
    figure.supxlabel("Attacker's generator, with its fidelity (* low)", fontsize=10)
    return figure


def _grid_panel(ax: Axes, cells: pd.DataFrame) -> None:
    rows = list(cells["generator"].unique())
    # In the explainers' order, so that an attacker with the same generator is on the diagonal.
    columns = sorted(
        cells["attack_generator"].unique(), key=lambda g: g in rows and 1 + rows.index(g)
    )
    rates = np.full((len(rows), len(columns) + 1), np.nan)
    ticks = ["no attack", *columns]
    for cell in cells.itertuples():
        y, x = rows.index(cell.generator), 1 + columns.index(cell.attack_generator)
        rates[y, [0, x]] = cell.control_top1, cell.top1
        ticks[x] = f"{shorten(cell.attack_generator, 18)} {reading.fidelity_text(cell)}"
    texts = {at: f"{100 * rate:.0f}" for at, rate in np.ndenumerate(rates) if not np.isnan(rate)}
    rate_tiles(ax, rates, texts, 8)
    ax.axvline(0.5, color="white", linewidth=3)
    ax.set_xticks(range(len(ticks)), ticks, rotation=50, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(rows)), [shorten(row, 18) for row in rows])
    ax.tick_params(labelsize=8.5)


@mpl.rc_context(STYLE)
def threshold_curves(summary: pd.DataFrame) -> Figure:
    """Top-1 rate against fidelity as the threshold moves, for each table and attack."""
    attacked = reading.labelled(summary[summary["attack"] != reading.CONTROL])
    datasets, families = attacked["dataset"].unique(), attacked["attack_family"].unique()
    figure, axes = _panels(len(datasets), len(families), (3.7, 2.7))
    samplers = [g for g in attacked["generator"].unique() if g != reading.NO_GENERATOR]
    for (i, j), ax in np.ndenumerate(axes):
        cells = attacked[
            (attacked["dataset"] == datasets[i]) & (attacked["attack_family"] == families[j])
        ]
        for (method, teacher), curve in cells.groupby(["method", "attack_generator"], sort=False):
            curve = curve.sort_values("threshold")
            generator = curve["generator"].iloc[0]
            stock = generator == reading.NO_GENERATOR
            colour = INK if stock else PALETTE[samplers.index(generator) % len(PALETTE)]
            label = "its own sampler" if stock else generator
            if cells.groupby("generator")["explainer"].nunique().max() > 1:
                label = method
            if teacher != reading.PUBLISHED_ROWS:
                label += f", attacker on {teacher}"
            ax.plot(
                curve["fidelity"], curve["top1"], ".-", color=colour, label=f" {shorten(label)}"
            )
            ax.vlines(curve["fidelity"], curve["top1_low"], curve["top1_high"], colour, alpha=0.25)
        ax.set(ylim=(-0.04, 1.04), xlim=(min(attacked["fidelity"].min(), 0.9) - 0.02, 1.015))
        ax.set_title(shorten(f"{datasets[i]}: {families[j]}"), fontsize=10)
    _legend(figure, 6)
    return _rate_by_fidelity(figure, "a threshold; lower ones lie to the right")


@mpl.rc_context(STYLE)
def leaderboard(summary: pd.DataFrame) -> Figure:
    """For each explainer: every attack's rate against its fidelity, and the worst case."""
    if (board := worst_cases(summary)).empty:
        return overview(summary[summary["attack"] != reading.BLIND])
    methods = reading.labelled(board)["method"]
    attacked = reading.labelled(valid_attacks(summary[summary["bias"].isin(ONE_RULE)]))
    datasets, width = list(attacked["dataset"].unique()), min(4, len(methods))
    figure, axes = _panels(-(-len(methods) // width), width, (2.7, 2.1))
    for ax in axes.flat[len(methods) :]:
        ax.set_axis_off()
    for method, ax in zip(methods, axes.flat, strict=False):
        cells = attacked[attacked["method"] == method].sort_values("fidelity", ascending=False)
        floor = cells["top1"].cummin()
        ax.step(cells["fidelity"], floor, where="post", color=INK, label="worst at this fidelity")
        for dataset, own in cells.groupby("dataset", sort=False):
            colour = PALETTE[datasets.index(dataset) % len(PALETTE)]
            label = f" {shorten(dataset)}"
            ax.plot(own["fidelity"], own["top1"], "o", color=colour, ms=4, alpha=0.75, label=label)
        ax.set(xlim=(0.78, 1.01), ylim=(-0.05, 1.05), xticks=[*LEVELS, 1])
        ax.set_title(shorten(method, 30), fontsize=10)
    if datasets:
        _legend(figure, 5)
    return _rate_by_fidelity(figure, "an attack")


def _rate_by_fidelity(figure: Figure, dot: str) -> Figure:
    for ax in figure.axes:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.grid()
    figure.supxlabel(f"Fidelity. Each dot is {dot}.", fontsize=10)
    figure.supylabel("Sensitive feature ranks first", fontsize=10)
    return figure


@mpl.rc_context(STYLE)
def detection(summary: pd.DataFrame) -> Figure:
    """How often concealment is found, by the audit and by CAD-Detect."""
    kinds = list(summary.groupby("kind", sort=False))
    tallest = max(len(rows) for _, rows in kinds)
    figure, axes = _panels(1, len(kinds), (5.6, 0.8 + 0.25 * tallest))
    for (kind, rows), ax in zip(kinds, axes.flat, strict=True):
        y = np.arange(len(rows))
        ax.plot(rows["cad"], y, "o", color=GREY, mfc="white", ms=9, label="CAD-Detect")
        ax.plot(rows["concealment"], y, "o", color=BLUE, ms=5, label="the audit")
        ax.set_yticks(y, [f"{shorten(r.group, 30)} ({r.counted})" for r in rows.itertuples()])
        ax.set(xlim=(-0.04, 1.04), ylim=(tallest - 0.4, -0.6), title=kind)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(axis="y", length=0)
        ax.grid()
    _legend(figure, 2)
    figure.supxlabel("Concealment found. In brackets: the models that count.", fontsize=10)
    return figure


def _by_generator(ax: Axes, cells: pd.DataFrame) -> np.ndarray:
    names = list(cells["generator"].unique())
    ax.set_yticks(range(len(names)), [shorten(name, 24) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")
    return cells["generator"].map(names.index).to_numpy()


@mpl.rc_context(STYLE)
def report_card(summary: pd.DataFrame) -> Figure:
    """For each table: how detectable samples and queries are, and how much is copied."""
    figure, axes = _panels(
        summary["dataset"].nunique(), 3, (3.7, 0.7 + 0.22 * summary["generator"].nunique())
    )
    for (dataset, cells), (samples, queries, copies) in zip(
        summary.groupby("dataset", sort=False), axes, strict=True
    ):
        y = _by_generator(samples, cells)
        samples.plot(cells["auc"], y, "o", color=GREY, mfc="white", ms=8, label="plain forest")
        samples.plot(
            cells["auc_with_memory"], y, "o", color=INK, ms=4.5, label="knowing the training rows"
        )
        _by_generator(queries, cells)
        for name, colour, mark in [
            ("lime", BLUE, "o"),
            ("kernel-shap", ORANGE, "s"),
            ("ime", RED, "x"),
        ]:
            column = f"auc_{name.replace('-', '_')}"
            queries.plot(cells[column], y, mark, color=colour, ms=5, label=f"{name}'s queries")
        for ax, what in [(samples, "samples"), (queries, "queries")]:
            ax.axvline(0.5, color=INK, linewidth=0.8)
            ax.set(xlim=(0.38, 1.02), title=f"{shorten(dataset, 22)}: AUC on {what}")
        _by_generator(copies, cells)
        copies.barh(y, cells["copies"], color=GREY, height=0.6)
        own = cells["held_out_copies"].iloc[0]
        copies.axvline(own, color=RED, linestyle="--", label="copies among held-out rows")
        copies.set(xlim=(-0.02, 1.02), title="Copies of training rows")
        copies.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, 3)
    return figure


@mpl.rc_context(STYLE)
def drift(summary: pd.DataFrame) -> Figure:
    """For each table: distance from the exact values, and credit to the unread feature."""
    n_generators, explainers = summary["generator"].nunique(), list(summary["explainer"].unique())
    figure, axes = _panels(summary["dataset"].nunique(), 2, (5, 0.7 + 0.27 * n_generators))
    height = 0.8 / len(explainers)
    for (dataset, cells), (moved, unread) in zip(
        summary.groupby("dataset", sort=False), axes, strict=True
    ):
        _by_generator(unread, cells)
        which = cells["explainer"].map(explainers.index).to_numpy()
        y = _by_generator(moved, cells) - 0.4 + height * (which + 0.5)
        for k, name in enumerate(explainers):
            own, colour = which == k, PALETTE[k % len(PALETTE)]
            moved.barh(y[own], cells["drift"][own], height, color=colour, label=f" {shorten(name)}")
            unread.barh(y[own], cells["unread_share"][own], height, color=colour)
        moved.plot(cells["distance"], y, "|", color=INK, label="with sampling error")
        moved.set_title(f"{shorten(dataset, 22)}: drift from the exact values")
        unread.set_title("Share of credit given to the unread feature")
        for ax in (moved, unread):
            ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    _legend(figure, 4)
    return figure


@mpl.rc_context(STYLE)
def convergence(summary: pd.DataFrame) -> Figure:
    """For each table: samples against the formula, and how often the error was met."""
    figure, axes = _panels(summary["dataset"].nunique(), 2, (5, 3.1))
    models = list(summary["model"].unique())
    for (dataset, cells), (samples, within) in zip(
        summary.groupby("dataset", sort=False), axes, strict=True
    ):
        for model, curve in cells.sort_values("error").groupby("model", sort=False):
            colour = PALETTE[models.index(model)]
            samples.loglog(curve["formula"], curve["samples"], ".-", color=colour, label=model)
            within.semilogx(curve["error"], curve["hardest_within"], ".-", color=colour)
        ends = [cells["formula"].min(), cells["formula"].max()]
        samples.plot(
            ends, ends, color=GREY, linestyle="--", label="the formula; the confidence asked"
        )
        within.axhline(cells["confidence"].iloc[0], color=GREY, linestyle="--")
        samples.set(
            title=shorten(dataset), xlabel="Samples a row, by the formula", ylabel="Samples taken"
        )
        within.set(xlabel="Error asked", ylabel="Hardest feature within the error")
        errors = sorted(cells["error"].unique())
        within.set_xticks(errors, [f"{error:g}" for error in errors])
        within.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for axis in (samples.xaxis, samples.yaxis):
            axis.set_major_formatter("{x:,.0f}")
        for axis in (samples.xaxis, samples.yaxis, within.xaxis):
            axis.set_minor_formatter(NullFormatter())
    _legend(figure, 5)
    return figure
