"""The study's table and its picture. No stored result depends on them."""

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.report.panels import by_generator, panels, shared_legend
from robustxai.report.style import BLUE, GREY, INK, ORANGE, RED, STYLE, shorten
from robustxai.report.summaries import Column

COLUMNS = {
    "auc_with_memory": Column(
        "AUC+memory",
        ".2f",
        "The grade, of which 0.5 is best. It is the highest AUC of three discriminators: a "
        "forest, a forest that also knows each row's distance to the training rows, and that "
        "distance alone. The last two catch copying.",
    ),
    "auc": Column(
        "AUC", ".2f", "How well a 100-tree forest tells samples from held-out real rows."
    ),
    "auc_noise": Column(
        "±",
        ".2f",
        "How far chance may move those two in one seed. A perfect generator's grade averages "
        "0.5 plus a quarter of this.",
    ),
    "copies": Column("Copies", ".0%", "Samples that equal a training row."),
    "held_out_copies": Column("(real)", ".0%", "The same for held-out real rows."),
    "marginal_gap": Column(
        "Marginal",
        ".3f",
        "Mean Kolmogorov-Smirnov distance, or total variation, from the held-out columns.",
    ),
    "held_out_marginal_gap": Column("(real)", ".3f", "The same for the training rows."),
    "pairwise_gap": Column(
        "Pairwise", ".3f", "Mean total variation from the held-out pairs of columns."
    ),
    "held_out_pairwise_gap": Column("(real)", ".3f", "The same for the training rows."),
    "auc_lime": Column("lime", ".2f", "The grade of lime's queries."),
    "auc_kernel_shap": Column("shap", ".2f", "The grade of kernel-shap's queries."),
    "auc_ime": Column("ime", ".2f", "The grade of ime's queries."),
    "query_auc_noise": Column("±", ".2f", "How far chance may move those three."),
    "fit_seconds": Column("Fit s", ".1f", "Seconds to fit."),
    "fill_microseconds": Column("Fill us", ".1f", "Microseconds to fill one row."),
}

_MARKS = {"lime": (BLUE, "o"), "kernel-shap": (ORANGE, "s"), "ime": (RED, "x")}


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
        for name, (colour, mark) in _MARKS.items():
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
