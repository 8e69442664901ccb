"""Its picture."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.report.panels import panels, shared_legend
from robustxai.report.style import BLUE, GREY, STYLE, shorten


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
