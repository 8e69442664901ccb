"""The leaderboard's picture."""

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from robustxai.harness.labels import BLIND
from robustxai.harness.studies.attacks.ranking import LEVELS, worst_cases
from robustxai.harness.studies.attacks.report import wording
from robustxai.harness.studies.attacks.report.plots import overview
from robustxai.harness.studies.attacks.validity import ONE_RULE, valid_attacks
from robustxai.report.panels import panels, rate_by_fidelity, shared_legend
from robustxai.report.style import INK, PALETTE, STYLE, shorten


@mpl.rc_context(STYLE)
def plot(summary: pd.DataFrame) -> Figure:
    """For each explainer: every attack's rate against its fidelity, and the worst case."""
    if (board := worst_cases(summary)).empty:
        return overview(summary[summary["attack"] != BLIND])
    methods = wording.labelled(board)["method"]
    attacked = wording.labelled(valid_attacks(summary[summary["bias"].isin(ONE_RULE)]))
    datasets, width = list(attacked["dataset"].unique()), min(4, len(methods))
    figure, axes = panels(-(-len(methods) // width), width, (2.7, 2.1))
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
        shared_legend(figure, 5)
    return rate_by_fidelity(figure, "an attack")
