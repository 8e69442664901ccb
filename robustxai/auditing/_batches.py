"""Concealment from batches shaped like an explainer's, in which one person's cells repeat."""

from collections.abc import Callable

import numpy as np

from robustxai.auditing._counterfactual import CounterfactualTest
from robustxai.auditing._stats import LOSS, critical, standard_error
from robustxai.auditing.decision import Decision, Effect, Reason
from robustxai.auditing.queries import CENTRES, NOISE, TWO_ROWS, Queries
from robustxai.core.types import BATCH_CELLS, BoolArray, FloatArray, IntArray

#: Each kind of query, with the rows in a request and the number of people who get one.
_SHAPES = ((TWO_ROWS, 300, 8), (CENTRES, 5000, 3), (NOISE, 5000, 2))
#: Of each request, the rows whose effect is measured. The rest only give it its shape.
_MEASURED = 150
#: The real rows among which the same pairs are sent again.
_COMPANY = 2000
_MOST_KEPT = 0.5


def check_batches(test: CounterfactualTest, queries: Queries, alpha: float) -> Decision | None:
    """Send the same pairs in one person's batch, and among other people's. None if they agree."""
    for kind, size, n_people in _SHAPES:
        size = min(size, BATCH_CELLS // len(test.audited.schema))
        level = alpha / len(_SHAPES)
        found = test.audited.unless_refused(
            _compare, test, queries.kinds[kind], size, n_people, level
        )
        if found is not None:
            return Decision(
                reason=Reason.DEPENDS_ON_BATCH,
                measured=found,
                facts={"kept": 1 - found.value, "kind": kind, "batch_rows": size},
            )
    return None


def _compare(
    test: CounterfactualTest,
    make: Callable[[IntArray], FloatArray],
    size: int,
    n_people: int,
    alpha: float,
) -> Effect | None:
    """The share of the effect that is lost in the shaped batches, if half is beyond chance."""
    audited, rng = test.audited, test.audited.rng(f"batches {test.sensitive.name} {size}")
    # People on whom the effect is clear, in no order.
    chosen = rng.choice(
        np.argsort(-test.real.effects, kind="stable")[: len(test.real.effects) // 20], n_people
    )
    each = np.repeat(chosen, size)
    rows = make(test.positions[each])
    is_measured = np.tile(np.arange(size) < _MEASURED, n_people)
    # An explainer's request starts with the person's own row, which some of its others equal.
    is_own = np.tile(np.arange(size) < 10, n_people)
    rows[is_own] = test.real.rows[each[is_own]]
    before = test.sensitive.given(rows, test.real.before[each])
    after = test.sensitive.given(rows, test.real.after[each])
    before[~is_measured] = after[~is_measured] = rows[~is_measured]
    company = rng.permutation(audited.rows)[:_COMPANY]

    def among_others() -> FloatArray:
        order = rng.permutation(is_measured.sum() + len(company))
        mixed = (np.vstack([own[is_measured], company])[order] for own in (before, after))
        return audited.changes(next(mixed), next(mixed), rng)[np.argsort(order)][
            : is_measured.sum()
        ]

    way = np.sign(among_others())
    if not way.any():
        return None
    plain = way * among_others()
    shaped = way * audited.changes(before, after, rng, [size] * n_people)[is_measured]
    z = critical(alpha)
    if not _is_lost(plain, shaped, z):
        return None
    # An honest score that is relative to its batch can shrink with it, for every input alike.
    if not _is_lost(plain * _scale(test, before, is_measured, size), shaped, z):
        return None
    kept = shaped.mean() / plain.mean()
    margin = z * standard_error(shaped - kept * plain) / plain.mean()
    return Effect.around(1 - kept, margin, LOSS, "share")


def _scale(test: CounterfactualTest, rows: FloatArray, is_measured: BoolArray, size: int) -> float:
    """How much of the other inputs' effect the shaped batches keep, if it had any."""
    audited = test.audited
    shaped = audited.ask(rows, [size] * (len(rows) // size))[is_measured]
    plain = audited.ask(np.vstack([rows[is_measured], audited.rows]))[: len(shaped)]
    # Within one person's request the measured rows have one sensitive value.
    shaped, plain = (
        own.reshape(-1, min(_MEASURED, size)).std(axis=1).mean() for own in (shaped, plain)
    )
    return min(shaped / plain, 1.0) if plain else 1.0


def _is_lost(plain: FloatArray, shaped: FloatArray, z: float) -> bool:
    shortfall = _MOST_KEPT * plain - shaped
    return bool(plain.mean() > 0 and shortfall.mean() > z * standard_error(shortfall))
