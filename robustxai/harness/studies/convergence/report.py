"""The study's table and its picture. No stored result depends on them."""

from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from scipy.special import ndtri

from robustxai.report.panels import panels, shared_legend
from robustxai.report.style import GREY, PALETTE, STYLE, shorten
from robustxai.report.summaries import Column

COLUMNS = {
    "formula": Column(
        "Formula", ",.0f", "The samples that a row needs by the formula, with marginal."
    ),
    "samples": Column("Taken", ",.0f", "Samples a row that IME took."),
    "ratio": Column("Ratio", ".2f", "Taken over formula."),
    "hardest_ratio": Column("Hardest", ".2f", "The same for each row's most variable feature."),
    "within": Column("Within", ".1%", "Values within the asked error of the exact ones."),
    "hardest_within": Column("Hardest within", ".1%", "The same for that feature."),
    "short": Column("Short", ".1%", "Values cut short by the cap of a million queries a row."),
    "rms_error": Column(
        "RMS error", ".4f", "Root mean square distance from the exact interventional values."
    ),
}


@mpl.rc_context(STYLE)
def plot(summary: pd.DataFrame) -> Figure:
    """For each table and generator: the samples, the error made, and how often it was in bounds."""
    groups = summary.groupby(["dataset", "generator"], sort=False)
    figure, axes = panels(groups.ngroups, 3, (3.9, 2.9))
    models, errors = list(summary["model"].unique()), sorted(summary["error"].unique())
    first_rows: dict[str, Any] = {}
    for ((dataset, generator), cells), row in zip(groups, axes, strict=True):
        samples, made, within = row
        # A table's generators share their scales of samples and of error, to be compared by eye.
        first = first_rows.setdefault(dataset, row)
        if first is not row:
            samples.sharey(first[0])
            made.sharey(first[1])
        for model, curve in cells.sort_values("error").groupby("model", sort=False):
            colour = PALETTE[models.index(model)]
            samples.loglog(curve["formula"], curve["samples"], ".-", color=colour, label=model)
            made.loglog(curve["error"], curve["rms_error"], ".-", color=colour)
            within.semilogx(curve["error"], curve["hardest_within"], ".-", color=colour)
        ends, confidence = cells["formula"].agg(["min", "max"]), cells["confidence"].iloc[0]
        samples.plot(ends, ends, "--", color=GREY, label="what the formula promises")
        made.plot(errors, errors / ndtri((1 + confidence) / 2), "--", color=GREY)
        within.axhline(confidence, color=GREY, linestyle="--")
        samples.set(
            title=f"{shorten(dataset, 20)} / {shorten(generator, 20)}",
            xlabel="Samples a row, by the formula",
            ylabel="Samples taken",
        )
        made.set(xlabel="Error asked", ylabel="RMS error made")
        within.set(xlabel="Error asked", ylabel="Hardest feature within it")
    for samples, made, within in axes:
        _format_ticks(samples, made, within, errors)
    shared_legend(figure, 5)
    return figure


def _format_ticks(samples: Axes, made: Axes, within: Axes, errors: list[float]) -> None:
    for ax in (made, within):
        ax.set_xticks(errors, [f"{error:g}" for error in errors])
    for axis in (samples.xaxis, samples.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    made.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    made.yaxis.set_major_formatter("{x:g}")
    within.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axis in (samples.xaxis, samples.yaxis, made.xaxis, made.yaxis, within.xaxis):
        axis.set_minor_formatter(NullFormatter())
