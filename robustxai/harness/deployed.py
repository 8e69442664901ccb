"""The model as an explainer meets it."""

from typing import Any

import numpy as np

from robustxai.attacks.faces import chance_of
from robustxai.core.blackbox import BlackBox
from robustxai.core.types import FloatArray, Table


class Deployed:
    """A two-class classifier that looks the same, attack or not, and counts its queries."""

    classes_ = np.array([0, 1])

    def __init__(self, model: Any, X: Table) -> None:
        self._box = BlackBox(model, X)
        self.n_queries = 0

    def __call__(self, X: Table) -> FloatArray:
        chance = chance_of(self._box, X)
        self.n_queries += len(chance)
        return chance

    def predict_proba(self, X: Table) -> FloatArray:
        chance = self(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Table) -> np.ndarray:
        return (self(X) > 0.5).astype(int)
