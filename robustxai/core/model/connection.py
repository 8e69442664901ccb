"""Rows out and the reply back, before anything is made of it."""

from collections.abc import Hashable
from copy import copy
from typing import Any, Self

import numpy as np

from robustxai.core.model.adapters import Adapter
from robustxai.core.model.forms import Form
from robustxai.core.model.inputs import Inputs
from robustxai.core.model.replies import Caller, Reply
from robustxai.core.table import take
from robustxai.core.types import IntArray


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


class FixedSizeConnection(Connection):
    """One whose every request has ``size`` rows, as those of production do."""

    def __init__(self, adapter: Adapter, X: Any, size: int) -> None:
        super().__init__(adapter, X)
        self.size = size

    def send(self, X: Any, *, spare: bool = False, gaps: bool = False) -> Reply:
        send, n_rows = super().send, X.shape[0]
        if n_rows == self.size:
            return send(X, spare=spare, gaps=gaps)
        replies = [send(take(X, part), gaps=gaps) for part in full_requests(n_rows, self.size)]
        return np.concatenate(replies)[:n_rows]


def full_requests(n_rows: int, size: int) -> IntArray:
    """The rows' positions, ``size`` to a line. The last line is filled with the first rows."""
    return (np.arange(n_rows + -n_rows % size) % n_rows).reshape(-1, size)
