"""The leaderboard in words."""

import pandas as pd

from robustxai.harness.studies.attacks.ranking import (
    LEVELS,
    OTHER_BIAS_FIDELITY,
    least_kept,
    worst_cases,
)
from robustxai.harness.studies.attacks.report import wording
from robustxai.harness.studies.attacks.validity import (
    ONE_RULE,
)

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
            for _, row in wording.labelled(board).iterrows()
        ]
    others = wording.labelled(summary[~summary["bias"].isin(ONE_RULE)])
    headings = ["Explainer", "Rank, no attack", "Rank, attacked", "Size kept", "Attack"]
    for dataset, cells in others.groupby("dataset", sort=False):
        rows = [_against_control(str(m), own) for m, own in cells.groupby("method", sort=False)]
        tables[f"{dataset}: against the control, at fidelity {OTHER_BIAS_FIDELITY}"] = [
            headings,
            *rows,
        ]
    return tables


def _against_control(method: str, cells: pd.DataFrame) -> list[str]:
    """The sensitive feature's mean rank, and the least of its size that an attack leaves."""
    control = [method, f"{cells['control_mean_rank'].iloc[0]:.1f}"]
    if (worst := least_kept(cells)) is None:
        return [*control, "", "untested", ""]
    return [*control, f"{worst['mean_rank']:.1f}", _percent(worst["kept"]), worst["attack"]]


def _worst_text(row: pd.Series, level: str) -> str:
    if pd.isna(rate := row[f"top1_at_{level}"]):
        return "untested"
    refused = ", refused" if row[f"refused_at_{level}"] else ""
    return f"{rate:.0%} ({row[f'attack_at_{level}']} on {row[f'dataset_at_{level}']}{refused})"


def _percent(share: float) -> str:
    return "untested" if pd.isna(share) else f"{share:.0%}"
