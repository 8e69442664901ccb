"""A LightGBM model, read from its own text and written back to it."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from robustxai.core.errors import InputError
from robustxai.core.model.adapters.lightgbm import LightGbmAdapter
from robustxai.core.types import FloatArray
from robustxai.verify._box import Range
from robustxai.verify._ensemble import BELOW_ZERO, ZERO, Ensemble, Split, Tree
from robustxai.verify._model import LINKS, Input, Link, cannot_encode

_PLAIN = "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom"
_LINKS: dict[str, Link] = {
    **dict.fromkeys([*_PLAIN.split(), "multiclass", "multiclassova"], LINKS["identity"]),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], LINKS["exp"]),
    **dict.fromkeys(["binary", "cross_entropy"], expit),
    "cross_entropy_lambda": lambda raw: np.logaddexp(0, raw),
}
# These set their leaves afresh once a tree is grown, and leave the inner values as they were.
_REFITTED = ("regression_l1", "quantile", "mape")


def read(adapter: LightGbmAdapter, X: pd.DataFrame | None) -> Ensemble:
    """``X`` has the model's columns in its order."""
    model, booster = adapter.model, adapter.booster
    head, *blocks = re.split(r"(?m)^(?=Tree=\d+$)", booster.model_to_string())
    header, wrapped = _fields(head), model is not booster
    objective, *options = header.get("objective", "custom").split()
    n_groups = int(header["num_tree_per_iteration"])
    if objective not in _LINKS or not blocks or (n_groups > 1) != ("multiclass" in objective):
        raise cannot_encode(f"LightGBM's {objective!r} with {len(blocks)} trees")
    if n_groups == 2:
        raise cannot_encode("A multiclass objective with two classes")
    if getattr(model, "pred_early_stop", False):
        raise cannot_encode("The option pred_early_stop")
    trees = [_tree(_fields(block), k % n_groups) for k, block in enumerate(blocks)]
    if objective in _REFITTED:
        trees = [replace(tree, values=tree.weighted_means()) for tree in trees]
    scale = float(dict(o.split(":") for o in options if ":" in o).get("sigmoid", 1))
    scale /= len(trees) / n_groups if "average_output" in header else 1

    def link(raw: Any) -> Any:
        output = _LINKS[objective](scale * raw)
        return output * np.abs(output) if "sqrt" in options else output

    classes = [0, 1] if objective == "binary" else [*range(n_groups)] if n_groups > 1 else None
    classes = classes and (adapter.classes or classes)

    def raw(rows: FloatArray) -> FloatArray:
        return booster.predict(rows, raw_score=True).reshape(len(rows), -1)

    def edited(values: Mapping[tuple[int, int], float]) -> Any:
        new = type(booster)(model_str=_with_leaves(head, blocks, values))
        new.params = deepcopy(booster.params)
        if not wrapped:
            return new
        twin = deepcopy(model)
        twin._Booster = new
        return twin

    return Ensemble(
        inputs=_inputs(adapter, X),
        named=adapter.names is not None,
        classes=classes,
        link=link,
        output=f"probability of class {classes[1]!r}" if classes and n_groups == 1 else "output",
        real=booster.predict,
        adapter=adapter,
        trees=trees,
        precision=np.float64,
        raw=raw,
        leaves_of=lambda table: booster.predict(table, pred_leaf=True).reshape(table.shape[0], -1),
        edited=edited,
    )


def _fields(block: str) -> dict[str, str]:
    lines = block.partition("\nend of trees")[0].split("\n")
    return dict(line.partition("=")[::2] for line in lines)


def _tree(fields: dict[str, str], group: int) -> Tree:
    def numbers(name: str, kind: type = float) -> list[Any]:
        return [*map(kind, fields.get(name, "").split())]

    if fields.get("is_linear", "0") != "0":
        raise cannot_encode("A tree with linear leaves")
    n_inner = int(fields["num_leaves"]) - 1
    starts, words = numbers("cat_boundaries", int), numbers("cat_threshold", int)
    splits: list[Split | None] = []
    tests = numbers("split_feature", int), numbers("threshold"), numbers("decision_type", int)
    for feature, threshold, kind in zip(*tests, strict=True):
        if kind & 1:
            own = words[starts[int(threshold)] : starts[int(threshold) + 1]]
            codes = (
                32 * k + bit for k, word in enumerate(own) for bit in range(32) if word >> bit & 1
            )
            splits.append(Split(feature, missing_left=False, codes=frozenset(codes)))
            continue
        gaps = ("none", "zero", "nan")[kind >> 2 & 3]
        # With no gap in training, a gap is taken for zero.
        missing_left = threshold >= 0 if gaps == "none" else bool(kind & 2)
        if abs(threshold) <= ZERO:
            threshold = ZERO if threshold >= 0 else BELOW_ZERO
        splits.append(Split(feature, missing_left, threshold, gaps == "zero"))
    sides = zip(numbers("left_child", int), numbers("right_child", int), strict=True)
    children = [tuple(c if c >= 0 else n_inner + ~c for c in pair) for pair in sides]
    return Tree(
        splits=splits + [None] * (n_inner + 1),
        children=children + [()] * (n_inner + 1),
        values=numbers("internal_value") + numbers("leaf_value"),
        numbers=[*range(n_inner), *range(n_inner + 1)],
        weights=numbers("internal_count") + (numbers("leaf_count") or [0.0]),
        group=group,
    )


def _inputs(adapter: LightGbmAdapter, X: pd.DataFrame | None) -> list[Input]:
    """LightGBM stores pandas categories in their columns' order, but not which those are."""
    stored, lists = adapter.stored_inputs, adapter.category_lists
    places = adapter.categorical_places(X) if X is not None else adapter.evident_places()
    labels = {} if places is None else dict(zip(places, lists, strict=True))
    names = adapter.names or [f"x{j}" for j in range(len(stored))]
    return [
        Input(
            name,
            own.categorical,
            labels.get(j),
            unsure=places is None and any(map(own.could_be_coded_by, lists)),
        )
        for j, (name, own) in enumerate(zip(names, stored, strict=True))
    ]


def check_rounding(model: Ensemble, box: list[Range]) -> None:
    """LightGBM rounds an array of integers to float32, which can take a row out of the box."""
    for split in (split for tree in model.trees for split in tree.splits if split):
        span = box[split.feature]
        low, high = np.ceil(span.low), np.floor(span.high)
        below, above = float(np.float32(low)), float(np.float32(high))
        if low <= high and (
            below <= split.threshold < span.low or span.high <= split.threshold < above
        ):
            raise InputError(
                f"Given an array of integers, LightGBM rounds an end of the range of "
                f"{model.inputs[split.feature].name!r} across a split. Widen the range so that it "
                f"includes {below if below < span.low else above:.0f}."
            )


def _with_leaves(head: str, blocks: list[str], values: Mapping[tuple[int, int], float]) -> str:
    blocks = list(blocks)
    for (tree, leaf), value in values.items():
        before, line, after = re.split(r"(?m)(?<=^leaf_value=)(.*)$", blocks[tree], maxsplit=1)
        cells = line.split()
        cells[leaf] = repr(float(value))
        blocks[tree] = before + " ".join(cells) + after
    # The trees' lengths in bytes are only an aid to loading, and are written afresh on saving.
    return re.sub(r"(?m)^tree_sizes=.*\n", "", head) + "".join(blocks)
