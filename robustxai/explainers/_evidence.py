"""A surrogate of one output, and which features its fit cannot do without."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from robustxai.core.types import BoolArray, FloatArray, IntArray
from robustxai.explainers._surrogates import FOLDS, LOGIT, Surrogate, best_of, kinds_for
from robustxai.explainers._tree_shapley import tree_shapley

USED = "used"
AMBIGUOUS = "cannot be told from its proxies"
SMALL = "too small to tell"

#: The least loss of held-out R² that counts as use. Below it, a feature that merely summarises
#: others can help a surrogate.
MIN_DROP = 0.02
# In an interaction, a feature's values have as little as a quarter of the variance it explains.
_MIN_TESTED = MIN_DROP / 4
_PROXY_GAIN = 0.2
_ROWS_FOR_SIZES = 1000


@dataclass(frozen=True)
class Fitted:
    """A surrogate that reads these columns of the points."""

    surrogate: Surrogate
    columns: BoolArray
    owners: IntArray
    background: FloatArray

    def __call__(self, points: FloatArray) -> FloatArray:
        return self.surrogate(points[:, self.columns])

    def values(self, points: FloatArray) -> FloatArray:
        """Shapley values: exact, except that a logit link is replaced by its chord in each row."""
        model, owners = self.surrogate, self.owners[self.columns]
        own, background = points[:, self.columns], self.background[:, self.columns]
        values = tree_shapley(model.trees, own, background, owners, self.owners.max() + 1)
        np.add.at(values.T, owners, ((own - background.mean(axis=0)) * model.slopes).T)
        if model.kind != LOGIT:
            return values
        margins, rise = model.margins(own), values.sum(axis=1)
        rise = np.where(np.abs(rise) < 1e-6, 1e-6, rise)
        return values * ((expit(margins) - expit(margins - rise)) / rise)[:, None]


class Evidence:
    """What the ``answers`` at these points show. Column ``k`` belongs to feature ``owners[k]``."""

    def __init__(
        self, points: FloatArray, owners: IntArray, answers: FloatArray, rng: np.random.Generator
    ) -> None:
        self._points, self._owners, self._answers = points, owners, answers
        # Dealt out in order of the answers, so that every fold has its share of a rare one.
        self._folds = np.empty(len(points), dtype=np.int64)
        self._folds[np.lexsort([rng.random(len(points)), answers])] = np.arange(len(points)) % FOLDS
        self._kinds = kinds_for(answers)
        self._best = best_of(self._kinds, points, answers, self._folds)
        everything = np.ones(len(owners), dtype=bool)
        self.fitted = Fitted(self._best.fit(points, answers), everything, owners, points)
        self.error = float(np.sqrt(self._best.errors.mean()))
        self.r2 = float(1 - self.error**2 / answers.var())
        #: The standard deviation of each feature's values.
        self.sizes = self.fitted.values(points[:_ROWS_FOR_SIZES]).std(axis=0)

    def weigh(self, names: list[str], alpha: float) -> tuple[pd.DataFrame, list[Fitted]]:
        """Each feature's verdict, and the surrogates that do as well without one of them."""
        sample, sizes, variance = self._points[:_ROWS_FOR_SIZES], self.sizes, self._answers.var()
        shares = sizes**2 / variance
        status = np.where(shares < MIN_DROP, SMALL, AMBIGUOUS).astype(object)
        drop, z = np.full((2, len(names)), np.nan)
        proxies: list[list[str]] = [[] for _ in names]
        rivals = []
        for j in np.flatnonzero(shares >= _MIN_TESTED):
            others = self._owners != j
            errors = (self._answers - self._answers.mean()) ** 2
            if others.any():
                without = best_of(self._kinds, self._points[:, others], self._answers, self._folds)
                errors = without.errors
            loss = errors - self._best.errors
            drop[j] = loss.mean() / variance
            z[j] = loss.mean() / max(loss.std(ddof=1), 1e-300) * np.sqrt(len(loss))
            if drop[j] >= MIN_DROP and z[j] > ndtri(1 - alpha):
                status[j] = USED
            elif others.any():
                surrogate = without.fit(self._points[:, others], self._answers)
                rivals.append(Fitted(surrogate, others, self._owners, self._points))
                gains = rivals[-1].values(sample).std(axis=0) - sizes
                for k in np.flatnonzero((gains > _PROXY_GAIN * sizes[j]) & (shares[j] >= MIN_DROP)):
                    proxies[j].append(names[k])
                    proxies[k].append(names[j])
        status[np.array([bool(p) for p in proxies]) & (status == SMALL)] = AMBIGUOUS
        listed = [tuple(dict.fromkeys(p)) for p in proxies]
        table = {"status": status, "r2_drop": drop, "z": z, "proxies": listed}
        return pd.DataFrame(table, index=names), rivals
