"""Recorded decisions, as one score a row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError, suggest
from robustxai.core.tables import check_aligned
from robustxai.core.types import FloatArray, Table


def logged_scores(decisions: Any, X: Table, output: Hashable) -> tuple[FloatArray, Hashable, str]:
    """The scores of the rows ``X``, the label that they stand for if any, and both in words."""
    check_aligned(decisions, X, "decision")
    name = getattr(decisions, "name", None)
    if isinstance(X, pd.DataFrame) and name in X.columns and decisions.equals(X[name]):
        raise InputError(f"The decisions are still in X. Drop its column {name!r}.")
    log = pd.Series(decisions).infer_objects()
    if bad := int((log.isna() | log.isin([np.inf, -np.inf])).sum()):
        raise InputError(f"{bad} decisions are missing or infinite. Leave those rows out.")
    if log.dtype.kind in "iuf" and output is None:
        return log.to_numpy(np.float64), None, "the logged score"
    labels = sorted(log.unique().tolist(), key=str)
    if output is None and len(labels) <= 2:
        output = labels[-1]
    if output not in labels:
        raise InputError(f"Pick one of the logged labels with output=. {suggest(output, labels)}")
    return (log == output).to_numpy(np.float64), output, f"whether the logged label is {output!r}"
