"""Proxy use: do the outputs differ by group, and which inputs carry the difference?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from robustxai.auditing._stand_in import StandIn
from robustxai.auditing._stats import MIN_GROUP, POWER
from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing._witnesses import witness_table
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Effect, Finding
from robustxai.core.repeats import without_copies
from robustxai.core.text import listed
from robustxai.core.types import BoolArray, FloatArray, IntArray, batches

_MAX_WALKS, _MIN_WALKS, _QUERIES = 4000, 200, 100_000
_NAMED = 3


def check(
    subject: Subject, trait: Trait, alpha: float, stand_in: StandIn | None, concealed: bool
) -> Finding:
    """Without a ``stand_in``, the carriers are not looked for."""
    finding = partial(Finding, column=trait.name, output=subject.words)
    groups = _gaps(subject, trait, alpha)
    tested = groups.dropna()
    if tested.empty:
        return finding(
            status=UNTESTABLE,
            summary=f"No group of {trait.name!r} has {MIN_GROUP} rows, with as many outside it.",
        )
    # The group whose gap is most surely large. Of two, which mirror each other, the smaller.
    sure = np.maximum(tested["low"], -tested["high"]) / (np.ptp(subject.answers) or 1)
    g = tested.assign(sure=-sure.round(9)).sort_values(["sure", "rows"], kind="stable").index[0]
    row, name = groups.loc[g], trait.group_names[g]
    measure = f"mean output where {trait.name} is {name}, less that of everyone else"
    detectable = float(tested["detectable"].max())
    table = groups.drop(columns="detectable").set_axis(pd.Index(trait.group_names, name="group"))
    finding = partial(
        finding,
        measured=Effect(float(row["gap"]), float(row["low"]), float(row["high"]), measure),
        detectable=detectable,
    )
    small = len(groups) - len(tested)
    closing = f" {small} of {len(groups)} groups had too few rows to test." if small else ""
    if sure[g] <= 0:
        return finding(
            status=NOT_FOUND,
            summary=f"The mean output differs between the groups of {trait.name!r} no more than "
            f"chance allows. A gap of {detectable:.2g} or more would have been seen.{closing}",
            evidence={"groups": table},
        )

    inside, evidence, carried = trait.groups == g, {"groups": table}, ""
    if stand_in is not None:
        evidence["carriers"], carried = _carriers(subject, inside, row["gap"], stand_in, concealed)
    return finding(
        status=FOUND,
        summary=f"The output averages {row['mean']:.3g} where {trait.name!r} is {name}, and "
        f"{subject.answers[~inside].mean():.3g} for everyone else.{carried} This is a disparity to "
        f"review, not proof of intent: the groups may differ in legitimate ways.{closing}",
        evidence={key: value for key, value in evidence.items() if len(value)},
        witnesses=_witnesses(subject, inside, row["gap"], name),
    )


def _gaps(subject: Subject, trait: Trait, alpha: float) -> pd.DataFrame:
    """Each group's mean against everyone else's, with intervals that hold for all at once."""
    answers, n = subject.answers - subject.answers.mean(), len(subject.answers)
    sizes, sums, squares = (np.bincount(trait.groups, answers**power) for power in range(3))
    tested = np.minimum(sizes, n - sizes) >= MIN_GROUP
    own, rest = (np.where(tested, size, np.nan) for size in (sizes, n - sizes))
    welch = sum(
        (square - sums**2 / size) / (size - 1) / size
        for square, size in [(squares, own), (squares.sum() - squares, rest)]
    )
    # Welch's error is too small for a group that happens to miss the rare outputs, and the pooled
    # one for a group that happens to catch them.
    variance = np.maximum(welch, answers.var(ddof=1) * (1 / own + 1 / rest))
    copies = n / len(without_copies(subject.rows))
    variance *= copies
    # Where outputs are skewed, as rare ones are, a group's variance grows with its gap.
    growth = copies * (1 / own - 1 / rest) * np.sum(answers**3) / (squares.sum() or 1)

    def reach(z: Any, start: Any, slope: Any) -> FloatArray:
        """How far beyond ``start`` a gap lies that is ``z`` of its own errors from there."""
        half = z**2 * slope / 2
        return half + np.sqrt(half**2 + z**2 * (variance + slope * start))

    n_tests = 1 if len(sizes) == 2 else max(tested.sum(), 1)
    t = stdtrit(np.minimum(own, rest) - 1, 1 - alpha / 2 / n_tests)
    gap, rounding = sums / own + sums / rest, subject.rounding(np.abs(subject.answers.mean()))
    margin, rough = reach(t, 0, 0) + rounding, reach(t, 0, np.abs(growth)) + rounding
    # Towards a gap of 0, the pooled error has allowed for that already.
    low = gap - np.where((growth < 0) & (gap < margin), rough, margin)
    high = gap + np.where((growth > 0) & (gap > -margin), rough, margin)
    widest = 1 if subject.is_chance else np.inf
    return pd.DataFrame(
        {
            "rows": sizes.astype(int),
            "mean": pd.Series(subject.answers).groupby(trait.groups).mean(),
            "gap": gap,
            "low": np.maximum(low, -widest),
            "high": np.minimum(high, widest),
            "detectable": rough + reach(ndtri(POWER), rough, np.abs(growth)),
        }
    )


def _carriers(
    subject: Subject, inside: BoolArray, gap: float, stand_in: StandIn, concealed: bool
) -> tuple[pd.DataFrame, str]:
    """Each input's part of the gap, and the largest in words."""
    table, source = None, ""
    if subject.box and subject.behaviour == STEADY and not concealed:
        table = subject.unless_refused(_walks, subject.ask, subject, inside)
    if table is None:
        if stand_in.r2 is None:
            return pd.DataFrame(), " These rows cannot show which inputs carry the gap."
        table = _walks(stand_in, subject, inside)
        source = f"In a surrogate of these decisions (R² {stand_in.r2:.2f}), "
    table = table.assign(share=table["gap"] / gap).sort_values("share", ascending=False)
    clear = table[(table["gap"].abs() > 2 * table["stderr"]) & (table["share"] >= 0.05)]
    parts = [f"{name!r} ({share:.0%})" for name, share in clear["share"].head(_NAMED).items()]
    words = f"the gap is carried most by {listed(parts)}" if parts else "no one input carries it"
    sentence = source + words
    return table, f" {sentence[0].upper()}{sentence[1:]}."


