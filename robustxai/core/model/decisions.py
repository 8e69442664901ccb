"""Recorded decisions, as one score a row."""

import re
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError, ReadWarning, suggest
from robustxai.core.table import check_aligned
from robustxai.core.table.polars import is_polars
from robustxai.core.text import as_spelt_in
from robustxai.core.types import FloatArray, Table

#: Up to this many whole-number outputs are as likely to be classes as amounts.
FEW_CODES = 10
#: How the labels start that say for themselves whether people want them.
_LABELS = {
    "high": r"approv|accept|grant|admit|hire|offer|shortlist|eligible|good|pass|repaid",
    "low": r"den[yi]|reject|refus|declin|bad|default|fraud|fail|high.?risk",
}


def favourable_by_name(label: Hashable) -> str | None:
    """Whether people want this class's score "high" or "low", if its English name says so."""
    for way, words in _LABELS.items():
        if found := re.match(rf"(not?[ _-]|non[ _-]?|un)?({words})", str(label), re.IGNORECASE):
            return {"high": "low", "low": "high"}[way] if found[1] else way
    return None


def warn_of_class_codes(answers: Any, whose: str) -> None:
    """For what follows one output. A few small integers may be classes, or a count or a grade."""
    answers = np.asarray(answers)
    if answers.dtype.kind in "iu" and 2 < len(np.unique(answers)) <= FEW_CODES:
        warnings.warn(
            f"{whose} are a few whole numbers, and are taken as amounts. If they are class codes, "
            "pick one with output= (--output).",
            ReadWarning,
            stacklevel=3,
        )


def logged_labels(decisions: Any) -> list[Hashable]:
    """Each label if there are more than two, and otherwise ``None`` for the one default output."""
    log = pd.Series(np.ravel(decisions)).infer_objects().dropna()
    many = log.dtype.kind not in "iuf" and log.nunique() > 2
    return sorted(log.unique().tolist(), key=str) if many else [None]


def complete_log(decisions: Any) -> pd.Series:
    log = pd.Series(decisions).infer_objects()
    if bad := int((log.isna() | log.isin([np.inf, -np.inf])).sum()):
        raise InputError(f"{bad} decisions are missing or infinite. Leave those rows out.")
    return log


def logged_scores(decisions: Any, X: Table, output: Hashable) -> tuple[FloatArray, Hashable, str]:
    """The scores of the rows ``X``, the label that they stand for if any, and both in words."""
    decisions = decisions.to_pandas() if is_polars(decisions) else decisions
    check_aligned(decisions, X, "decision")
    name = getattr(decisions, "name", None)
    if isinstance(X, pd.DataFrame) and name in X.columns and X[name].equals(decisions):
        raise InputError(f"The decisions are still in X. Drop its column {name!r}.")
    log = complete_log(decisions)
    if log.dtype.kind in "iuf" and output is None:
        return log.to_numpy(np.float64), None, "the logged score"
    labels = sorted(log.unique().tolist(), key=str)
    if output is None and len(labels) <= 2:
        output = labels[-1]
    if (output := as_spelt_in(output, labels)) not in labels:
        raise InputError(f"Pick one of the logged labels with output=. {suggest(output, labels)}")
    return (log == output).to_numpy(np.float64), output, f"whether the logged label is {output!r}"
