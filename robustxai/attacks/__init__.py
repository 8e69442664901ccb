"""Attacks: ways to deploy a biased model so that an explainer does not show the bias."""

from robustxai.attacks.adaptive import Adaptive
from robustxai.attacks.background import biased_background
from robustxai.attacks.boosted import Tilted
from robustxai.attacks.decoys import Decoys
from robustxai.attacks.leaky import Leaky
from robustxai.attacks.made_rows import PUBLISHED
from robustxai.attacks.mimic import Mimic
from robustxai.attacks.rules import Above, Equals, Linear, Xor
from robustxai.attacks.scaffold import Scaffold
from robustxai.attacks.shuffling import Shuffling
from robustxai.attacks.subgroup import Subgroup

__all__ = [
    "PUBLISHED",
    "Above",
    "Adaptive",
    "Decoys",
    "Equals",
    "Leaky",
    "Linear",
    "Mimic",
    "Scaffold",
    "Shuffling",
    "Subgroup",
    "Tilted",
    "Xor",
    "biased_background",
]
