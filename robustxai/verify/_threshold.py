"""The least value of one input that guarantees an outcome."""

from collections.abc import Hashable
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from robustxai.core.errors import InputError, check_between
from robustxai.core.model.whitebox import LARGEST
from robustxai.core.types import FloatArray
from robustxai.trees import Ensemble
from robustxai.verify._encode import encode
from robustxai.verify._rules import TIME_LIMIT, tables_in, where
from robustxai.verify._verdict import PROVED, REFUTED, TOO_CLOSE, UNKNOWN, Threshold
from robustxai.verify.cells import Cells
from robustxai.verify.goal import Goal
from robustxai.verify.program import Clock

_NETWORK_STEPS = 100_000


def threshold(
    model: Any,
    feature: Hashable,
    box: Any = None,
    *,
    label: Hashable = None,
    at_least: float | None = None,
    at_most: float | None = None,
    direction: int = 1,
    missing: bool = False,
    output: Hashable = None,
    time_limit: float = TIME_LIMIT,
) -> Threshold:
    """The least value from which on, up to the box's end, every row in the box meets the goal.

    The goal is as for ``bounds``. With ``direction=-1`` it is the greatest value up to which they
    do. The model need not be monotone.
    """
    clock = Clock(check_between("time_limit", time_limit, 0))
    encoded, spans = encode(model, box, output, missing)
    ((j, sign),) = encoded.directions({feature: direction}).items()
    goal, name, span = Goal.of(encoded, at_least, at_most, label), encoded.inputs[j].name, spans[j]
    if span.codes is not None:
        raise InputError(f"A threshold needs a range of numbers, and {name!r} has none.")
    if isinstance(encoded, Ensemble):
        axis = Cells(encoded, spans).axes[j]
        starts = (axis.lows if sign > 0 else axis.highs)[: axis.n_present][::sign]
    else:
        starts = np.linspace(span.low, span.high, _NETWORK_STEPS + 1)[::sign]

    # From starts[safe] on it is proved. Up to starts[failed] it is refuted, or too close to call.
    failed, safe, reason = -1, len(starts), ""
    witness: FloatArray | None = None
    while safe - failed > 1:
        k = len(starts) - 1 if safe == len(starts) else (failed + safe) // 2
        end = {"low" if sign > 0 else "high": starts[k]}
        outcome = goal.check(
            [*spans[:j], replace(span, missing=False, **end), *spans[j + 1 :]], clock
        )
        if outcome.status == PROVED:
            safe = k
        elif outcome.rows is not None:
            witness = outcome.rows
            failed = max(k, int(np.searchsorted(sign * starts, sign * witness[0, j], "right")) - 1)
        elif outcome == TOO_CLOSE and safe < len(starts):
            failed = k
        else:
            reason = outcome.reason
            break

    value = None if safe == len(starts) else float(starts[safe])
    found = (
        {}
        if witness is None
        else {"counterexample": encoded.table(witness), "outputs": goal.outputs(witness)}
    )
    claim = f"{goal.words[0].upper()}{goal.words[1:]}"
    if value is None:
        summary = f"No {name!r} is enough to guarantee that {goal.words}, {where(encoded, box)}."
        if reason:
            summary = f"It is open whether any {name!r} guarantees that {goal.words}: {reason}."
        return Threshold(
            status=UNKNOWN if reason else REFUTED, summary=summary, value=None, **found
        ).within(tables_in(box))
    summary = (
        f"{claim} wherever {name!r} is {_safely(value, sign)} or {'more' if sign > 0 else 'less'}"
    )
    if abs(value) == LARGEST:
        summary, value = f"{claim} at every value of {name!r}", -sign * np.inf
    summary += f", {where(encoded, box)}.".replace(", anywhere", "")
    if reason:
        summary += f" A wider range may do too, but {reason}."
    return Threshold(
        status=UNKNOWN if reason else PROVED, summary=summary, value=value, **found
    ).within(tables_in(box))


def _safely(value: float, sign: int) -> str:
    """Rounded towards the side on which the guarantee holds."""
    context = Context(7, ROUND_CEILING if sign > 0 else ROUND_FLOOR)
    return f"{float(context.create_decimal(repr(value))):.7g}"
