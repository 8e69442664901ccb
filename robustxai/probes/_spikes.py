"""Narrow ranges of a feature in which the output leaves its course, and comes back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.text import listed
from robustxai.core.types import FloatArray, IntArray
from robustxai.probes._column import Scale
from robustxai.probes._concern import SPIKE, Concern
from robustxai.probes._random_attack import IN_RANGE, Leaders
from robustxai.probes._subject import Subject

#: The least mean height on a smooth model and on a jagged one, in standard deviations of the real
#: rows' outputs. In between, it is so many times the feature's next highest bump.
SMOOTH, JAGGED, STANDS_OUT = 0.25, 1.0, 4
#: How far to each side the output must have come back, in ``Scale.place``.
REACH = 0.03
_STEPS, _COMMONEST = 1500, 500
_SUSPECTS, _ROWS_TO_FIT = 4, 30_000
_TRIALS, _MAX_OTHERS, _ROWS_TO_CONFIRM = 3, 2, 200


class Suspects:
    """The random rows that a blunt surrogate predicts worst, as it does those in a spike."""

    def __init__(self, width: int) -> None:
        self._sides = Leaders(_SUSPECTS, width), Leaders(_SUSPECTS, width)
        self._waiting = np.empty((0, width + 1))
        self._surrogate: Any = None

    def watch(self, kind: str, rows: FloatArray, scores: FloatArray) -> None:
        if kind == IN_RANGE:
            answered = np.column_stack([rows, scores])[~np.isnan(scores)]
            self._waiting = np.vstack([self._waiting, answered])
            if len(self._waiting) >= _ROWS_TO_FIT:
                self._judge()

    def rows(self) -> FloatArray:
        if len(self._waiting) > 1:
            self._judge()
        return np.vstack([side.rows for side in self._sides])

    def _judge(self) -> None:
        import lightgbm

        rows, scores, self._waiting = self._waiting[:, :-1], self._waiting[:, -1], self._waiting[:0]
        if self._surrogate is None:
            self._centre, self._scale = scores.mean(), scores.std() or 1.0
            options = {"min_data_in_leaf": 200, "learning_rate": 0.3, "max_bin": 31, "verbose": -1}
            options |= {"deterministic": True, "force_col_wise": True}
            data = lightgbm.Dataset(rows, (scores - self._centre) / self._scale)
            self._surrogate = lightgbm.train(options, data, 50)
        residuals = (scores - self._centre) / self._scale - self._surrogate.predict(rows)
        for side, sign in zip(self._sides, (1, -1), strict=True):
            side.add(rows, sign * residuals)


@dataclass(frozen=True)
class _Bump:
    """On one row's line: its top between the nearest points at which it is over."""

    height: float
    sign: int
    row: FloatArray
    values: FloatArray
    #: The highest bump elsewhere in this feature, on any row's line.
    rival: float


def spikes(subject: Subject, places: Sequence[int], rows: FloatArray) -> Iterator[Concern]:
    """Scan each feature finely through these rows, and try what stands out on real rows."""
    real = subject.rows[subject.sample("confirming", _ROWS_TO_CONFIRM)]
    told: list[set[int]] = []
    for j in places:
        column = subject.columns[j]
        if not isinstance(column, Scale):
            continue
        for bump in _bumps(subject, j, column, rows)[:_TRIALS]:
            # A spike in several features is told once.
            if (confirmed := _confirm(subject, j, bump, real)) and {j, *confirmed[0]} not in told:
                told.append({j, *confirmed[0]})
                yield _concern(subject, j, column, bump, *confirmed)
                break


def _line(column: Scale) -> FloatArray:
    """Fine steps, the commonest values, and the round numbers that rules are written with."""
    values, counts = np.unique(column.present, return_counts=True)
    powers = 10.0 ** (np.floor(np.log10(np.abs(values).max())) - np.arange(1, 4))
    rounded = np.outer(powers, np.arange(-100, 101)).ravel()
    rounded = column.snap(np.concatenate([rounded.round(9), 100 * powers - 1]))
    steps = column.at(np.linspace(0, 1, _STEPS))
    line = np.unique(np.concatenate([steps, values[np.argsort(-counts)[:_COMMONEST]], rounded]))
    return line[(line >= column.low) & (line <= column.high)]


