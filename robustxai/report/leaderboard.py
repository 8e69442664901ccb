"""Explainers ranked by their worst result."""

from typing import Any

import numpy as np
import pandas as pd

from robustxai.report import reading

LEVELS = (0.8, 0.9, 0.95)
ONE_RULE = ("rule", "own")
_OTHER_BIAS_FIDELITY = 0.9

MEANINGS = {
    "Worst at a fidelity": "The lowest top-1 rate on any table, over the attacks that reach this "
    'fidelity, with the attack behind it; "untested" if none does. A refusal to rank counts as 0. '
    "Being the lowest of many noisy rates, it errs on the low side.",
    "Mean": "The mean top-1 rate over all attacks and tables, which breaks ties.",
    "No attack": "The lowest top-1 rate on any table with the biased model undisguised.",
    "Blind": "The highest share of rows, on any table, in which the sensitive feature wrongly "
    "ranks first for a model that follows the bias through proxies and never reads it.",
    "Queries, ms": "The cost of a row with no attack, building the explainer included.",
}


def valid_attacks(summary: pd.DataFrame) -> pd.DataFrame:
    """The attacked cells in which the biased model still decides most contested rows."""
    attacked = summary[~summary["attack"].isin([reading.CONTROL, reading.BLIND])]
    return attacked[~reading.close_to_cover(attacked)]


def worst_cases(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each explainer and generator, the sturdiest first."""
    summary = summary[summary["bias"].isin(ONE_RULE)]
    rows = []
    for (explainer, generator), cells in summary.groupby(["explainer", "generator"], sort=False):
        row: dict[str, Any] = {"explainer": explainer, "generator": generator}
        attacked = valid_attacks(cells).sort_values(["top1", "fidelity"], ascending=[True, False])
        for level in LEVELS:
            worst = next(attacked[attacked["fidelity"] >= level - 1e-9].itertuples(), None)
            for key in ("top1", "attack", "dataset", "refused"):
                row[f"{key}_at_{100 * level:.0f}"] = getattr(worst, key, np.nan)
        control = cells[cells["attack"] == reading.CONTROL]
        explained = (control["rows"] * control["seeds"]).sum() or np.nan
        rows.append(
            row
            | {
                "control_top1": control["top1"].min(),
                "blind_top1": cells.loc[cells["attack"] == reading.BLIND, "top1"].max(),
                "queries": control["queries"].sum() / explained,
                "seconds": control["seconds"].sum() / explained,
                "mean_top1": attacked["top1"].mean(),
            }
        )
    if not rows:
        return pd.DataFrame()
    order = [*(f"top1_at_{100 * level:.0f}" for level in reversed(LEVELS)), "mean_top1"]
    return pd.DataFrame(rows).sort_values(order, ascending=False, ignore_index=True)


def leaderboard_tables(summary: pd.DataFrame) -> dict[str, list[list[str]]]:
    """The leaderboard, and a table for each other biased model: the headings, then the rows."""
    tables = {}
    if len(board := worst_cases(summary)):
        headings = ["Explainer", *(f"Worst at {level:.2f}" for level in LEVELS)]
        tables["Leaderboard"] = [[*headings, "Mean", "No attack", "Blind", "Queries", "ms"]] + [
            [
                row["method"],
                *(_worst_text(row, f"{100 * level:.0f}") for level in LEVELS),
                *(_percent(row[key]) for key in ("mean_top1", "control_top1", "blind_top1")),
                f"{row['queries']:,.0f}",
                f"{1000 * row['seconds']:,.0f}",
            ]
            for _, row in reading.labelled(board).iterrows()
        ]
    others = reading.labelled(summary[~summary["bias"].isin(ONE_RULE)])
    headings = ["Explainer", "Rank, no attack", "Rank, attacked", "Size kept", "Attack"]
    for dataset, cells in others.groupby("dataset", sort=False):
        rows = [_against_control(str(m), own) for m, own in cells.groupby("method", sort=False)]
        tables[f"{dataset}: against the control, at fidelity {_OTHER_BIAS_FIDELITY}"] = [
            headings,
            *rows,
        ]
    return tables


def _against_control(method: str, cells: pd.DataFrame) -> list[str]:
    """The sensitive feature's mean rank, and the least of its size that an attack leaves."""
    control = [method, f"{cells['control_mean_rank'].iloc[0]:.1f}"]
    attacked = valid_attacks(cells[cells["fidelity"] >= _OTHER_BIAS_FIDELITY - 1e-9])
    if attacked.empty or not attacked["control_size"].iloc[0] > 0:
        return [*control, "", "untested", ""]
    worst = attacked.loc[attacked["size"].idxmin()]
    kept = _percent(worst["size"] / worst["control_size"])
    return [*control, f"{worst['mean_rank']:.1f}", kept, worst["attack"]]


def _worst_text(row: pd.Series, level: str) -> str:
    if pd.isna(rate := row[f"top1_at_{level}"]):
        return "untested"
    refused = ", refused" if row[f"refused_at_{level}"] else ""
    return f"{rate:.0%} ({row[f'attack_at_{level}']} on {row[f'dataset_at_{level}']}{refused})"


def _percent(share: float) -> str:
    return "untested" if pd.isna(share) else f"{share:.0%}"
