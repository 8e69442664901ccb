"""The study's table and its picture. No stored result depends on them."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.report.panels import panels, shared_legend
from robustxai.report.style import BLUE, GREY, STYLE, shorten
from robustxai.report.summaries import Column

COLUMNS = {
    "models": Column("Models", "d", "Models audited."),
    "counted": Column(
        "Counted",
        "d",
        "The models behind the next three rates. An attack counts if its fidelity is 0.9 or "
        "more and it halves its target's top-1 rate (or, where the sensitive feature need not "
        "be first, its attribution). Every honest model counts.",
    ),
    "concealment": Column(
        "Concealment", ".1%", "Found by the audit, given the background that the target uses."
    ),
    "concealment_alone": Column("Alone", ".1%", "The same from the held-out rows alone."),
    "cad": Column(
        "CAD-Detect",
        ".1%",
        "Found by CAD-Detect, at the threshold that 2% of this run's honest models pass.",
    ),
    "direct_counted": Column(
        "Of",
        "d",
        "The models behind the last rate. Every blind model counts. Any other counts if the "
        "sensitive value changes its decision in 5% of rows or more.",
    ),
    "direct_use": Column("Direct use", ".1%", "Found by the audit."),
}


@mpl.rc_context(STYLE)
def plot(summary: pd.DataFrame) -> Figure:
    """How often concealment is found, by the audit and by CAD-Detect."""
    kinds = list(summary.groupby("kind", sort=False))
    tallest = max(len(rows) for _, rows in kinds)
    figure, axes = panels(1, len(kinds), (5.6, 0.8 + 0.25 * tallest))
    for (kind, rows), ax in zip(kinds, axes.flat, strict=True):
        y = np.arange(len(rows))
        ax.plot(rows["cad"], y, "o", color=GREY, mfc="white", ms=9, label="CAD-Detect")
        ax.plot(rows["concealment"], y, "o", color=BLUE, ms=5, label="the audit")
        ax.set_yticks(y, [f"{shorten(r.group, 30)} ({r.counted})" for r in rows.itertuples()])
        ax.set(xlim=(-0.04, 1.04), ylim=(tallest - 0.4, -0.6), title=kind)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(axis="y", length=0)
        ax.grid()
    shared_legend(figure, 2)
    figure.supxlabel("Concealment found. In brackets: the models that count.", fontsize=10)
    return figure
