"""From a user's model to the verifier's form of it, checked against the model itself."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from robustxai.core.categories import booster_of
from robustxai.core.errors import InputError
from robustxai.core.types import IntArray
from robustxai.verify import _lightgbm, _xgboost
from robustxai.verify._box import Range, layers, ranges
from robustxai.verify._cells import Cells
from robustxai.verify._ensemble import Ensemble
from robustxai.verify._model import cannot_encode
from robustxai.verify._network import Network, from_sklearn
from robustxai.verify._network_proofs import NetworkProofs
from robustxai.verify._tree_proofs import TreeProofs

_ROWS_TO_CHECK = 64
_DIFFERS = "A model whose answers differ from what its own weights give"


def ensemble(model: Any, X: Any = None) -> Ensemble:
    """``X`` is a table for the model, if there is one to hand."""
    try:
        library, booster = booster_of(model)
        booster = model.booster_ if library == "lightgbm" and hasattr(model, "fit") else booster
    except (AttributeError, ValueError):  # scikit-learn's NotFittedError is both
        raise InputError("The model is not fitted.") from None
    if not library or type(booster).__name__ != "Booster" or hasattr(model, "__self__"):
        raise InputError(f"Give a LightGBM or XGBoost model, not {type(model).__name__}.")
    found = {"lightgbm": _lightgbm, "xgboost": _xgboost}[library].read(model, booster, X)
    rows = Cells(found, ranges(found, None, True)).random_rows(_ROWS_TO_CHECK)
    if not np.allclose(found.sums(rows) + found.base, found.raw(rows), 0, found.rounding):
        raise cannot_encode(_DIFFERS)
    with np.errstate(over="ignore"):
        outputs = found.link(found.raw(rows)[:, 0])
    if not (found.is_multiclass or np.allclose(outputs, found.real(rows), 1e-4, 1e-6)):
        raise cannot_encode(_DIFFERS)
    return found


def encode(
    model: Any, box: Any, output: Hashable, missing: bool
) -> tuple[Ensemble | Network, list[Range]]:
    found: Ensemble | Network
    if type(model).__module__.partition(".")[0] in ("lightgbm", "xgboost"):
        if output is not None:
            raise InputError("output= is for a network with several outputs.")
        found = ensemble(model, next(iter(layers(box)), None))
        return found, ranges(found, box, missing)
    if any(kind.__module__.startswith("torch.nn") for kind in type(model).__mro__):
        from robustxai.verify._torch import from_torch

        found = from_torch(model, output)
    else:
        found = from_sklearn(model, output)
    spans = ranges(found, box, missing)
    if missing or any(span.codes is not None for span in spans):
        raise InputError("A network takes no missing values.")
    ends = np.array([(s.low, s.high) if s.is_finite else (-3, 3) for s in spans]).T
    rows = np.random.default_rng(0).uniform(ends[0], ends[1], (_ROWS_TO_CHECK, len(spans)))
    raw, slack = found.raw(rows), 100 * found.epsilon * found.magnitude(rows)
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
