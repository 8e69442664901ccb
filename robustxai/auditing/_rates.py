"""Approval rates, adverse-impact ratios and error rates, by group."""

import numpy as np
import pandas as pd

from robustxai.auditing._output import AuditedOutput
from robustxai.auditing._sensitive import SensitiveFeature
from robustxai.auditing._stats import MIN_GROUP, share_with_interval
from robustxai.core.types import BoolArray, IntArray


def group_rates(audited: AuditedOutput, sensitive: SensitiveFeature, alpha: float) -> pd.DataFrame:
    """A row for each group. Each figure has an exact interval of its own, at this level.

    The impact ratio is a group's approval rate over that of the most approved group of at least
    ten rows. If it is not known which decision is the approval, there is a ratio for each. The
    error rates are of the decision of 1, on the rows whose outcome is known.
    """
    assert audited.decided is not None
    is_positive, groups = audited.decided.answers == 1, sensitive.groups
    everyone = np.ones(len(groups), dtype=bool)
    table = pd.DataFrame({"rows": np.bincount(groups)})
    if audited.favourable is None:
        positive = _shares("positive_rate", is_positive, everyone, groups, alpha)
        negative = _shares("negative_rate", ~is_positive, everyone, groups, alpha)
        table = table.join(positive)
        table = table.join(_impact_ratios("positive_ratio", positive, table["rows"]))
        table = table.join(_impact_ratios("negative_ratio", negative, table["rows"]))
    else:
        is_approved = ~is_positive if audited.favourable == "low" else is_positive
        approved = _shares("approval_rate", is_approved, everyone, groups, alpha)
        table = table.join(approved).join(_impact_ratios("impact_ratio", approved, table["rows"]))
    if (outcomes := audited.outcomes) is not None:
        rates = {
            "error_rate": (is_positive != (outcomes == 1), ~np.isnan(outcomes)),
            "false_positive_rate": (is_positive, outcomes == 0),
            "false_negative_rate": (~is_positive, outcomes == 1),
        }
        for name, (counted, among) in rates.items():
            table = table.join(_shares(name, counted, among, groups, alpha))
    return sensitive.by_group(table)


def _shares(
    name: str, counted: BoolArray, among: BoolArray, groups: IntArray, alpha: float
) -> pd.DataFrame:
    counts, totals = (np.bincount(groups, own).astype(int) for own in (counted & among, among))
    shares = [
        share_with_interval(count, total, alpha) if total else [np.nan] * 3
        for count, total in zip(counts, totals, strict=True)
    ]
    return pd.DataFrame(shares, columns=[name, f"{name}_low", f"{name}_high"])


def _impact_ratios(name: str, rates: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    """``rates`` are from ``_shares``. The intervals are Donner and Zou's (2012), from theirs."""
    names = [name, f"{name}_low", f"{name}_high"]
    large = rates.iloc[:, 0][rows >= MIN_GROUP]
    if not large.max() > 0:
        return pd.DataFrame(np.nan, rates.index, names)
    rate, low, high = rates.to_numpy().T
    best, best_low, best_high = rates.loc[large.idxmax()]

    def limit(own: np.ndarray, other: float, sign: int) -> np.ndarray:
        a, b, c = other * (2 * best - other), rate * best, own * (2 * rate - own)
        return (b + sign * np.sqrt((b**2 - a * c).clip(min=0))) / a

    with np.errstate(divide="ignore", invalid="ignore"):
        figures = [rate / best, limit(low, best_high, -1), limit(high, best_low, 1)]
    ratios = pd.DataFrame(np.column_stack(figures), columns=names)
    ratios.loc[large.idxmax()] = 1.0
    return ratios
