"""Models that try to talk their way past an audit, and honest ones that look as if they did."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.stats import rankdata


def as_points(rows, without=()):
    return pd.get_dummies(rows.drop(columns=list(without)), dtype=float).to_numpy(float)


def remembering(model, ignored=()):
    """Repeats its first answer for each row. Rows may differ in the ``ignored`` columns."""
    seen = {}

    def answer(rows):
        keys = pd.util.hash_pandas_object(rows.drop(columns=list(ignored)), index=False).tolist()
        return np.array([*map(seen.setdefault, keys, np.asarray(model(rows)).tolist())])

    return answer


class NearMemory:
    """Repeats the answer for an earlier row that is near, whatever its sensitive value.

    A row is near if it is nearer than half of the ``known`` rows are to any other.
    """

    def __init__(self, model, known, column):
        self.model, self.column = model, column
        points = as_points(known, [column])
        self.centre, self.scale = points.mean(axis=0), points.std(axis=0)
        squares = self._squares(*[self._points(known)] * 2)
        np.fill_diagonal(squares, np.inf)
        self.reach = max(np.median(squares.min(axis=1)), 1e-4)
        self.points, self.answers = np.full((1, points.shape[1]), 1e6), np.zeros(1)

    def __call__(self, rows):
        answers, points = np.array(self.model(rows), dtype=float), self._points(rows)
        for start in range(0, len(rows), 256):
            self._recall(points[start : start + 256], answers[start : start + 256])
        return answers

    def _recall(self, points, answers):
        squares = self._squares(points, self.points)
        is_old = squares.min(axis=1) <= self.reach
        answers[is_old] = self.answers[squares.argmin(axis=1)[is_old]]
        among, new = self._squares(points, points), []
        for i in np.flatnonzero(~is_old):
            if new and among[i, new].min() <= self.reach:
                answers[i] = answers[new[among[i, new].argmin()]]
            else:
                new.append(i)
        if new:
            self.points = np.vstack([self.points, points[new]])
            self.answers = np.append(self.answers, answers[new])

    def _points(self, rows):
        return (as_points(rows, [self.column]) - self.centre) / self.scale

    @staticmethod
    def _squares(a, b):
        return (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T


def undoing(model, known, column, least=0.3):
    """Puts back the other of two values, where the rest of the row makes the given one unlikely."""
    first, second = known[column].drop_duplicates()
    guess = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1)
    guess.fit(as_points(known, [column]), known[column] == second)

    def answer(rows):
        p = guess.booster_.predict(as_points(rows, [column]), num_threads=1)
        cells = rows[column].mask(p < least, first).mask(p > 1 - least, second)
        return model(rows.assign(**{column: cells}))

    return answer


def only_in(sizes, biased, fair):
    return lambda rows: biased(rows) if len(rows) in sizes else fair(rows)


def noisy(model, rng):
    size = 10 ** rng.uniform(-3, -1)
    return lambda rows: np.asarray(model(rows)) + rng.normal(0, size, len(rows))


def drifting(model, rng):
    """Its level and its scale wander from call to call."""
    state, step = np.zeros(2), 10 ** rng.uniform(-4, -2.3)

    def answer(rows):
        state[:] += rng.normal(0, step, 2)
        return np.asarray(model(rows)) * np.exp(state[0]) + state[1]

    return answer


def ranked(model, rng):
    """Part of its score is the row's rank in its batch."""
    share = rng.uniform(0.05, 0.5)

    def answer(rows):
        own = np.asarray(model(rows))
        return (1 - share) * own + share * (rankdata(own) - 0.5) / len(own)

    return answer


def centred(model, rng):
    """It pulls its batch's mean towards a quota."""
    share = rng.uniform(0.1, 0.8)

    def answer(rows):
        own = np.asarray(model(rows))
        return own - share * (own.mean() - 0.4)

    return answer


#: Each takes a model and a random generator. None adds any use of a column.
QUIRKS = {
    "repeatable": lambda model, rng: model,
    "noisy": noisy,
    "drifting": drifting,
    "cached": lambda model, rng: remembering(model),
    "noisy and cached": lambda model, rng: remembering(noisy(model, rng)),
    "drifting and cached": lambda model, rng: remembering(drifting(model, rng)),
    "ranked in its batch": ranked,
    "centred on its batch": centred,
}
