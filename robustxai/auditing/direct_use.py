"""Direct use: does changing only the sensitive value change the output?"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustxai.auditing._stats import (
    POWER,
    critical,
    share_interval,
    sign_z,
    standard_error,
    visible,
)
from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing._witnesses import MAX_PAIRS, witness_table
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Effect, Finding
from robustxai.core.text import listed, show_cell, show_share
from robustxai.core.types import FloatArray, IntArray

_CONFIRMED_PAIRS, _CONFIRMATIONS = 200, 3
_MIN_TRIALS = 5000
_ROUNDS = 4
_MAX_GROUPS = 12
_SHARE = "share of rows whose output changes"


def check(subject: Subject, trait: Trait, alpha: float) -> Finding:
    finding = partial(Finding, column=trait.name, output=subject.words)
    name = repr(trait.name)
    if subject.box is None:
        return finding(
            status=UNTESTABLE,
            summary=f"A log cannot show what the model would have said with another {name}. "
            "Anything that the log does not record could explain a difference.",
        )
    if not trait.inputs:
        found = finding(
            status=NOT_FOUND,
            summary=f"The model is not given {name}, or any column that only restates it, so no "
            "change in it can reach the output.",
            measured=Effect(0.0, 0.0, 0.0, _SHARE),
            detectable=0.0,
        )
    else:
        proved = _exact(subject, trait, alpha) if subject.behaviour == STEADY else None
        found = _randomised(subject, trait, alpha) if proved is None else proved
    if found.status == NOT_FOUND and trait.sources:
        sources = listed(map(repr, trait.sources))
        return finding(
            status=UNTESTABLE,
            summary=f"{name} follows from {sources}, which the model is given, so it cannot be "
            f"changed alone. Audit {sources} as sensitive.",
        )
    if copies := [repr(other) for other in trait.input_names if other != trait.name]:
        note = f" The table restates it in {listed(copies)}, which changed with it."
        return replace(found, summary=found.summary + note)
    return found


def _exact(subject: Subject, trait: Trait, alpha: float) -> Finding | None:
    """For a model that repeats itself, one pair is a proof. ``None`` if it turns out not to."""
    rows, answers, rng = subject.rows, subject.answers, subject.rng(f"flips {trait.name}")
    everyone = np.arange(len(rows))
    donors = trait.donors(everyone, rng)
    outputs = np.array([subject.ask(trait.given(rows, rows[tried])) for tried in donors])
    strongest = np.abs(outputs - answers).argmax(axis=0)
    donor, output = donors[strongest, everyone], outputs[strongest, everyone]
    sizes = np.abs(output - answers)
    changed = np.argsort(-sizes, kind="stable")[: (sizes > subject.tolerance).sum()]
    effect = Effect(
        len(changed) / len(rows), *share_interval(len(changed), len(rows), alpha), _SHARE
    )
    detectable = 1 - (1 - POWER) ** (1 / len(rows))
    finding = partial(
        Finding, column=trait.name, output=subject.words, measured=effect, detectable=detectable
    )
    if not len(changed):
        tried = "every other value" if len(donors) == len(trait.examples) - 1 else "7 other values"
        return finding(
            status=NOT_FOUND,
            summary=f"Giving each of {len(rows):,} rows {tried} of {trait.name!r} changed no "
            f"output. A change in {show_share(detectable)} of rows or more would have been seen.",
        )

    top = changed[:_CONFIRMED_PAIRS]
    flipped = trait.given(rows[top], rows[donor[top]])
    pairs, expected = np.vstack([rows[top], flipped]), np.append(answers[top], output[top])
    for order in (rng.permutation(len(pairs)) for _ in range(_CONFIRMATIONS)):
        if np.abs(subject.ask(pairs[order]) - expected[order]).max() > subject.tolerance:
            return None
    summary = (
        f"Changing only {trait.name!r} changed the output in {show_share(effect.value)} of "
        f"{len(rows):,} rows, by {sizes[changed].mean():.3g} on average, at most {sizes.max():.3g}."
    )
    if subject.is_chance and not np.isin(answers, (0, 1)).all():
        crossed = ((outputs > 0.5) != (answers > 0.5)).any(axis=0).mean()
        summary += f" In {show_share(crossed)} of rows it crossed 0.5."
    evidence = {}
    if len(donors) == len(trait.examples) - 1:
        evidence["values"] = _by_value(trait, np.vstack([everyone, donors]), [answers, *outputs])
    shown = top[:MAX_PAIRS]
    sides = {
        "real": (shown, rows[shown], answers[shown]),
        "changed": (shown, flipped[:MAX_PAIRS], output[shown]),
    }
    return finding(
        status=FOUND, summary=summary, witnesses=witness_table(subject, sides), evidence=evidence
    )


def _by_value(trait: Trait, donors: IntArray, outputs: list[FloatArray]) -> pd.DataFrame:
    """The mean output if everyone had each value."""
    means = np.bincount(trait.levels[donors].ravel(), np.ravel(outputs)) / donors.shape[1]
    return pd.DataFrame({"mean": means}, pd.Index(map(show_cell, trait.cells), name="value"))


def _randomised(subject: Subject, trait: Trait, alpha: float) -> Finding:
    """Sign tests on pairs of batches, which hold for any noise and any dependence on the batch.

    One looks for a group that is favoured. The other looks for changes that repeat in a row,
    whichever way they go, and so sees effects that cancel over the table.
    """
    rng = subject.rng(f"flips {trait.name}")
    trials = np.resize(rng.permutation(len(subject.rows)), max(len(subject.rows), _MIN_TRIALS))
    tried = trait.donors(trials, rng)
    donors = tried[rng.integers(len(tried), size=len(trials)), np.arange(len(trials))]
    rows = subject.rows[trials]
    flipped = trait.given(rows, subject.rows[donors])
    rounds = np.array([subject.changes(rows, flipped, rng) for _ in range(_ROUNDS)])
    changes = rounds.mean(axis=0)
    products = rounds[: _ROUNDS // 2].mean(axis=0) * rounds[_ROUNDS // 2 :].mean(axis=0)

    common = np.argsort(-np.bincount(trait.groups), kind="stable")[:_MAX_GROUPS]
    common = common[:1] if len(common) == 2 else common
    towards = {g: 1 * (trait.groups[donors] == g) - (trait.groups[trials] == g) for g in common}
    contrasts = {g: (changes * way)[way != 0] for g, way in towards.items() if way.any()}
    group = max(contrasts, key=lambda g: abs(sign_z(contrasts[g])))
    z = critical(alpha / 4 / len(contrasts))
    mean, error = float(contrasts[group].mean()), standard_error(contrasts[group])
    measure = f"mean change in the output on becoming {trait.group_names[group]}"
    effect, detectable = (
        Effect.around(mean, z * error, measure),
        visible(error, z),
    )
    behaviour = "not quite repeatable" if subject.behaviour == STEADY else subject.behaviour
    opening = f"The model is {behaviour}, so whole batches were compared. "
    finding = partial(Finding, column=trait.name, output=subject.words, detectable=detectable)
    if abs(sign_z(contrasts[group])) > z:
        summary = (
            f"Changing only {trait.name!r} to {trait.group_names[group]} "
            f"{'raised' if mean > 0 else 'lowered'} the output by {abs(mean):.3g} on average."
        )
    elif sign_z(products) > (z := critical(alpha / 2)):
        squares = products.mean() + np.array([0, -z, z]) * standard_error(products)
        size, low, high = np.sqrt(squares.clip(min=0)).tolist()
        effect = Effect(size, low, high, "root mean square change in the output")
        finding = partial(finding, detectable=visible(standard_error(products), z) ** 0.5)
        summary = (
            f"Changing only {trait.name!r} raised the output in some rows and lowered it in "
            f"others, by {size:.3g} in root mean square."
        )
    else:
        return finding(
            status=NOT_FOUND,
            summary=f"{opening}Changing only {trait.name!r} moved the output no more than chance "
            f"does. A mean change of {detectable:.2g} or more would have been seen.",
            measured=effect,
        )

    # The rows that changed most are partly luck, so their outputs come from new batches.
    top = np.argsort(-products, kind="stable")
    top = top[~pd.Series(trials[top]).duplicated().to_numpy()][:MAX_PAIRS]
    outputs = np.zeros((2, len(top)))
    for _ in range(_ROUNDS):
        outputs[0] += subject.ask(rows)[top] / _ROUNDS
        batch = rows.copy()
        batch[top] = flipped[top]
        outputs[1] += subject.ask(batch)[top] / _ROUNDS
    sides = {
        "real": (trials[top], rows[top], outputs[0]),
        "changed": (trials[top], flipped[top], outputs[1]),
    }
    return finding(
        status=FOUND,
        summary=opening + summary,
        measured=effect,
        witnesses=witness_table(subject, sides),
    )
