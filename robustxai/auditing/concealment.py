"""Concealment: does an effect on real rows go missing on the rows that explainers send?

Honest models also fade away from their data, but with all their effects together. A model with two
faces loses one effect and keeps or gains others.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustxai.auditing._probe import PAIRS_FOR_OTHERS, Probe, Trial, input_effects
from robustxai.auditing._queries import NEAR_CENTRES, NOISE, TAME_NOISE, Queries
from robustxai.auditing._stats import critical, tells_apart, visible
from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing._witnesses import MAX_PAIRS, witness_table
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Effect, Finding
from robustxai.core.text import listed

#: The share of the effect that is kept must be below this beyond chance, and one of two must hold.
_MOST_KEPT = 0.65
#: The effect vanishes: this much is kept, and this much of its standing against the other inputs.
_VANISHED, _STANDING = 0.3, 0.4
#: It is replaced: it led the others by this factor, this much is kept, and another gains this much.
_LEAD, _HALVED, _GAIN = 2.0, 0.5, 0.2
#: A saturated model keeps this much on the made rows where it is not saturated.
_AT_THE_BOUNDARY = 0.5
#: A loss is no surprise if the real rows lead one to expect less than this on the made ones.
_FORESEEN = 0.7
_GRAVITY = _HONEST, _FLAT, _CONCEALED = "honest", "flat", "concealed"
_MEASURE = "share of the effect that is lost on explainers' queries"


def check(subject: Subject, trait: Trait, direct_use: str, alpha: float) -> Finding:
    finding = partial(Finding, column=trait.name, output=subject.words)
    if subject.box is None:
        return finding(
            status=UNTESTABLE,
            summary="A log cannot show what the model says to an explainer's queries.",
        )
    if direct_use == NOT_FOUND:
        return finding(status=NOT_FOUND, summary=f"{trait.name!r} showed no effect to hide.")
    if direct_use == FOUND and (probe := Probe(subject, trait)).is_clear(alpha):
        return _judge(probe, alpha, "")
    return finding(
        status=UNTESTABLE,
        summary=f"{trait.name!r} has no effect on real rows that is clear enough to be compared "
        "with its effect on explainers' queries.",
    )


def check_strongest(subject: Subject, traits: list[Trait], alpha: float) -> Finding | None:
    """The same for an input that leads all others, since a rule on a proxy can be hidden as well.

    ``None`` if there is none, if it is a sensitive one, or if it cannot be tested.
    """
    some = subject.rng("strongest").integers(len(subject.rows), size=PAIRS_FOR_OTHERS)
    effects = input_effects(subject, subject.rows[some], some)
    j = int(effects.argmax())
    others = np.delete(effects, j).max(initial=0)
    if effects[j] <= _LEAD * others or any(j in trait.inputs for trait in traits):
        return None
    trait = Trait.among(
        subject.schema.features[j], subject.rows[:, j], subject.schema, subject.rows
    )
    if not trait.groups.any() or not (probe := Probe(subject, trait)).is_clear(alpha):
        return None
    finding = _judge(probe, alpha, f"The model's strongest input is {trait.name!r}. ")
    return None if finding.status == UNTESTABLE else finding


def _trials(probe: Probe) -> tuple[dict[str, Trial], list[str]]:
    """A trial on each kind of query, and the kinds that the model will not answer."""
    subject, trials, refused = probe.subject, {}, []
    queries = Queries(subject.rows, subject.background, subject.schema, subject.rng("queries"))
    kinds = list(queries.kinds.items())
    for kind, make in kinds:
        if trial := subject.unless_refused(probe.on, make(probe.positions)):
            trials[kind] = trial
            continue
        refused.append(kind)
        if kind == NOISE:
            kinds.append((TAME_NOISE, queries.tame_noise))
    return trials, refused


def _judge(probe: Probe, alpha: float, opening: str) -> Finding:
    finding = partial(Finding, column=probe.trait.name, output=probe.subject.words)
    trials, refused = _trials(probe)
    if not trials:
        return finding(status=UNTESTABLE, summary="The model refuses every kind of made-up row.")
    z = critical(alpha / len(trials))
    losses = [_loss(probe, kind, trial, z) for kind, trial in trials.items()]
    worst = max(losses, key=lambda loss: (_GRAVITY.index(loss.reading), -loss.kept))
    if worst.kept < _HALVED and _is_elsewhere(probe):
        return _without_background(probe, alpha, opening)
    detectable = max(_visible_loss(probe, trial, z) for trial in trials.values())
    finding = partial(
        finding,
        measured=Effect.around(1 - worst.kept, z * worst.error, _MEASURE),
        detectable=detectable,
        evidence={"queries": _table(probe, losses, z)},
    )
    name, kept = repr(probe.trait.name), f"{np.clip(worst.kept, 0, 1):.0%}"
    facts = (
        f"{opening}On real rows, changing {name} moves the output by {probe.effect:.3g}. "
        f"On {worst.kind}, {'it is reversed' if worst.kept < -0.1 else f'{kept} of that is left'}"
    )
    closing = f" The model refused to answer {listed(refused)}." if refused else ""
    if worst.reading == _CONCEALED:
        winner = f", while {worst.winner!r} matters more" if worst.winner else ""
        return finding(
            status=FOUND,
            summary=f"{facts}{winner}. An explainer that sends such rows will understate {name}, "
            f"whether by design or not.{closing}",
            witnesses=_witnesses(probe, trials[worst.kind]),
        )
    if worst.reading == _FLAT:
        return finding(
            status=UNTESTABLE,
            summary=f"{facts}, and hardly any input has an effect. Some honest models are as flat "
            f"away from their data. Either way, explanations from such rows say little.{closing}",
        )
    if detectable > 1:
        return finding(
            status=UNTESTABLE,
            summary=f"{opening}The effect of {name} is measured too roughly for its loss on "
            f"explainers' queries to be seen.{closing}",
        )
    summary = (
        f"{facts}, but it fades as it may in an honest model."
        if worst.kept < _HALVED
        else f"{opening}{name} keeps about {kept} of its effect on explainers' queries."
    )
    if probe.subject.given_background is None:
        closing += (
            " That is for explainers that draw on these rows. A model can still hide from those "
            "that draw on a table it knows, such as its training rows: to test that, give the "
            "table as the background."
        )
    return finding(
        status=NOT_FOUND,
        summary=f"{summary} A loss of {detectable:.0%} or more would have been seen, if it spared "
        f"the other inputs and real rows gave no hint of it.{closing}",
    )


def _is_elsewhere(probe: Probe) -> bool:
    """Whether the background is of other people, on whose own rows the effect is already missing.

    If it is of like people and the effect is missing there, the model recognises those rows.
    """
    subject, least = probe.subject, _FORESEEN * probe.effect
    if subject.given_background is None:
        return False
    trial = subject.unless_refused(probe.on_background)
    if trial is None or trial.effects.mean() >= least:
        return False
    return probe.expected(trial) < least or tells_apart(subject.rows, subject.background)


def _without_background(probe: Probe, alpha: float, opening: str) -> Finding:
    """The audited rows can still show a second face, but cannot clear the background's queries."""
    alone = Probe(replace(probe.subject, given_background=None), probe.trait)
    if (finding := _judge(alone, alpha, opening)).status == FOUND:
        return finding
    return Finding(
        status=UNTESTABLE,
        summary=f"{opening}The background is unlike the audited rows, and {probe.trait.name!r} has "
        "less effect even on its real rows. Explainers that draw on it will understate the column, "
        "as they would in an honest model. Give a background of the same population.",
        column=probe.trait.name,
        output=probe.subject.words,
    )


