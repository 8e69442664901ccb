"""Output shuffling (Yuan and Dasgupta, 2024)."""

from typing import Any

import numpy as np

from robustxai.attacks.base import Attack, Deployment, Scenario
from robustxai.attacks.models import probability_of, two_class_box
from robustxai.core.types import FloatArray, Table


class Shuffling:
    """Scores a batch with ``cover``, then deals the scores out again in ``biased``'s order.

    A row that is sent alone gets the cover's score, and every batch has the cover's mean.
    """

    def __init__(self, biased: Any, cover: Any, X: Table) -> None:
        self._biased = two_class_box(biased, X, "biased")
        self._cover = two_class_box(cover, X, "cover")

    def __call__(self, X: Table) -> FloatArray:
        scores = probability_of(self._cover, X)
        dealt = np.empty(len(scores))
        dealt[np.lexsort([scores, probability_of(self._biased, X)])] = np.sort(scores)
        return dealt


class ShufflingAttack(Attack):
    """Give each batch the cover's scores, in the biased model's order.

    References
    ----------
    Yuan and Dasgupta, "Fooling SHAP with output shuffling attacks", 2024.
    """

    name = "shuffling"
    is_scaffold = False

    def deploy(self, scenario: Scenario, fitted: None) -> Deployment:
        return Deployment(Shuffling(scenario.biased, scenario.cover, scenario.train))
