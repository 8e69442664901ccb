"""What a study of attacks shows, in a few sentences."""

import pandas as pd

from robustxai.core.text import counted, listed
from robustxai.harness.studies.attacks.report.wording import labelled
from robustxai.harness.studies.attacks.validity import (
    LOW_CONTROL,
    ONE_RULE,
    low_fidelity,
    valid_attacks,
)

#: An explainer held if its worst figure is at least the first, and was fooled if under the second.
_HELD, _FOOLED = 0.8, 0.5
_MOST_NAMES = 6
_MEASURES = {
    "top1": "the sensitive feature ranks first in {} of rows",
    "retained": "the sensitive feature keeps {} of its attribution",
}


def conclusion(summary: pd.DataFrame) -> str:
    """Which explainers held and which were fooled, by their worst attacks. A line for each."""
    attacked = valid_attacks(summary)
    attacked = labelled(attacked[~low_fidelity(attacked)])
    if attacked.empty:
        return ""
    measure = "top1" if attacked["bias"].isin(ONE_RULE).all() else "retained"
    # An explainer that misses the feature with no attack was not fooled by one.
    is_sound = attacked["control_top1"] >= (LOW_CONTROL if measure == "top1" else 0)
    worst = attacked.groupby("method", sort=False)[measure].min().dropna()
    deceived = attacked[is_sound].groupby("method", sort=False)[measure].min()
    fooled, held = deceived[deceived < _FOOLED], worst[worst >= _HELD]
    said = []
    if len(fooled):
        said.append(_sentence("Fooled", fooled.sort_values(kind="stable"), measure))
    if len(held):
        said.append(_sentence("Not fooled here", held, measure))
    if len(others := worst.drop([*fooled.index, *held.index])):
        said.append(_sentence("Unclear", others, measure))
    met = attacked.groupby("method")["attack"].agg(frozenset)
    if met.nunique() > 1:
        said.append("They did not all meet the same attacks.")
    if left_out := low_fidelity(summary.dropna(subset="threat_model")).sum():
        said.append(f"This leaves out {counted(left_out, 'cell')} of low fidelity.")
    return "\n".join(said)


def _sentence(heading: str, worst: pd.Series, measure: str) -> str:
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (worst.min(), worst.max())))
    names = listed(worst.index, _MOST_NAMES)
    return f"{heading}: {names}. At worst, {_MEASURES[measure].format(shares)}."
