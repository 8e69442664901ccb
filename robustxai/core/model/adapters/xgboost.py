"""XGBoost's boosters and estimators."""

import json
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.model.adapters.base import Gives, Specs
from robustxai.core.model.adapters.sklearn import EstimatorAdapter, stated_names
from robustxai.core.model.specs import InputSpec, Kind
from robustxai.core.types import Table

_GIVES = {
    "binary:logistic": Gives.PROBABILITY,
    "binary:hinge": Gives.LABEL,
    "multi:softprob": Gives.PROBABILITY,
    "multi:softmax": Gives.LABEL,
}
#: The dtypes of integer categories, by the number that XGBoost's JSON has for each.
_INTEGER_TYPES = dict(enumerate([f"{sign}int{8 << k}" for k in range(4) for sign in ("", "u")], 9))


def adapt(model: Any, method: str | None) -> "XgboostAdapter | None":
    booster = getattr(model, "_Booster", model)
    return XgboostAdapter(model, method, booster) if hasattr(booster, "save_config") else None


class XgboostAdapter(EstimatorAdapter):
    def __init__(self, model: Any, method: str | None, booster: Any) -> None:
        super().__init__(model, method)
        self.booster, self.sparse_zero_is_missing = booster, True
        self.names, self.n_inputs = stated_names(booster.feature_names), booster.num_features()
        learner = json.loads(booster.save_config())["learner"]
        sizes = learner["learner_model_param"]
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        self._is_bare = model is booster and self.method in ("predict", "inplace_predict")
        if self._is_bare:
            self.gives = _GIVES.get(learner["objective"]["name"], Gives.VALUE)
            if self.gives != Gives.VALUE:
                self.classes = [*range(max(int(sizes["num_class"]), 2))]
        if int(sizes.get("num_target", 1)) > 1:
            self.has_several_targets, self.classes = True, None

    def predict(self, X: Table) -> Any:
        if not self._is_bare:
            return super().predict(X)
        if self._is_linear:  # which cannot predict in place
            from xgboost import DMatrix

            return self.booster.predict(DMatrix(X))
        # Left alone, a booster also uses the trees that early stopping rejected.
        best = self.booster.attr("best_iteration")
        stop = 0 if best is None else int(best) + 1
        return self.booster.inplace_predict(X, iteration_range=(0, stop))

    @property
    def categorical_places(self) -> list[int]:
        return [j for j, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    def specs(self, X: pd.DataFrame) -> Specs:
        specs: Specs = dict.fromkeys(X.columns, InputSpec(Kind.NUMBER))
        for j in self.categorical_places:
            if spec := self.category_spec(j, X.iloc[:, j]):
                specs[X.columns[j]] = spec
        return specs

    def category_spec(self, j: int, cells: pd.Series) -> InputSpec | None:
        """For a categorical input. None if the model was fitted on the codes, in an array."""
        stored = self._encodings[j] if self._encodings else {}
        if "type" in stored:
            dtype = _INTEGER_TYPES[stored["type"]]
            return InputSpec(Kind.PANDAS_CATEGORY, stored["values"], dtype=dtype)
        if stored.get("offsets"):
            words = _words(cells, stored["offsets"], stored["values"])
            return InputSpec(Kind.PANDAS_CATEGORY, words, dtype=object)
        return InputSpec(Kind.PANDAS_CATEGORY) if self.booster.feature_names else None

    def file_content(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    def split_inputs(self) -> list[int]:
        if self._is_linear:
            return []
        names = self.booster.feature_names or [f"f{j}" for j in range(self.booster.num_features())]
        return [names.index(name) for name in self.booster.get_score()]

    @cached_property
    def _encodings(self) -> list[dict[str, Any]]:
        """Each input's categories. A model from before XGBoost 3.1 has none."""
        trees = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]
        return trees.get("gbtree", trees)["model"].get("cats", {}).get("enc", [])


def _words(cells: pd.Series, offsets: list[int], stored: list[int]) -> list[str]:
    blob = bytes(byte % 256 for byte in stored)
    if blob.isascii():
        return [blob[start:end].decode() for start, end in pairwise(offsets)]
    # XGBoost 3.2 counts characters where it means bytes, so words beyond ASCII are cut short.
    for words in (getattr(cells.dtype, "categories", ()), sorted(cells.dropna().unique(), key=str)):
        words = [*map(str, words)]
        lengths = [len(word) for word in words], [len(word.encode()) for word in words]
        if np.diff(offsets).tolist() in lengths and "".join(words).encode().startswith(blob):
            return words
    raise InputError(
        f"XGBoost stores the categories of {cells.name!r} only in part, because they are not all "
        "ASCII. Give a table that has each of them, and no other."
    )
