"""What each kind of model is called with, and what it says about itself."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError, suggest
from robustxai.core.types import Table


@dataclass(frozen=True)
class Predictor:
    """A model's scoring function, and what is known of its inputs and replies."""

    predict: Callable[[Table], Any]
    classes: list[Any] | None = None
    #: The reply is a class label, even if it looks like a number.
    gives_labels: bool = False
    input_names: list[str] | None = None
    #: The number of inputs of a model that was fitted without names.
    n_unnamed: int | None = None
    #: LightGBM can match its categories only in a pandas frame.
    needs_pandas: bool = False


def find_predictor(model: Any) -> Predictor:
    """The predictor of an estimator, a pipeline, a booster, a method of one, or a function."""
    owner = getattr(model, "__self__", model)
    method = getattr(model, "__name__", None) if owner is not model else None
    library = type(owner).__module__.partition(".")[0]
    if type(owner).__name__ == "Booster" and method in (None, "predict", "inplace_predict"):
        if library == "lightgbm":
            return replace(_lightgbm(owner), needs_pandas=bool(owner.pandas_categorical))
        if library == "xgboost":
            return _xgboost(owner)
    if is_torch(owner) and method in (None, "forward"):
        return Predictor(partial(_torch, owner))
    if isinstance(model, type):
        raise InputError(f"The model is the class {model.__name__}. Pass a fitted instance.")
    if method is None:
        method = next((m for m in ("predict_proba", "predict") if hasattr(model, m)), None)
        if method is None and not callable(model):
            raise InputError(
                "The model must be a fitted estimator, a booster or a function of a table, "
                f"not {type(model).__name__}."
            )
    classes = getattr(owner, "classes_", None)
    single_task = classes is not None and np.ndim(classes[0]) == 0
    names = _real_names(getattr(owner, "feature_names_in_", None))
    predict = model if method is None or owner is not model else getattr(model, method)
    if single_task and method == "decision_function":
        predict = partial(_two_columns, predict, 0.0)
    elif method == "predict_proba":
        predict = partial(_two_columns, predict, 1.0)
    return Predictor(
        predict,
        classes=np.asarray(classes).tolist() if single_task else None,
        gives_labels=single_task and method == "predict",
        input_names=names,
        n_unnamed=None if names else getattr(owner, "n_features_in_", None),
        needs_pandas=bool(getattr(getattr(owner, "booster_", None), "pandas_categorical", None)),
    )


def is_torch(model: Any) -> bool:
    return any(kind.__module__.startswith("torch.nn") for kind in type(model).__mro__)


def _torch(module: Any, X: Table) -> Any:
    """In eval mode, where it neither drops units nor learns from the rows. That is then undone."""
    import torch

    modes = {part: part.training for part in module.modules()}
    like = next(module.parameters(), torch.empty(0))
    cells = X.to_numpy(np.float64, na_value=np.nan) if isinstance(X, pd.DataFrame) else X
    try:
        with torch.no_grad():
            rows = torch.as_tensor(np.ascontiguousarray(cells, np.float64)).to(like)
            return module.eval()(rows).cpu().double().numpy()
    finally:
        for part, training in modes.items():
            part.training = training


def match_columns(names: list[str], columns: pd.Index) -> list[Hashable]:
    """The column for each of a model's input names, in the model's order."""
    # LightGBM stores names with underscores for spaces.
    by_name = {str(c).replace(" ", "_"): c for c in columns} | {str(c): c for c in columns}
    for name in names:
        if name not in by_name:
            raise InputError(
                f"The model was fitted on a column {name!r} that is not in the table. "
                + suggest(name, columns)
            )
    return [by_name[name] for name in names]


def _real_names(names: Any) -> list[str] | None:
    """The names, unless they are the ones that LightGBM makes up for an array."""
    if names is None or all(re.fullmatch(r"Column_\d+", str(name)) for name in names):
        return None
    return [str(name) for name in names]


def _two_columns(predict: Callable[[Table], Any], total: float, X: Table) -> Any:
    """Both classes' scores, which sum to ``total``, where the model gives only the second."""
    reply = predict(X)
    return np.column_stack([total - reply, reply]) if np.ndim(reply) == 1 else reply


def _booster(
    predict: Callable[[Table], Any], names: Any, n_inputs: int, *, binary: bool, labels: bool
) -> Predictor:
    names = _real_names(names)
    return Predictor(
        partial(_two_columns, predict, 1.0) if binary else predict,
        gives_labels=labels,
        input_names=names,
        n_unnamed=None if names else n_inputs,
    )


def _lightgbm(booster: Any) -> Predictor:
    binary = booster.dump_model(num_iteration=1).get("objective", "").startswith("binary")
    return _booster(
        booster.predict, booster.feature_name(), booster.num_feature(), binary=binary, labels=False
    )


def _xgboost(booster: Any) -> Predictor:
    # Left alone, a booster also uses the trees that early stopping rejected.
    best = booster.attr("best_iteration")
    trees = (0, 0 if best is None else int(best) + 1)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    return _booster(
        lambda X: booster.inplace_predict(X, iteration_range=trees),
        booster.feature_names,
        booster.num_features(),
        binary=objective == "binary:logistic",
        labels=objective == "multi:softmax",
    )
