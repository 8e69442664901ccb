"""Recorded decisions, as one score a row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError, suggest
from robustxai.core.types import FloatArray, Table


def logged_scores(decisions: Any, X: Table, output: Hashable) -> tuple[FloatArray, Hashable, str]:
    """The scores of the rows ``X``, the label that they stand for if any, and both in words."""
    if np.ndim(decisions) != 1 or len(decisions) != len(X):
        raise InputError(
            f"Give one decision for each of the {len(X)} rows, not {np.shape(decisions)}."
        )
    if isinstance(decisions, pd.Series) and isinstance(X, pd.DataFrame):
        if not decisions.index.equals(X.index):
            raise InputError(
                "The decisions have another index than the rows. Align them, or pass "
                "decisions.to_numpy() if they are in the rows' order."
            )
        if decisions.name in X.columns and decisions.equals(X[decisions.name]):
            raise InputError(f"The decisions are still in X. Drop its column {decisions.name!r}.")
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
