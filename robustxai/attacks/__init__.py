"""Attacks: models that are biased on real rows and innocent on an explainer's."""

from robustxai.attacks.made_rows import PUBLISHED
from robustxai.attacks.rules import Above, Equals, Linear, Xor
from robustxai.attacks.scaffold import Scaffold

__all__ = ["PUBLISHED", "Above", "Equals", "Linear", "Scaffold", "Xor"]
