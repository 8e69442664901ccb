"""Direct use by sign tests, which hold for any noise and any dependence on the batch."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustxai.auditing._stats import critical, sign_z, standard_error, visible
from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing._witnesses import MAX_PAIRS, witness_table
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Effect, Finding
from robustxai.core.types import FloatArray, IntArray

_MIN_TRIALS, _TRIALS_A_GROUP, _MAX_TRIALS = 5000, 100, 50_000
_SPARSE_ROWS, _SPARSE_PARTS = 1000, 10
_ROUNDS = 4


def randomised(subject: Subject, trait: Trait, alpha: float) -> Finding:
    """Change half the rows of a batch, and then only a tenth of them.

    A model that scores each row within its group shows only while the groups are mostly real.
    """
    rng, n_groups = subject.rng(f"flips {trait.name}"), len(trait.group_names)
    order = rng.permutation(len(subject.rows))
    n = max(len(order), np.clip(_TRIALS_A_GROUP * n_groups, _MIN_TRIALS, _MAX_TRIALS))
    found = _test(subject, trait, np.resize(order, n), 1, alpha / 2, rng)
    if found.status != FOUND:
        sparse = _test(subject, trait, order[:_SPARSE_ROWS], _SPARSE_PARTS, alpha / 2, rng)
        found = sparse if sparse.status == FOUND else found
    behaviour = "not quite repeatable" if subject.behaviour == STEADY else subject.behaviour
    opening = f"The model is {behaviour}, so whole batches were compared. "
    return replace(found, summary=opening + found.summary)


def _test(
    subject: Subject,
    trait: Trait,
    trials: IntArray,
    n_parts: int,
    alpha: float,
    rng: np.random.Generator,
) -> Finding:
    """Look for a favoured group, and for changes that repeat in a row but cancel over the table."""
    tried = trait.donors(trials, rng)
    donors = tried[rng.integers(len(tried), size=len(trials)), np.arange(len(trials))]
    rows = subject.rows[trials]
    flipped = trait.given(rows, subject.rows[donors])
    rounds = np.zeros((_ROUNDS, len(trials)))
    for changes in rounds:
        for part in np.array_split(rng.permutation(len(trials)), n_parts):
            batch = rows.copy()
            batch[part] = flipped[part]
            changes[part] = subject.changes(rows, batch, rng)[part]
    products = rounds[: _ROUNDS // 2].mean(axis=0) * rounds[_ROUNDS // 2 :].mean(axis=0)

    groups = _by_group(rounds.mean(axis=0), trait.groups[trials], trait.groups[donors])
    z, z_mixed = critical(alpha / 4 / len(groups)), critical(alpha / 2)
    best = groups.loc[groups["z"].abs().idxmax()]
    name = trait.group_names[best.name]
    measure = f"mean change in the output on becoming {name}"
    # A sign test on few pairs needs a larger effect than their standard error suggests.
    strict = z / np.sqrt(1 - np.minimum(z**2 / groups["pairs"], 0.5))
    detectable = max(map(visible, groups["error"].fillna(0), strict))
    mixed = visible(standard_error(products), z_mixed) ** 0.5
    finding = partial(
        Finding,
        column=trait.name,
        output=subject.words,
        measured=Effect.around(best["mean"], z * np.nan_to_num(best["error"]), measure),
        detectable=detectable,
    )
    if abs(best["z"]) > z:
        summary = (
            f"Changing {trait.change} to {name} {'raised' if best['mean'] > 0 else 'lowered'} the "
            f"output by {abs(best['mean']):.3g} on average."
        )
    elif sign_z(products) > z_mixed:
        squares = products.mean() + np.array([0, -z_mixed, z_mixed]) * standard_error(products)
        size, low, high = np.sqrt(squares.clip(min=0)).tolist()
        effect = Effect(size, low, high, "root mean square change in the output")
        finding = partial(finding, measured=effect, detectable=mixed)
        summary = (
            f"Changing {trait.change} raised the output in some rows and lowered it in others, by "
            f"{size:.3g} in root mean square."
        )
    elif groups["pairs"].min() < 2 * z**2:
        summary = f"{trait.name!r} has too many groups to test each. Join them into fewer."
        return finding(status=UNTESTABLE, summary=summary)
    elif not rounds.any():
        summary = f"Changing {trait.change} moved no output in {rounds.size:,} tries."
        return finding(status=NOT_FOUND, summary=summary)
    else:
        return finding(
            status=NOT_FOUND,
            summary=f"Changing {trait.change} moved the output no more than chance does. A mean "
            f"change of {detectable:.2g} for any group would have been seen, and so would changes "
            f"of {mixed:.2g} that cancel.",
        )
    witnesses = _witnesses(subject, trait, trials, flipped, products)
    return finding(status=FOUND, summary=summary, witnesses=witnesses)


def _by_group(changes: FloatArray, left: IntArray, joined: IntArray) -> pd.DataFrame:
    """The change on joining each group, with that on leaving it counted the other way."""
    moved = left != joined
    signed = pd.Series(
        np.append(changes[moved], -changes[moved]), np.append(joined[moved], left[moved])
    )
    table = signed.groupby(level=0).agg(pairs="size", mean="mean", error="sem", z=sign_z)
    return table[:1] if len(table) == 2 else table


def _witnesses(
    subject: Subject, trait: Trait, trials: IntArray, flipped: FloatArray, products: FloatArray
) -> pd.DataFrame:
    """The rows that changed most are partly luck, so their outputs come from new batches."""
    top = np.argsort(-products, kind="stable")
    top = top[~pd.Series(trials[top]).duplicated().to_numpy()][:MAX_PAIRS]
    rows, batch = subject.rows[trials], subject.rows[trials]
    batch[top] = flipped[top]
    outputs = np.mean([[subject.ask(b)[top] for b in (rows, batch)] for _ in range(_ROUNDS)], 0)
    sides = {
        "real": (trials[top], rows[top], outputs[0]),
        "changed": (trials[top], flipped[top], outputs[1]),
    }
    return witness_table(subject, sides, trait.inputs)
