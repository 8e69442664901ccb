"""Prove or refute that a model is monotone, or stays within bounds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from robustxai.core.errors import InputError, check_between
from robustxai.core.text import as_spelt_in, show_apart
from robustxai.core.types import IntArray
from robustxai.trees import Ensemble
from robustxai.verify._encode import encode, proofs
from robustxai.verify._verdict import PROVED, REFUTED, UNKNOWN, Extremes, Outcome, Verdict
from robustxai.verify.box import layers
from robustxai.verify.goal import Goal, require_one_score, said
from robustxai.verify.network import Network
from robustxai.verify.program import Clock

TIME_LIMIT = 60.0
_EXACT = 1e-3


def monotone(
    model: Any,
    directions: Mapping[Hashable, int],
    box: Any = None,
    *,
    missing: bool = False,
    classes: Sequence[Hashable] | None = None,
    output: Hashable = None,
    time_limit: float = TIME_LIMIT,
) -> Verdict:
    """Whether the output never falls (1), or never rises (-1), as each feature alone rises.

    ``box`` is ``{feature: (low, high)}``, or a table whose ranges make one. A feature that it
    leaves out takes any value, or is missing; with ``missing``, any other may be missing too. For a
    network with many classes the rule is about the predicted one, in the order of ``classes``.
    """
    clock = Clock(check_between("time_limit", time_limit, 0))
    encoded, spans = encode(model, box, output, missing)
    signs = encoded.directions(directions)
    if isinstance(encoded, Ensemble):
        require_one_score(encoded)
    order = _order(encoded, _stated_order(model) if classes is None else list(classes))
    search, parts = proofs(encoded, spans, order), {}
    for n, (j, sign) in enumerate(signs.items()):
        name, span = encoded.inputs[j].name, spans[j]
        if span.low == span.high or (span.codes is not None and len(span.codes) < 2):
            raise InputError(f"The box gives {name!r} one value at most, so it cannot rise.")
        outcome = search.monotone(j, sign, clock.share(len(signs) - n))
        parts[name] = _monotone_verdict(encoded, outcome, j, sign, box)
    gravest = Verdict.gravest(parts.values())
    return replace(gravest, summary=" ".join(p.summary for p in parts.values()), parts=parts)


def _stated_order(model: Any) -> list[Hashable] | None:
    order = getattr(model.steps[-1][1] if hasattr(model, "steps") else model, "order_", [])
    return order if len(order) > 2 else None


def _order(model: Ensemble | Network, classes: Sequence[Hashable] | None) -> IntArray | None:
    known = model.classes or []
    if classes is None and (len(known) < 3 or all(isinstance(label, Real) for label in known)):
        return None
    given = [as_spelt_in(label, known) for label in classes or ()]
    if len(given) != len(known) or set(given) != set(known) or (len(known) == 2 and given != known):
        raise InputError(
            f"With more than two classes, give classes= from the lowest to the highest. The model "
            f"has {known}."
        )
    return np.array([known.index(label) for label in given]) if len(known) > 2 else None


def _monotone_verdict(
    model: Ensemble | Network, outcome: Outcome, j: int, sign: int, box: Any
) -> Verdict:
    what, name = "predicted class" if model.is_multiclass else model.output, model.inputs[j].name
    way = "falls" if sign > 0 else "rises"
    if outcome.rows is None:
        return unrefuted(outcome, f"the {what} never {way} as {name!r} rises, {where(model, box)}")
    table, outputs = model.table(outcome.rows), said(model, outcome.rows, model.is_multiclass)
    verdict = Verdict(status=REFUTED, summary="", counterexample=table, outputs=outputs)
    shown = (verdict := verdict.within(tables_in(box))).shown()
    assert shown is not None
    summary = "The {} {} from {} to {} as {!r} rises from {} to {}.".format(
        what, way, *show_apart(*outputs), name, *show_apart(*shown[name])
    )
    return replace(verdict, summary=summary)


def bounds(
    model: Any,
    box: Any = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    label: Hashable = None,
    missing: bool = False,
    output: Hashable = None,
    time_limit: float = TIME_LIMIT,
) -> Verdict:
    """Whether every row in the box gets an output within these limits, or else this class."""
    clock = Clock(check_between("time_limit", time_limit, 0))
    encoded, spans = encode(model, box, output, missing)
    goal = Goal.of(encoded, at_least, at_most, label)
    outcome = goal.check(spans, clock)
    if outcome.rows is None:
        return unrefuted(outcome, f"{goal.words}, {where(encoded, box)}")
    (answer,) = outputs = goal.outputs(outcome.rows)
    nearest = (
        at_least if at_most is None or (at_least is not None and answer < at_least) else at_most
    )
    return Verdict(
        status=REFUTED,
        summary=f"It is not so that {goal.words}: one row gets {show_apart(answer, nearest)[0]}.",
        counterexample=encoded.table(outcome.rows),
        outputs=outputs,
    ).within(tables_in(box))


def extremes(
    model: Any,
    box: Any = None,
    *,
    missing: bool = False,
    output: Hashable = None,
    time_limit: float = TIME_LIMIT,
) -> Extremes:
    """The lowest and the highest output in the box or, at the time limit, bounds on them."""
    clock = Clock(check_between("time_limit", time_limit, 0))
    encoded, spans = encode(model, box, output, missing)
    require_one_score(encoded)
    search = proofs(encoded, spans)
    low, lowest = search.highest(np.array([-1.0]), clock.share(2))
    high, highest = search.highest(np.array([1.0]), clock)
    rows = np.array([lowest, highest])
    outputs = encoded.real(rows).tolist()
    with np.errstate(over="ignore"):
        ends = encoded.link(np.array([-low, high]))
    return Extremes(
        output=encoded.output,
        low=float(min(ends[0], outputs[0])),
        high=float(max(ends[1], outputs[1])),
        rows=encoded.table(rows),
        outputs=outputs,
        exact=bool(
            np.abs(ends - outputs).max() <= _EXACT * (np.ptp(outputs) or np.abs(outputs).max())
        ),
    )


def tables_in(box: Any) -> list[Any]:
    return [layer for layer in layers(box) if not isinstance(layer, Mapping)]


def where(model: Ensemble | Network, box: Any) -> str:
    return ("in the box" if layers(box) else "anywhere") + model.scope


def unrefuted(outcome: Outcome, rule: str) -> Verdict:
    if outcome.status == PROVED:
        return Verdict(status=PROVED, summary=f"{rule[0].upper()}{rule[1:]}: {outcome.reason}.")
    return Verdict(status=UNKNOWN, summary=f"It is open whether {rule}: {outcome.reason}.")
