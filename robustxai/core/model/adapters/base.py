"""What every adapter tells about its model. On its own, it stands for a plain function."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.model.specs import InputSpec
from robustxai.core.types import Table

Specs = dict[Hashable, InputSpec]


class Gives(Enum):
    """What a model's reply holds."""

    #: The model does not say, so the replies themselves must.
    UNSTATED = auto()
    #: A class, even if it looks like a number.
    LABEL = auto()
    #: Each class's probability or, of two classes, perhaps only the second's.
    PROBABILITY = auto()
    #: Each class's score or, of two classes, perhaps only the second's margin.
    SCORE = auto()
    #: A regressor's value.
    VALUE = auto()


class Adapter:
    """A model, and what its library says about its inputs and replies.

    ``method`` is the name of the bound method that the user gave in place of the model, if any.
    """

    #: The names of its inputs in its order, if it was fitted with names.
    names: list[str] | None = None
    #: The inputs that a table may lack.
    optional: frozenset[str] = frozenset()
    #: How many inputs it takes, if it says.
    n_inputs: int | None = None
    #: Whether an entry that a sparse matrix does not store is missing to it, and not zero.
    sparse_zero_is_missing = False

    gives = Gives.UNSTATED
    #: Its classes in the order of its reply, if it has one target and stores their labels.
    classes: list[Any] | None = None
    #: Whether those are only the classes' places, as the labels that it was fitted on are lost.
    numbers_classes = False
    #: Whether its reply is about several labels or targets, and not one choice among classes.
    has_several_targets = False
    #: Each target's classes, if it has several targets and stores them.
    target_classes: list[list[Any]] | None = None
    #: Of several targets, the one to explain when none is picked.
    main_target: Hashable = None
    #: The probability of the second of two classes from which it picks that class, if it has one.
    threshold: float | None = 0.5

    def __init__(self, model: Any, method: str | None = None) -> None:
        self.model, self.method = model, method

    def predict(self, X: Table) -> Any:
        """The model's own reply to rows that have its columns, in its order and dtypes."""
        return (self.model if self.method is None else getattr(self.model, self.method))(X)

    def specs(self, X: pd.DataFrame) -> Specs:
        """What it expects in each column of ``X`` that it says anything about.

        ``X`` has the model's columns in the model's order, in whatever form they were read.
        """
        return {}

    def split_inputs(self) -> list[int]:
        """The places of the inputs that its trees split on, if it is a booster."""
        return []


def library_of(model: Any, *libraries: str) -> str | None:
    """The first of these packages that the model's class comes from or inherits from."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((library for library in libraries if library in packages), None)


def as_list(labels: Any) -> list[Any]:
    """Labels as plain Python values."""
    return pd.Index(np.asarray(labels)).tolist()
