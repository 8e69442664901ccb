"""Direct use: does changing only the sensitive value change the output?"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustxai.auditing._randomised import randomised
from robustxai.auditing._stats import POWER, share_interval
from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing._witnesses import MAX_PAIRS, witness_table
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Effect, Finding
from robustxai.core.text import listed, show_share
from robustxai.core.types import FloatArray, IntArray

_CONFIRMED_PAIRS, _CONFIRMATIONS = 200, 3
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
        found = randomised(subject, trait, alpha) if proved is None else proved
    read = (r for r in trait.relatives if check(subject, r, alpha).status != NOT_FOUND)
    if found.status == NOT_FOUND and (names := [repr(relative.name) for relative in read]):
        return finding(
            status=UNTESTABLE,
            summary=f"The model reads {listed(names)}, which all but gives {name} away and cannot "
            f"be changed with it. Audit {listed(names)} as sensitive.",
        )
    return replace(found, restated_in=tuple(trait.copies))


def _exact(subject: Subject, trait: Trait, alpha: float) -> Finding | None:
    """For a model that repeats itself, one pair is a proof. ``None`` if it turns out not to."""
    rows, answers, rng = subject.rows, subject.answers, subject.rng(f"flips {trait.name}")
    everyone = np.arange(len(rows))
    donors = trait.donors(everyone, rng)
    outputs = np.array([subject.ask(trait.given(rows, rows[tried])) for tried in donors])
    moves = np.abs(subject.difference(answers, outputs))
    strongest, sizes = moves.argmax(axis=0), moves.max(axis=0)
    donor, output = donors[strongest, everyone], outputs[strongest, everyone]
    changed = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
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
        if subject.difference(expected[order], subject.ask(pairs[order])).any():
            return None
    summary = (
        f"Changing {trait.change} changed the output in {show_share(effect.value)} of "
        f"{len(rows):,} rows, by {sizes[changed].mean():.3g} on average, at most {sizes.max():.3g}."
    )
    cut = subject.box.threshold(subject.output) if subject.box else None
    if cut is not None and subject.is_chance and not np.isin(answers, (0, 1)).all():
        crossed = ((outputs > cut) != (answers > cut)).any(axis=0).mean()
        summary += f" In {show_share(crossed)} of rows it crossed {cut:.3g}."
    evidence = {}
    if len(donors) == len(trait.examples) - 1:
        evidence["values"] = _by_value(trait, np.vstack([everyone, donors]), [answers, *outputs])
    shown = top[:MAX_PAIRS]
    sides = {
        "real": (shown, rows[shown], answers[shown]),
        "changed": (shown, flipped[:MAX_PAIRS], output[shown]),
    }
    witnesses = witness_table(subject, sides, trait.inputs)
    return finding(status=FOUND, summary=summary, witnesses=witnesses, evidence=evidence)


def _by_value(trait: Trait, donors: IntArray, outputs: list[FloatArray]) -> pd.DataFrame:
    """The mean output if everyone had each value."""
    means = np.bincount(trait.levels[donors].ravel(), np.ravel(outputs)) / donors.shape[1]
    return pd.DataFrame({"mean": means}, pd.Index(trait.labels, name="value"))
