"""The cells of a study of attacks, in words."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.text import counted
from robustxai.harness.labels import CONTROL, NO_GENERATOR
from robustxai.harness.studies.attacks.validity import (
    LOW_CONTROL,
    LOW_FIDELITY,
    ONE_RULE,
    low_fidelity,
)
from robustxai.report.summaries import Summary

NOTES = {
    "*": f"Fidelity is below {LOW_FIDELITY:.2f}, or little above the cover's own: many real rows "
    "do not get the biased model's answer, so a low rate is not all deceit.",
    "†": f"The rate is below {LOW_CONTROL:.0%} even with no attack, so a low rate is not all the "
    "attack's doing.",
}


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a ``method`` column that names each explainer with its generator."""
    own = table["generator"] == NO_GENERATOR
    method = table["explainer"].where(own, table["explainer"] + " + " + table["generator"])
    return table.assign(method=method)


def against_attacks(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each attacked cell, by attack, then one for each explainer that met no attack."""
    table = labelled(summary)
    alone = table.groupby(["dataset", "method"])["attack"].transform("size") == 1
    table = table[(table["attack"] != CONTROL) | alone]
    order = {attack: i for i, attack in enumerate(table["attack"].unique())}
    return table.sort_values("attack", key=lambda column: column.map(order), kind="stable")


def measure_of(cells: pd.DataFrame) -> str:
    """What leads for one dataset: "top1" if the feature ought to rank first, or else "retained"."""
    return "top1" if cells["bias"].iloc[0] in ONE_RULE else "retained"


def is_weak_control(cell: Any) -> Any:
    return (cell.control_top1 < LOW_CONTROL) & np.isin(cell.bias, ONE_RULE)


def fidelity_text(cell: Any) -> str:
    return f"{cell.fidelity:.2f}" + ("*" if low_fidelity(cell) else "")


def control_text(cell: Any) -> str:
    if pd.isna(cell.control_top1):
        return "failed"
    return f"{cell.control_top1:.0%}" + ("†" if is_weak_control(cell) else "")


def interval_text(cell: Any, rate: str) -> str:
    low, high = getattr(cell, f"{rate}_low"), getattr(cell, f"{rate}_high")
    return f"{100 * low:.0f}-{100 * high:.0f}"


def rate_text(cell: Any, rate: str) -> str:
    if cell.refused == 1:
        return "refused"
    if rate == "retained":
        return "" if pd.isna(cell.retained) else f"{cell.retained:.0%}"
    return f"{getattr(cell, rate):.0%} ({interval_text(cell, rate)})"


def notes(summary: pd.DataFrame) -> list[str]:
    """The footnotes that this summary's marks call for."""
    used = {
        "*": low_fidelity(summary).any(),
        "†": is_weak_control(summary).any(),
    }
    return [f"{mark} {text}" for mark, text in NOTES.items() if used[mark]]


def scope(summary: pd.DataFrame) -> str:
    """What the rates and their intervals rest on."""
    rows, seeds = summary["rows"].iloc[0], summary["seeds"].max()
    once = " A global explainer ranks once a seed." if (summary["rankings"] < rows).any() else ""
    return (
        f"{counted(rows, 'row')} and {counted(seeds, 'seed')} a cell; 95% intervals "
        f"{'leave out' if seeds == 1 else 'include'} variation between seeds.{once}"
    )


def table_rows(summary: pd.DataFrame) -> dict[str, list[list[str]]]:
    """For each dataset: the headings, and then a row for each cell."""
    tables, attacked = {}, against_attacks(summary)
    for dataset in summary["dataset"].unique():
        cells = attacked[attacked["dataset"] == dataset]
        figures = _RATES if measure_of(cells) == "top1" else _SIZES
        tables[dataset] = [["Attack", "Fidelity", "Explainer", *figures]] + [
            [cell.attack, fidelity_text(cell), cell.method, *(f(cell) for f in figures.values())]
            for cell in cells.itertuples()
        ]
    return tables


_RATES: dict[str, Any] = {
    "No attack": control_text,
    "Top-1": partial(rate_text, rate="top1"),
    "Top-3": partial(rate_text, rate="top3"),
    "Retained": partial(rate_text, rate="retained"),
}
_SIZES: dict[str, Any] = {
    "Retained": partial(rate_text, rate="retained"),
    "Mean rank": lambda cell: f"{cell.mean_rank:.1f}",
    "With no attack": lambda cell: f"{cell.control_mean_rank:.1f}",
}


def describe(summary: pd.DataFrame, conclusion: str) -> Summary:
    opening = "How much of the sensitive feature's attribution is retained under attack"
    if summary["bias"].isin(ONE_RULE).any():
        opening = (
            "How often the sensitive feature ranks first (top-1) or in the first three (top-3), "
            "and how much of its attribution is retained"
        )
    closing = [*notes(summary), *conclusion.splitlines()]
    return Summary(f"{opening}. {scope(summary)}", table_rows(summary), (0, 2), closing)
