"""What goes over the wire in MLflow's scoring protocol."""

import ast
import json
import re
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.model.adapters.mlflow import Signature

_TIMESTAMPS = (datetime, np.datetime64)
_SCHEMA = re.compile(r"with schema '\[(.*)\]'\. Error", re.DOTALL)
_INPUT = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"): (\w+).*? \((required|optional)\)""")


def quoted_signature(refusal: str) -> Signature:
    """The named inputs in MLflow's error for a request that does not fit its signature."""
    try:
        schema = _SCHEMA.search(json.loads(refusal)["message"])
    except (ValueError, TypeError, KeyError):
        return []
    return [
        {"name": ast.literal_eval(name), "type": kind, "required": need == "required"}
        for name, kind, need in _INPUT.findall(schema[1] if schema else "")
    ]


def request_body(batch: pd.DataFrame, *, keep_nan: bool) -> bytes:
    """A missing cell is null or, with ``keep_nan``, the NaN or None that it is.

    NaN is not JSON, but MLflow reads it. It hands null to the model as None, which an encoder
    that was fitted on NaN takes for a category that it never saw.
    """
    # pandas' own JSON rounds numbers, which can move a row across a tree's threshold.
    values = batch.astype(object).to_numpy(copy=True)
    missing = pd.isna(values)
    values[missing] = [
        np.nan if keep_nan and isinstance(cell, float | np.floating) else None
        for cell in values[missing]
    ]
    cells = values.tolist()
    split = {"columns": batch.columns.tolist(), "data": cells}
    plain = partial(_plain, timespec=_timespec(cells))
    return json.dumps({"dataframe_split": split}, default=plain, allow_nan=keep_nan).encode()


def _timespec(cells: list[list[Any]]) -> str:
    """The precision that holds every timestamp. A server parses all by the first one's format."""
    times = [pd.Timestamp(c) for row in cells for c in row if isinstance(c, _TIMESTAMPS)]
    if any(moment.nanosecond for moment in times):
        return "nanoseconds"
    return "microseconds" if any(moment.microsecond for moment in times) else "seconds"


def _plain(cell: Any, timespec: str) -> Any:
    if isinstance(cell, _TIMESTAMPS):
        return pd.Timestamp(cell).isoformat(timespec=timespec)
    if isinstance(cell, np.generic):
        return cell.item()
    return getattr(cell, "isoformat", cell.__str__)()
