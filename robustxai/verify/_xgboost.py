"""An XGBoost model, read from its own JSON and written back to it."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.model.adapters.xgboost import XgboostAdapter
from robustxai.core.types import FloatArray, IntArray
from robustxai.verify._ensemble import Ensemble, Split, Tree
from robustxai.verify._model import LINKS, Input, cannot_encode

_OBJECTIVES = {
    "logistic": "binary:logistic reg:logistic",
    "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "identity": "reg:squarederror reg:squaredlogerror reg:absoluteerror reg:pseudohubererror "
    "reg:quantileerror binary:logitraw rank:pairwise rank:ndcg rank:map multi:softprob "
    "multi:softmax",
}


def read(adapter: XgboostAdapter, X: pd.DataFrame | None, every_round: bool = False) -> Ensemble:
    """``X`` has the model's columns in its order."""
    import xgboost

    model, booster = adapter.model, adapter.booster
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    links = [link for link, names in _OBJECTIVES.items() if objective in names.split()]
    n_groups, kind = max(int(sizes["num_class"]), 1), learner["gradient_booster"]["name"]
    if (
        kind != "gbtree"
        or "weight_drop" in learner["gradient_booster"].get("model", ())
        or not links
    ):
        raise cannot_encode(
            f"XGBoost's {kind!r} with {objective!r}" if kind != "gbtree" or not links else "Dropout"
        )
    stored = learner["gradient_booster"]["model"]
    vectors = any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in stored["trees"])
    if vectors or n_groups == 2 or int(sizes.get("num_target", 1)) > 1 or not stored["trees"]:
        raise cannot_encode("A model with several targets, no trees, or a softmax of two classes")
    if not pd.isna(getattr(model, "missing", None)):
        raise cannot_encode(f"The option missing={model.missing!r}")
    # As everywhere here, trees past the best round of early stopping are left out.
    best = None if every_round else booster.attr("best_iteration")
    rounds = int(best or len(stored["iteration_indptr"]) - 2) + 1
    used = slice(stored["iteration_indptr"][rounds])
    options = {"iteration_range": (0, rounds), "validate_features": False}

    def raw(rows: FloatArray) -> FloatArray:
        margins = booster.inplace_predict(rows, predict_type="margin", **options)
        return margins.reshape(len(rows), -1).astype(np.float64)

    def real(rows: FloatArray) -> FloatArray:
        if objective == "multi:softmax":  # which gives only the winner
            return raw(rows)
        return booster.inplace_predict(rows, **options).astype(np.float64)

    def leaves_of(table: Any) -> IntArray:
        matrix = xgboost.DMatrix(table, enable_categorical=True)
        leaves = booster.predict(matrix, pred_leaf=True, **options)
        return leaves.reshape(table.shape[0], -1).astype(np.int64)

    def edited(values: Mapping[tuple[int, int], float]) -> Any:
        whole, twin = json.loads(booster.save_raw("json")), deepcopy(model)
        for (k, leaf), value in values.items():
            tree = whole["learner"]["gradient_booster"]["model"]["trees"][k]
            tree["split_conditions"][leaf] = tree["base_weights"][leaf] = float(np.float32(value))
        new = twin if model is booster else twin.get_booster()
        new.load_model(bytearray(json.dumps(whole, ensure_ascii=False).encode()))
        return twin

    classes = (
        [0, 1] if objective == "binary:logistic" else [*range(n_groups)] if n_groups > 1 else None
    )
    words = "probability of class 1" if objective == "binary:logistic" else "output"
    # The stock Booster.predict would go on past the best round, unless told not to.
    early = model is booster and used.stop < len(stored["trees"])
    return Ensemble(
        inputs=_inputs(adapter, X),
        named=adapter.names is not None,
        classes=classes,
        link=LINKS[links[0]],
        output=words,
        scope=f", after its best round ({rounds})" * early,
        real=real,
        adapter=adapter,
        trees=[*map(_tree, stored["trees"][used], stored["tree_info"])],
        precision=np.float32,
        sparse_zero_is_missing=True,
        raw=raw,
        leaves_of=leaves_of,
        edited=edited,
    )


def _inputs(adapter: XgboostAdapter, X: pd.DataFrame | None) -> list[Input]:
    names = adapter.names or [f"x{j}" for j in range(adapter.booster.num_features())]
    inputs = [*map(Input, names)]
    for j in adapter.categorical_places:
        cells = pd.Series(name=names[j], dtype=object) if X is None else X.iloc[:, j]
        try:
            spec = adapter.category_spec(j, cells)
        except InputError:
            if X is not None:
                raise
            inputs[j] = Input(names[j], True, unsure=True)
            continue
        labels = None if spec is None else spec.categories
        if spec and labels is None and cells.dtype == "category":
            labels = cells.cat.categories.tolist()  # whose codes XGBoost itself would then take
        inputs[j] = Input(names[j], True, labels, unsure=spec is not None and labels is None)
    return inputs


def _tree(stored: dict[str, Any], group: int) -> Tree:
    numbers = np.array(stored["split_conditions"], dtype=np.float32)
    # XGBoost rounds a value to float32, and sends it left if that is below the split.
    with np.errstate(over="ignore", invalid="ignore"):
        middles = (np.nextafter(numbers, np.float32(-np.inf)).astype(np.float64) + numbers) / 2
        thresholds = np.where(
            middles.astype(np.float32) < numbers, middles, np.nextafter(middles, -np.inf)
        )
    spans = (stored[f"categories_{key}"] for key in ("nodes", "segments", "sizes"))
    codes = {
        node: frozenset(stored["categories"][start : start + size])
        for node, start, size in zip(*spans, strict=True)
    }
    pairs = zip(stored["left_children"], stored["right_children"], strict=True)
    children: list[tuple[int, ...]] = [pair if pair[0] >= 0 else () for pair in pairs]
    tests = zip(
        children, stored["split_indices"], stored["default_left"], thresholds.tolist(), strict=True
    )
    splits = [
        Split(j, bool(left), 0.0 if node in codes else at, False, codes.get(node), False)
        if pair
        else None
        for node, (pair, j, left, at) in enumerate(tests)
    ]
    nodes = [*range(len(splits))]
    tree = Tree(splits, children, numbers.tolist(), nodes, stored["sum_hessian"], group)
    # The stored inner weights lack the learning rate, which a model file does not hold.
    return replace(tree, values=np.array(tree.weighted_means(), np.float32).tolist())
