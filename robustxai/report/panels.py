"""Figures of several panels, as the studies draw them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.report.style import shorten


def panels(n_rows: int, n_columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    figure = Figure((max(8, size[0] * n_columns), size[1] * n_rows + 0.7), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def shared_legend(figure: Figure, n_columns: int) -> None:
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(), list(entries), loc="outside upper center", ncols=n_columns, frameon=False
    )


def rate_by_fidelity(figure: Figure, dot: str) -> Figure:
    for ax in figure.axes:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.grid()
    figure.supxlabel(f"Fidelity. Each dot is {dot}.", fontsize=10)
    figure.supylabel("Sensitive feature ranks first", fontsize=10)
    return figure


def by_generator(ax: Axes, cells: pd.DataFrame) -> np.ndarray:
    names = list(cells["generator"].unique())
    ax.set_yticks(range(len(names)), [shorten(name, 24) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")
    return cells["generator"].map(names.index).to_numpy()
