"""Rows out and the reply back, before anything is made of it."""

from collections.abc import Hashable
from copy import copy
from typing import Any, Self

from robustxai.core.model.adapters import Adapter
from robustxai.core.model.forms import Form
from robustxai.core.model.inputs import Inputs
from robustxai.core.model.replies import Caller, Reply


class Connection:
    """Sends a model rows like ``X``, in the form that it expects."""

    def __init__(self, adapter: Adapter, X: Any) -> None:
        self.inputs, self.caller = Inputs(adapter, X), Caller(adapter)

    def send(self, X: Any, *, spare: bool = False, gaps: bool = False) -> Reply:
        return self.caller(self.inputs.conform(X, spare=spare), gaps=gaps)

    def with_form(self, column: Hashable, form: Form) -> Self:
        """One that sends this column in another form. Both count each other's queries."""
        other = copy(self)
        other.inputs = self.inputs.with_form(column, form)
        return other
