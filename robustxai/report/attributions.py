"""Bars of attributions."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from robustxai.report._style import BLUE, GREY, INK, RED, STYLE, shorten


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
