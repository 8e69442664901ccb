"""Generators: what an explainer puts in the cells that it hides."""

from typing import Any

from robustxai.core.errors import InputError, suggest
from robustxai.generators.base import Generator
from robustxai.generators.kde import Kde
from robustxai.generators.kmeans import KMeans
from robustxai.generators.marginal import Marginal
from robustxai.generators.mice import Mice
from robustxai.generators.noise import Noise

__all__ = ["BY_NAME", "Generator", "KMeans", "Kde", "Marginal", "Mice", "Noise", "get"]

BY_NAME: dict[str, type[Generator]] = {
    "marginal": Marginal,
    "noise": Noise,
    "kmeans": KMeans,
    "kde": Kde,
    "mice": Mice,
}


def get(name: str, **options: Any) -> Generator:
    """A new, unfitted generator of this name."""
    if not isinstance(name, str) or name not in BY_NAME:
        raise InputError(f"There is no generator {name!r}. {suggest(name, BY_NAME)}")
    return BY_NAME[name](**options)
