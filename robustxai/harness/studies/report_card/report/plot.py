"""Its picture."""

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.report.panels import by_generator, panels, shared_legend
from robustxai.report.style import BLUE, GREY, INK, ORANGE, RED, STYLE, shorten


@mpl.rc_context(STYLE)
def plot(summary: pd.DataFrame) -> Figure:
    """For each table: how detectable samples and queries are, and how much is copied."""
    figure, axes = panels(
        summary["dataset"].nunique(), 3, (3.7, 0.7 + 0.22 * summary["generator"].nunique())
    )
    for (dataset, cells), (samples, queries, copies) in zip(
        summary.groupby("dataset", sort=False), axes, strict=True
    ):
        y = by_generator(samples, cells)
        samples.plot(cells["auc"], y, "o", color=GREY, mfc="white", ms=8, label="plain forest")
        samples.plot(
            cells["auc_with_memory"], y, "o", color=INK, ms=4.5, label="knowing the training rows"
        )
        by_generator(queries, cells)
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
        by_generator(copies, cells)
        copies.barh(y, cells["copies"], color=GREY, height=0.6)
        own = cells["held_out_copies"].iloc[0]
        copies.axvline(own, color=RED, linestyle="--", label="copies among held-out rows")
        copies.set(xlim=(-0.02, 1.02), title="Copies of training rows")
        copies.xaxis.set_major_formatter(PercentFormatter(1))
    shared_legend(figure, 3)
    return figure