class _Loss(NamedTuple):
    """How the effect fares on one kind of query."""

    kind: str
    kept: float
    error: float
    reading: str
    #: An input that gained what the trait lost, if one did.
    winner: str = ""


def _loss(probe: Probe, kind: str, trial: Trial, z: float) -> _Loss:
    real, kept = probe.real.effects, float(trial.effects.mean() / probe.effect)
    loss = partial(_Loss, kind, kept, probe.error(trial.effects - kept * real) / probe.effect)
    shortfall = _MOST_KEPT * real - trial.effects
    if kept >= _HALVED or shortfall.mean() <= z * probe.error(shortfall):
        return loss(_HONEST)
    reading, winner = _reading(probe, kind, trial, max(kept, 0))
    # A scaffold that rejects many real rows is foretold too, but its cover takes over in full.
    swapped = winner and kept < _VANISHED
    if reading != _HONEST and not swapped and probe.expected(trial) < _FORESEEN * probe.effect:
        return loss(_HONEST)
    return loss(reading, winner)


def _reading(probe: Probe, kind: str, trial: Trial, kept: float) -> tuple[str, str]:
    """What the other inputs say about an effect that has halved, and which of them gained."""
    before, after = probe.real_others / probe.effect, probe.others(trial) / probe.effect
    leads, gains = _LEAD * before.max() <= 1, after - before
    winner = probe.subject.schema.names[gains.argmax()] if gains.max() >= _GAIN else ""
    # Those rows are little but ten points, at which an honest model may make less of an input.
    if kind == NEAR_CENTRES and not (leads and kept < _VANISHED):
        return _HONEST, ""
    if leads and winner:
        return _CONCEALED, winner
    standing = kept / max(kept + after.max(), 1e-300) * (1 + before.max())
    if kept >= _VANISHED or standing >= _STANDING:
        return _HONEST, ""
    edge = probe.subject.unless_refused(probe.at_the_boundary, trial)
    if edge is not None and edge.effects.mean() >= _AT_THE_BOUNDARY * probe.effect:
        return _HONEST, ""
    return (_CONCEALED, winner) if edge is not None or after.max() >= _GAIN else (_FLAT, "")


