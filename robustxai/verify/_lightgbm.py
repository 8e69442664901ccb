"""A LightGBM model, read from its own text and written back to it."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from robustxai.core.categories import known_categories
from robustxai.core.models import find_predictor
from robustxai.core.text import spelling
from robustxai.core.types import FloatArray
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


def read(model: Any, booster: Any, X: Any) -> Ensemble:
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
    if hasattr(model, "classes_") and classes:
        classes = model.classes_.tolist()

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

    named = find_predictor(booster).input_names is not None
    return Ensemble(
        inputs=_inputs(booster, header, named, X),
        named=named,
        classes=classes,
        link=link,
        output=f"probability of class {classes[1]!r}" if classes and n_groups == 1 else "output",
        real=booster.predict,
        trees=trees,
        precision=np.float64,
        raw=raw,
        leaves_of=lambda table: booster.predict(table, pred_leaf=True).reshape(len(table), -1),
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


def _inputs(booster: Any, header: dict[str, str], named: bool, X: Any) -> list[Input]:
    """LightGBM stores pandas categories in their columns' order, but not which those are."""
    names, infos = booster.feature_name(), header["feature_infos"].split()
    flagged = {j for j in booster.params.get("categorical_feature") or () if isinstance(j, int)}
    flagged |= {j for j in booster.params.get("categorical_column") or () if isinstance(j, int)}
    flagged |= {j for j, info in enumerate(infos) if info[0] not in "[n"}
    lists, labels, unsure = booster.pandas_categorical or [], {}, set()
    if lists and isinstance(X, pd.DataFrame):
        known = {
            spelling(str(c).replace(" ", "_")): v for c, v in known_categories(booster, X).items()
        }
        labels = {j: known[key] for j, name in enumerate(names) if (key := spelling(name)) in known}
    elif lists:
        # An ordered category is split as a number, so any column of small codes could be one.
        codes = {f"[{low}:{high}]" for high in range(max(map(len, lists))) for low in range(2)}
        others = {j for j, info in enumerate(infos) if info in codes or info == "none"} - flagged
        labels = dict(zip(sorted(flagged), lists, strict=False))
        fit = all(
            int(code) < len(labels[j]) for j in labels for code in re.findall(r"\d+", infos[j])
        )
        numbers = any(not isinstance(label, str) for own in lists for label in own)
        if len(lists) != len(flagged) or not fit or (others and numbers):
            labels, unsure = {}, flagged | others
    return [
        Input(name if named else f"x{j}", j in flagged, labels.get(j), j in unsure)
        for j, name in enumerate(names)
    ]


def _with_leaves(head: str, blocks: list[str], values: Mapping[tuple[int, int], float]) -> str:
    blocks = list(blocks)
    for (tree, leaf), value in values.items():
        before, line, after = re.split(r"(?m)(?<=^leaf_value=)(.*)$", blocks[tree], maxsplit=1)
        cells = line.split()
        cells[leaf] = repr(float(value))
        blocks[tree] = before + " ".join(cells) + after
    # The trees' lengths in bytes are only an aid to loading, and are written afresh on saving.
    return re.sub(r"(?m)^tree_sizes=.*\n", "", head) + "".join(blocks)