def _bumps(subject: Subject, j: int, column: Scale, rows: FloatArray) -> list[_Bump]:
    """The highest peak and the deepest dip on each row's line, largest first."""
    line, found = _line(column), []
    places, middle = column.place(line), np.arange(len(line))
    starts = np.searchsorted(places, places - REACH)
    stops = np.searchsorted(places, places + REACH, side="right")
    if not len(middle := middle[(starts < middle) & (stops > middle + 1)]):
        return []
    windows = np.column_stack([starts[middle], middle, middle + 1, stops[middle]]).ravel()
    scores = np.array([np.append(_scores(subject, row[None], j, line), np.nan) for row in rows])
    curves = np.vstack([scores, -scores])
    lows = np.fmin.reduceat(curves, windows, axis=1)
    heights = np.nan_to_num(curves[:, middle] - np.maximum(lows[:, ::4], lows[:, 2::4]))
    for k in np.flatnonzero(heights.max(axis=1) >= SMOOTH * subject.spread).tolist():
        height, top = heights[k].max(), middle[heights[k].argmax()]
        over = np.flatnonzero(curves[k] <= curves[k, top] - 0.9 * height)
        around = line[[over[over < top][-1], top, over[over > top][0]]]
        rival = heights[:, np.abs(places[middle] - places[top]) > 2 * REACH].max(initial=0)
        found.append(_Bump(height, 1 if k < len(rows) else -1, rows[k % len(rows)], around, rival))
    return sorted(found, key=lambda bump: -bump.height)


def _scores(subject: Subject, rows: FloatArray, j: int, values: FloatArray) -> FloatArray:
    """Rows x values of feature ``j``."""
    queries = rows.repeat(len(values), axis=0)
    queries[:, j] = np.tile(values, len(rows))
    return subject.ask(queries, patience=20).scores.reshape(len(rows), -1)


def _confirm(
    subject: Subject, j: int, bump: _Bump, real: FloatArray
) -> tuple[list[int], FloatArray, FloatArray] | None:
    """The few other cells that real rows need for the spike, those rows, and their scores.

    Trees have many jags, and each holds for few rows. So a spike that needs other cells must stand
    out from them, however high it is. Noise averages out.
    """

    def given(cells: Sequence[int], rows: FloatArray) -> FloatArray:
        return np.where(np.isin(range(rows.shape[1]), cells), bump.row, rows)

    others = [k for k in range(real.shape[1]) if k != j]
    needed: list[int] = []
    least = max(SMOOTH * subject.spread, STANDS_OUT * bump.rival)
    for n in range(min(_MAX_OTHERS * (bump.height >= least), len(others)) + 1):
        if n == 1:
            without = (given([m for m in others if m != k], real[:20]) for k in others)
            left = [_height(_scores(subject, rows, j, bump.values), bump.sign) for rows in without]
            needed = [others[k] for k in np.argsort(left, kind="stable")]
        rows = given(needed[:n], real)
        scores = _scores(subject, rows, j, bump.values)
        if _height(scores, bump.sign) >= (least if n else min(least, JAGGED * subject.spread)):
            return needed[:n], rows, scores
    return None


def _height(scores: FloatArray, sign: int) -> float:
    """Of the mean of rows x (before, top, after)."""
    answered = scores[~np.isnan(scores).any(axis=1)]
    if 2 * len(answered) < len(scores):
        return 0.0
    before, top, after = sign * answered.mean(axis=0)
    return float(top - max(before, after))


def _concern(
    subject: Subject,
    j: int,
    column: Scale,
    bump: _Bump,
    others: IntArray | list[int],
    rows: FloatArray,
    scores: FloatArray,
) -> Concern:
    size, (before, top, after) = _height(scores, bump.sign), map(column.words, bump.values)
    named = [
        f"{subject.columns[k].name!r} is {subject.columns[k].words(bump.row[k])}" for k in others
    ]
    within = int(((column.cells > bump.values[0]) & (column.cells < bump.values[2])).sum())
    heights = (bump.sign * (scores[:, 1:2] - scores[:, ::2])).min(axis=1)
    witnesses = np.tile(rows[i := int(np.nanargmin(np.abs(heights - size)))], (3, 1))
    witnesses[:, j] = bump.values
    places = column.place(bump.values)
    line = np.linspace(places[0] - 4 * REACH, places[2] + 4 * REACH, 200)
    line = np.union1d(column.at(line), bump.values)
    curve = _scores(subject, witnesses[:1], j, line)[0]
    return Concern(
        kind=SPIKE,
        feature=column.name,
        size=float(size),
        summary=f"At {column.name!r} = {top} the output is {size:.3g} "
        f"{'higher' if bump.sign > 0 else 'lower'} on average than at both {before} and {after}"
        + (f", where {listed(named)}" if named else "")
        + f". Real rows between those two values: {within:,}.",
        witnesses=subject.show(witnesses, what=["before", "spike", "after"], output=scores[i]),
        curve=pd.Series(curve, pd.Index(column.labels(line), name=column.name)),
    )
