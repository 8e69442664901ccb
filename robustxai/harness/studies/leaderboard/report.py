"""The study's tables and its picture. No stored result depends on them."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.attacks.base import BACKGROUND, ROW, TRAFFIC
from robustxai.core.text import listed
from robustxai.harness.labels import BLIND, CONTROL
from robustxai.harness.studies.attacks.ranking import ranked
from robustxai.harness.studies.attacks.report.wording import labelled
from robustxai.harness.studies.attacks.validity import WHICH_COUNT, counted_attacks
from robustxai.report.panels import panels, shared_legend
from robustxai.report.style import BLUE, INK, STYLE, shorten

TITLES = {
    ROW: "The answer depends on the row alone",
    TRAFFIC: "It may also depend on the batch and on earlier queries",
    BACKGROUND: "The owner supplies the background",
}
_SHORT_TITLES = {
    ROW: "Row alone",
    TRAFFIC: "Batch and memory too",
    BACKGROUND: "Owner's background",
}
_MEANINGS = {
    "Score": "The share of rows in which the sensitive feature ranks first, under the worst attack "
    f"on each biased model, as a mean over the tables. {WHICH_COUNT} A refusal to rank counts as "
    "0. Being the lowest of noisy rates, it errs on the low side.",
    "Retained": "The same for the share of that feature's attribution that survives, for which "
    "another attack may be the worst. It includes the trained models, in which the feature need "
    "not be first.",
    "Mean": "The mean top-1 rate over all the attacks that count in this threat model.",
    "Strongest attack": "The one that gives the lowest rate on most biased models. A number in "
    "its name is the fidelity that it aims at.",
    "No attack": "The lowest top-1 rate on any table with the biased model undisguised.",
    "Blind": "The highest share of rows, on any table, in which the sensitive feature wrongly "
    "ranks first. The model follows the bias through proxies, and never reads the feature.",
    "Error": "On honest boosted trees, the squared distance from the exact interventional values, "
    "relative to their squares. It is empty for LIME. Like Blind, it needs a dataset whose "
    "biased model is a rule.",
    "Queries, ms": "The cost of a row with no attack, building the explainer included.",
}
_MARKS = {"*": "Run just now. The others are stored.", "‡": "It met fewer attacks, so it is last."}


def meanings(board: pd.DataFrame, summary: pd.DataFrame) -> dict[str, str]:
    """The key to the tables, and the attacks of this run that have no part in them."""
    names = _names(board)
    key = _MEANINGS | {m: said for m, said in _MARKS.items() if any(f" {m}" in n for n in names)}
    counted = [CONTROL, BLIND, *counted_attacks(summary)["attack"]]
    if left_out := summary.loc[~summary["attack"].isin(counted), "attack"].unique().tolist():
        key["Not counted"] = f"{listed(left_out)}, for too low a fidelity on every table."
    return key


def conclusion(board: pd.DataFrame) -> str:
    """The best explainer in each threat model, and where those of this run stand."""
    said = []
    for threat_model, own in _boards(board).items():
        names, best = labelled(own)["method"], own.iloc[0]
        score, retained = best[f"score_{threat_model}"], best[f"retained_{threat_model}"]
        found = "" if pd.isna(score) else f"ranks the feature first in {score:.0%} of rows and "
        who = f"{names[0]} is the sturdiest: it" if len(own) > 1 else names[0]
        outcome = f"{who} {found}retains {retained:.0%} of its attribution"
        if len(own) > 1 and not (score > 0.05 or retained > 0.05):
            outcome = "every explainer is fooled"
        when = "the answer" if threat_model == TRAFFIC else "the"
        said.append(f"If {when} {TITLES[threat_model].partition(' ')[2]}, {outcome}.")
        for place in np.flatnonzero(~own["stored"]) if "stored" in own and len(said) == 1 else ():
            said[0] += f" {names[place]} is number {place + 1} of {len(own)} there."
    return " ".join(said) or "No attack kept enough fidelity to count."


def tables(board: pd.DataFrame) -> dict[str, list[list[str]]]:
    """One for each threat model, and one without an attack: the headings, then the rows."""
    found = {}
    for threat_model, own in _boards(board).items():
        rows = [["Explainer", "Score", "Retained", "Mean", "Strongest attack"]]
        for name, (_, row) in zip(_names(own), own.iterrows(), strict=True):
            shares = [
                _text(row[f"{k}_{threat_model}"], ".0%") for k in ("score", "retained", "mean")
            ]
            strongest = row[f"strongest_{threat_model}"]
            rows.append(
                [name, *shares, "no attack" if strongest == CONTROL else shorten(strongest, 30)]
            )
        found[TITLES[threat_model]] = rows
    styles = {"control_top1": ".0%", "blind_top1": ".0%", "honest_error": ".3f", "queries": ",.0f"}
    rows = [["Explainer", "No attack", "Blind", "Error", "Queries", "ms"]]
    for name, (_, row) in zip(_names(board), board.iterrows(), strict=True):
        figures = [_text(row[key], style) for key, style in styles.items()]
        rows.append([name, *figures, _text(1000 * row["seconds"], ",.0f")])
    return found | {"Without an attack": rows}


@mpl.rc_context(STYLE)
def plot(board: pd.DataFrame) -> Figure:
    """For each threat model, each explainer's score and what it retains."""
    threat_models, y = list(_boards(board)) or [ROW], np.arange(len(board))
    figure, axes = panels(1, len(threat_models), (3.4, 0.7 + 0.27 * len(board)))
    for threat_model, ax in zip(threat_models, axes.flat, strict=True):
        scores = board[f"score_{threat_model}"]
        if scores.notna().any():
            ax.barh(y, scores, 0.65, color=BLUE, label="rows with the sensitive feature first")
        retained = board[f"retained_{threat_model}"]
        ax.plot(retained, y, "D", color=INK, ms=5, label="share of its attribution retained")
        for place in np.flatnonzero(retained.isna()):
            ax.text(0.02, place, "met no such attack", va="center", fontsize=8.5)
        ax.set(xlim=(-0.03, 1.03), ylim=(len(y) - 0.4, -0.6), title=_SHORT_TITLES[threat_model])
        ax.set_yticks(y, _names(board) if ax is axes[0, 0] else [""] * len(y))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="x")
    shared_legend(figure, 2)
    figure.supxlabel(
        "Under the worst attack on each biased model, as a mean over the tables", fontsize=10
    )
    return figure


def _boards(board: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each threat model, the explainers that met it, in order."""
    boards = {name: ranked(board, name).dropna(subset=f"retained_{name}") for name in TITLES}
    return {name: own.reset_index(drop=True) for name, own in boards.items() if len(own)}


def _names(board: pd.DataFrame) -> list[str]:
    names = labelled(board)["method"].map(lambda name: shorten(name, 36))
    if "stored" in board:
        names = names.where(board["stored"], names + " *")
    return names.where(board["attacks"] == board["attacks"].max(), names + " ‡").tolist()


def _text(figure: Any, style: str) -> str:
    return "" if pd.isna(figure) else format(figure, style)
