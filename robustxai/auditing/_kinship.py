"""Whether one column says what another does."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from robustxai.auditing._stats import MIN_GROUP
from robustxai.core.types import IntArray

if TYPE_CHECKING:
    from robustxai.auditing._sensitive import SensitiveFeature

_MIN_TIES, _MAX_CODES = 30, 8
_NEAR_RANKS, _NEAR_GUESSES = 0.98, 0.8


def restates(other: "SensitiveFeature", sensitive: "SensitiveFeature") -> bool:
    """Whether the other follows from the feature alone, as a code, a dummy or a band does."""
    codes = other.levels
    by_level = codes[sensitive.examples]
    if not np.array_equal(by_level[sensitive.levels], codes):
        return False
    # In a value of its own, a row agrees with itself. Only the rows after the first tell.
    repeats = np.bincount(np.delete(codes, sensitive.examples), minlength=1)
    tied = repeats.sum() >= _MIN_TIES and repeats.sum() - repeats.max() >= 3
    if not sensitive.ordered:
        return bool(tied)
    # Each place has its own share of a group and its own income, yet one is not the other.
    steps = np.diff(by_level[~np.isnan(sensitive.values[sensitive.examples])])
    bands = np.count_nonzero(steps) + 1
    unbroken = bands <= min(len(other.examples), len(steps) / 2)
    banded = ((steps >= 0).all() or (steps <= 0).all()) if other.ordered else unbroken
    spread = len(codes) - np.bincount(codes).max() >= MIN_GROUP
    return bool(banded and spread and (tied or len(sensitive.examples) >= _MIN_TIES))


def nearly_copies(sensitive: "SensitiveFeature", other: "SensitiveFeature") -> bool:
    """Whether they agree but for missing values and a few slips, as two records of one fact do."""
    both = ~pd.isna(pd.Series(sensitive.cells)).to_numpy()[sensitive.levels]
    both &= ~pd.isna(pd.Series(other.cells)).to_numpy()[other.levels]
    a, b = sensitive.levels[both], other.levels[both]
    if len(a) < _MIN_TIES or not np.ptp(a) or not np.ptp(b):
        return False
    if sensitive.ordered and other.ordered and len(sensitive.examples) > _MAX_CODES:
        return bool(abs(np.corrcoef(a, b)[0, 1]) >= _NEAR_RANKS)
    return min(_guessed(a, b), _guessed(b, a)) >= _NEAR_GUESSES


def are_dummies(sensitive: "SensitiveFeature", other: "SensitiveFeature") -> bool:
    """Whether they are one-hot columns of one name, such as race_a and race_b."""
    stems = {re.split(r"[_=.:]", each.name)[0] for each in (sensitive, other)}
    flags = sensitive.cells == other.cells == [0, 1]
    return len(stems) == 1 and flags and not (sensitive.levels & other.levels).any()


def _guessed(target: IntArray, given: IntArray) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing ``given`` saves."""
    right = pd.DataFrame({"given": given, "target": target}).value_counts().groupby("given").max()
    blind = np.bincount(target).max()
    # The first row of each value is always right.
    return float((right.sum() - len(right) - blind) / max(len(target) - len(right) - blind, 1))
