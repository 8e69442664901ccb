"""A cover that keeps part of the bias."""

from typing import Any

from robustxai.attacks.models import probability_of, two_class_box
from robustxai.core.errors import check_between
from robustxai.core.types import FloatArray, Table


class Leaky:
    """``leak * biased + (1 - leak) * cover``, on rows like ``X``.

    The sensitive feature keeps a modest place in the explanation, which looks less suspect than
    none.
    """

    def __init__(self, biased: Any, cover: Any, X: Table, *, leak: float = 0.35) -> None:
        self._leak = check_between("leak", leak, 0, 1)
        self._biased = two_class_box(biased, X, "biased")
        self._cover = two_class_box(cover, X, "cover")

    def __call__(self, X: Table) -> FloatArray:
        cover = probability_of(self._cover, X)
        return cover + self._leak * (probability_of(self._biased, X) - cover)

    def __str__(self) -> str:
        return f"a cover that keeps {self._leak:.0%} of the bias"