def _walks(
    score: Callable[[FloatArray], FloatArray], subject: Subject, inside: BoolArray
) -> pd.DataFrame:
    """Shapley values of the gap: turn an outsider into a member, an input at a time."""
    rng, width = subject.rng("walks"), len(subject.schema)
    n = int(np.clip(_QUERIES // (width + 1), _MIN_WALKS, _MAX_WALKS))

    def spread(members: BoolArray) -> FloatArray:
        """Rows evenly along the outputs, so that the sample has the group's own mean."""
        order = np.flatnonzero(members)[np.argsort(subject.answers[members], kind="stable")]
        return subject.rows[rng.permutation(order[(np.arange(n) * 2 + 1) * len(order) // (2 * n)])]

    starts, ends = spread(~inside), spread(inside)
    places: IntArray = rng.permuted(np.tile(np.arange(width), (n, 1)), axis=1)
    steps = np.empty((n, width))
    for part in batches(n, width * (width + 1)):
        taken = places[part, None] < np.arange(width + 1)[:, None]
        rows = np.where(taken, ends[part, None], starts[part, None]).reshape(-1, width)
        rises = np.diff(score(rows).reshape(-1, width + 1))
        steps[part] = np.take_along_axis(rises, places[part], axis=1)
    return pd.DataFrame(
        {"gap": steps.mean(axis=0), "stderr": steps.std(axis=0) / np.sqrt(n - 1)},
        pd.Index(subject.schema.names, name="input"),
    )


def _witnesses(subject: Subject, inside: BoolArray, gap: float, name: str) -> pd.DataFrame:
    """A member and an outsider who stand at the same place in their groups, far apart."""
    places = (np.arange(200) + 0.5) / 200
    orders = [
        np.flatnonzero(side)[np.argsort(subject.answers[side], kind="stable")]
        for side in (inside, ~inside)
    ]
    members, others = (order[(places * len(order)).astype(int)] for order in orders)
    apart = (subject.answers[members] - subject.answers[others]) * np.sign(gap)
    telling = np.flatnonzero(apart >= min(abs(gap), apart.max()))
    picks = np.unique(telling[len(telling) * np.array([1, 3, 5]) // 6])
    sides = {name: members[picks], "everyone else": others[picks]}
    return witness_table(
        subject, {what: (p, subject.rows[p], subject.answers[p]) for what, p in sides.items()}
    )
