"""Models of a model's answers, chosen by their error on rows that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from robustxai.core.types import FloatArray, IntArray

TREES, LINEAR, LOGIT = "trees", "ridge and trees", "logit and trees"
FOLDS = 5
_MAX_ROUNDS = 400
_PATIENCE = 10
_MIN_GAIN = 1e-4  # in R², over that many rounds
_TREE_SETTINGS = {
    "learning_rate": 0.2,
    "num_leaves": 12,
    "max_depth": 5,  # exact Shapley values take 4 ** depth steps a leaf
    "min_data_in_leaf": 8,
    "min_data_in_bin": 1,
    "metric": "l2",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Surrogate:
    """``link(intercept + points @ slopes + trees(points))``."""

    kind: str
    intercept: float
    slopes: FloatArray
    trees: Any

    def __call__(self, points: FloatArray) -> FloatArray:
        return expit(self.margins(points)) if self.kind == LOGIT else self.margins(points)

    def margins(self, points: FloatArray) -> FloatArray:
        trees = self.trees.predict(points, raw_score=True, num_threads=1)
        return self.intercept + points @ self.slopes + trees


@dataclass(frozen=True)
class Candidate:
    """A kind of surrogate, cross-validated."""

    kind: str
    rounds: int
    #: Each row's squared error when its fold was held out.
    errors: FloatArray

    def fit(self, points: FloatArray, answers: FloatArray) -> Surrogate:
        surrogate = _start(self.kind, points, answers)
        for _ in range(self.rounds):
            surrogate.trees.update()
        surrogate.trees.free_dataset()
        return surrogate


def kinds_for(answers: FloatArray) -> list[str]:
    return [TREES, LINEAR, LOGIT] if answers.min() >= 0 and answers.max() <= 1 else [TREES, LINEAR]


def best_of(
    kinds: Sequence[str], points: FloatArray, answers: FloatArray, folds: IntArray
) -> Candidate:
    """The kind with the least held-out error. A later one must gain something to be chosen."""
    best = _validate(kinds[0], points, answers, folds)
    for kind in kinds[1:]:
        if best.errors.mean() < _MIN_GAIN * answers.var():
            break
        rival = _validate(kind, points, answers, folds)
        if rival.errors.mean() < best.errors.mean() - _MIN_GAIN * answers.var():
            best = rival
    return best


def _validate(kind: str, points: FloatArray, answers: FloatArray, folds: IntArray) -> Candidate:
    """Boost all folds in step, so that they share one number of rounds."""
    tests = [folds == fold for fold in np.unique(folds)]
    models = [_start(kind, points[~test], answers[~test]) for test in tests]
    held_out = [points[test] for test in tests]
    margins = np.empty(len(answers))
    for model, test, own in zip(models, tests, held_out, strict=True):
        margins[test] = model.intercept + own @ model.slopes

    def candidate(rounds: int) -> Candidate:
        guesses = expit(margins) if kind == LOGIT else margins
        return Candidate(kind, rounds, (guesses - answers) ** 2)

    best = candidate(0)
    for done in range(0, _MAX_ROUNDS, _PATIENCE):
        for model, test, own in zip(models, tests, held_out, strict=True):
            before = model.trees.current_iteration()
            for _ in range(_PATIENCE):
                model.trees.update()
            if model.trees.current_iteration() > before:
                margins[test] += model.trees.predict(own, before, raw_score=True, num_threads=1)
        latest = candidate(done + _PATIENCE)
        gain = best.errors.mean() - latest.errors.mean()
        best = latest if gain > 0 else best
        if gain < _MIN_GAIN * answers.var():
            break
    return best


def _start(kind: str, points: FloatArray, answers: FloatArray) -> Surrogate:
    """The linear part, and trees that have yet to be grown on what it leaves."""
    import lightgbm
    from sklearn.linear_model import LogisticRegression, RidgeCV

    intercept, slopes = answers.mean(), np.zeros(points.shape[1])
    if kind != TREES:
        if kind == LOGIT and set(np.unique(answers)) == {0, 1}:
            linear = LogisticRegression(C=10, solver="newton-cholesky").fit(points, answers)
        else:
            target = logit(answers.clip(1e-9, 1 - 1e-9)) if kind == LOGIT else answers
            linear = RidgeCV(alphas=np.logspace(-4, 4, 9)).fit(points, target)
        intercept, slopes = np.ravel(linear.intercept_)[0], np.ravel(linear.coef_)
    margins = intercept + points @ slopes
    if kind == LOGIT:
        settings = _TREE_SETTINGS | {"objective": "cross_entropy", "lambda_l2": 1.0}
        data = lightgbm.Dataset(points, answers, init_score=margins, params=settings)
    else:
        settings = _TREE_SETTINGS | {"objective": "l2", "boost_from_average": False}
        data = lightgbm.Dataset(points, answers - margins, params=settings)
    return Surrogate(kind, float(intercept), slopes, lightgbm.Booster(settings, data))
