"""What a fitted model says of its inputs: the categories that it knows, and its splits."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.models import match_columns
from robustxai.core.text import spelling


def booster_of(model: Any) -> tuple[str, Any]:
    """The library's name and the booster, for a model that is one or wraps one."""
    model = getattr(model, "__self__", model)
    library = type(model).__module__.partition(".")[0]
    if library == "lightgbm":
        return library, getattr(model, "booster_", model)
    if library == "xgboost":
        return library, model.get_booster() if hasattr(model, "get_booster") else model
    return "", None


def known_categories(model: Any, X: pd.DataFrame) -> dict[Any, list[Any]]:
    """For each column of ``X`` that the model takes as categories, those that it was fitted on."""
    library, booster = booster_of(model)
    if library == "lightgbm":
        return _lightgbm(booster, X)
    if library == "xgboost":
        return _xgboost(booster, X)
    owner = getattr(model, "__self__", model)
    found = getattr(owner, "known_categories", None) or dict(_encoders(owner, None))
    return {column: found[column] for column in X.columns if column in found}


def split_inputs(model: Any) -> list[int]:
    """The places, in a booster's own order, of the inputs that its trees split on."""
    library, booster = booster_of(model)
    if library == "lightgbm":
        return booster.feature_importance().nonzero()[0].tolist()
    if library == "xgboost":
        names = booster.feature_names or [f"f{j}" for j in range(booster.num_features())]
        return [names.index(name) for name in booster.get_score()]
    return []


def _lightgbm(booster: Any, X: pd.DataFrame) -> dict[Any, list[Any]]:
    """LightGBM stores the lists in the order of their columns, but not which those were."""
    if not (lists := booster.pandas_categorical):
        return {}
    columns = match_columns(booster.feature_name(), X.columns)
    flagged = {columns[j] for j in booster.params.get("categorical_feature") or () if j != ""}
    known = [set(map(spelling, values)) for values in lists]
    cells = {c: set(map(spelling, X[c].dropna().unique())) for c in columns}
    words = {c for c in columns if X[c].dtype.kind not in "iufb"}
    coded = {c for c in columns if any(cells[c] <= values for values in known)}
    typed = {c for c in columns if isinstance(X[c].dtype, pd.CategoricalDtype)}
    infos = booster.dump_model(num_iteration=1)["feature_infos"]
    highest = {
        c: infos.get(n, {}).get("max_value", 0)
        for c, n in zip(columns, booster.feature_name(), strict=True)
    }
    guesses = (
        words,
        words | (flagged & coded),
        words | coded,
        words | flagged,
        words | flagged | coded,
    )
    for candidates in (typed, *guesses):
        found = dict(zip([c for c in columns if c in candidates], lists, strict=False))
        # A column that the model saw as codes has none past the end of its list.
        if len(candidates) == len(lists) and all(highest[c] < len(v) for c, v in found.items()):
            return found
    raise InputError(
        f"The model was fitted on {len(lists)} categorical columns, and which they are cannot be "
        f"told: the table has words in {[c for c in columns if c in words]}. Make sure that its "
        "numbers are numbers, or give a Parquet file with those columns as categories."
    )


def _xgboost(booster: Any, X: pd.DataFrame) -> dict[Any, list[Any]]:
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    if not (encodings := model.get("cats", {}).get("enc")):
        return {}
    stored = booster.get_categories(export_to_arrow=True).to_arrow()
    found = {}
    for column, (_, values), raw in zip(
        match_columns(booster.feature_names, X.columns), stored, encodings, strict=True
    ):
        if raw.get("offsets") and min(raw["values"], default=0) < 0:
            found[column] = _whole_words(X[column], raw["offsets"], raw["values"])
        elif values is not None:
            found[column] = values.to_pylist()
    return found


def _whole_words(cells: pd.Series, offsets: list[int], stored: list[int]) -> list[str]:
    """XGBoost 3.2 counts characters where it means bytes, so words beyond ASCII are cut short."""
    blob = bytes(byte % 256 for byte in stored)
    for words in (getattr(cells.dtype, "categories", ()), sorted(cells.dropna().unique(), key=str)):
        words = [*map(str, words)]
        lengths = [len(word) for word in words], [len(word.encode()) for word in words]
        if np.diff(offsets).tolist() in lengths and "".join(words).encode().startswith(blob):
            return words
    raise InputError(
        f"XGBoost stores the categories of {cells.name!r} cut short, because they are not all "
        "ASCII. Give a table that has each of them, and no other."
    )


def _encoders(step: Any, columns: Any) -> Iterator[tuple[Any, list[Any]]]:
    """From the scikit-learn encoders that get their ``columns`` as they are, or only imputed."""
    columns = getattr(step, "feature_names_in_", columns)
    if hasattr(step, "steps"):
        later = (part for _, part in step.steps if type(part).__name__ != "SimpleImputer")
        yield from _encoders(next(later, None), columns)
    elif hasattr(step, "transformers_"):
        for _, part, _ in step.transformers_:
            yield from _encoders(part, None)
    elif columns is not None and len(lists := getattr(step, "categories_", ())) == len(columns):
        for column, values in zip(columns, lists, strict=True):
            yield column, [value for value in values.tolist() if not pd.isna(value)]
