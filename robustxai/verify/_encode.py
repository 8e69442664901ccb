"""From a user's model to the verifier's form of it, checked against the model itself."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.model.adapters import Adapter, adapter_for_part, library_of
from robustxai.core.model.adapters.lightgbm import LightGbmAdapter
from robustxai.core.model.adapters.mlflow import unsigned
from robustxai.core.model.adapters.xgboost import XgboostAdapter
from robustxai.core.tables import as_table, match_columns
from robustxai.core.types import IntArray
from robustxai.verify import _lightgbm, _xgboost
from robustxai.verify._box import Range, layers, ranges
from robustxai.verify._cells import Cells
from robustxai.verify._ensemble import Ensemble
from robustxai.verify._model import LARGEST, cannot_encode
from robustxai.verify._network import Network, from_sklearn
from robustxai.verify._network_proofs import NetworkProofs
from robustxai.verify._tree_proofs import TreeProofs

_ROWS_TO_CHECK = 64
_DIFFERS = "A model whose answers differ from what its own weights give"


def booster_adapter(model: Any) -> LightGbmAdapter | XgboostAdapter:
    """For a library's own class alone, since a subclass or a wrapper may answer in its own way."""
    model = unsigned(model)
    if not _is_booster(model):
        raise InputError(f"Give a LightGBM or XGBoost model, not {type(model).__name__}.")
    if not isinstance(adapter := adapter_for_part(model), LightGbmAdapter | XgboostAdapter):
        raise InputError("The model is not fitted.")
    return adapter


def _is_booster(model: Any) -> bool:
    return type(model).__module__.partition(".")[0] in ("lightgbm", "xgboost")


def _named(adapter: Adapter, X: Any) -> pd.DataFrame | None:
    """The model's columns in its order, if ``X`` is a DataFrame."""
    if X is None or not isinstance(X := as_table(X), pd.DataFrame):
        return None
    if adapter.names is not None:
        return X[match_columns(adapter.names, X.columns)]
    return X if X.shape[1] == adapter.n_inputs else None


def ensemble(model: Any, X: Any = None, *, every_round: bool = False) -> Ensemble:
    """``X`` is a table for the model, if there is one. ``every_round`` ignores early stopping."""
    adapter = booster_adapter(model)
    if isinstance(adapter, LightGbmAdapter):
        found = _lightgbm.read(adapter, _named(adapter, X))
    else:
        found = _xgboost.read(adapter, _named(adapter, X), every_round)
    rows = Cells(found, ranges(found, None, True)).random_rows(_ROWS_TO_CHECK)
    raw = found.raw(rows)
    if not np.allclose(found.sums(rows) + found.base, raw, 0, found.rounding):
        raise cannot_encode(_DIFFERS)
    with np.errstate(over="ignore"):
        outputs = found.link(raw[:, 0])
    if not (found.is_multiclass or np.allclose(outputs, found.real(rows), 1e-4, 1e-6)):
        raise cannot_encode(_DIFFERS)
    return found


def encode(
    model: Any, box: Any, output: Hashable, missing: bool
) -> tuple[Ensemble | Network, list[Range]]:
    found: Ensemble | Network
    model = unsigned(model)
    if _is_booster(model):
        tables = (layer for layer in layers(box) if isinstance(layer, pd.DataFrame))
        found = ensemble(model, next(tables, None))
        if output is not None and (found.is_multiclass or output not in (found.classes or ())[1:]):
            raise InputError(
                "For trees, leave out output=: a rule is about the second of two classes."
            )
        spans = ranges(found, box, missing)
        takes_arrays = not found.named or any(isinstance(one, np.ndarray) for one in layers(box))
        if found.precision is np.float64 and takes_arrays:
            _lightgbm.check_rounding(found, spans)
        return found, spans
    if library_of(model, "torch"):
        from robustxai.verify._torch import from_torch

        found = from_torch(model, output)
    else:
        found = from_sklearn(model, output)
    spans = ranges(found, box, missing)
    if missing or any(span.codes is not None for span in spans):
        raise InputError("A network takes no missing values.")
    ends = np.array([(span.low, span.high) for span in spans]).T
    rows = np.random.default_rng(0).uniform(ends[0], ends[1], (_ROWS_TO_CHECK, len(spans)))
    sizes = np.geomspace(1, 1e4, _ROWS_TO_CHECK)[:, None] / LARGEST
    rows = np.where([s.is_finite for s in spans], rows, (rows * sizes).clip(ends[0], ends[1]))
    raw = found.raw(rows)
    slack = 100 * found.epsilon * np.array([found.magnitude(row[None]) for row in rows])
    if found.is_multiclass:
        same = raw[np.arange(len(rows)), found.predicted(rows)] >= raw.max(axis=1) - slack - 1e-6
    else:
        with np.errstate(over="ignore"):
            low, high = (found.link(raw[:, 0] + shift) for shift in (-slack, slack))
        same = np.isclose(
            said := found.real(rows), said.clip(low, high), 100 * found.epsilon, 10 * found.epsilon
        )
    if not same.all():
        raise cannot_encode(_DIFFERS)
    return found, spans


def proofs(
    model: Ensemble | Network, box: list[Range], order: IntArray | None = None
) -> TreeProofs | NetworkProofs:
    return (
        TreeProofs(model, box) if isinstance(model, Ensemble) else NetworkProofs(model, box, order)
    )
