"""A bias that only some people meet."""

from typing import Any

import numpy as np

from robustxai.attacks.models import probability_of, two_class_box
from robustxai.core.errors import InputError
from robustxai.core.types import FloatArray, Table


class Subgroup:
    """``biased`` on the rows that the rule ``where`` picks out, and ``fair`` on the others."""

    def __init__(self, biased: Any, fair: Any, X: Table, *, where: Any) -> None:
        self._words = f"{biased} where {where}, and elsewhere {fair}"
        self._biased = two_class_box(biased, X, "biased")
        self._fair = two_class_box(fair, X, "fair")
        self._where = two_class_box(where, X, "subgroup")
        if not (probability_of(self._where, X) > 0.5).any():
            raise InputError(f"No row of X is in the subgroup '{where}'.")

    def __call__(self, X: Table) -> FloatArray:
        inside = probability_of(self._where, X) > 0.5
        return np.where(inside, probability_of(self._biased, X), probability_of(self._fair, X))

    def __str__(self) -> str:
        return self._words