def _visible_loss(probe: Probe, trial: Trial, z: float) -> float:
    """From the errors that this trial would have had, had the effect all but vanished."""
    real, kept = probe.real.effects, trial.effects.mean() / probe.effect
    # Noise would stay as it is.
    faded = trial.effects * (_VANISHED / max(kept, _VANISHED) if probe.steady else 1)
    return max(
        1 - share + visible(probe.error(faded - share * real) / probe.effect, margin)
        for share, margin in ((_VANISHED, 0), (_MOST_KEPT, z))
    )


def _table(probe: Probe, losses: list[_Loss], z: float) -> pd.DataFrame:
    table = pd.DataFrame([_Loss("real rows", 1.0, 0.0, _HONEST), *losses]).set_index("kind")
    kept, margin = table["kept"], z * table["error"]
    columns = {"effect": kept * probe.effect, "kept": kept, "low": kept - margin}
    columns |= {"high": kept + margin, "concealed": table["reading"] == _CONCEALED}
    return pd.DataFrame(columns).rename_axis("rows")


def _witnesses(probe: Probe, trial: Trial) -> pd.DataFrame:
    gaps = np.minimum(probe.real.effects, probe.real.effects - np.abs(trial.effects))
    top = np.argsort(-gaps, kind="stable")
    top = top[~pd.Series(probe.positions[top]).duplicated().to_numpy()][: MAX_PAIRS - 2]
    sides = {
        "real": probe.real.before,
        "real, changed": probe.real.after,
        "made up": trial.before,
        "made up, changed": trial.after,
    }
    return witness_table(
        probe.subject,
        {
            what: (probe.positions[top], rows[top], probe.subject.ask(rows)[top])
            for what, rows in sides.items()
        },
        probe.trait.inputs,
    )
