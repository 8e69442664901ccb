"""One audit of an evasive model, of one that is biased in its log, or of an honest one."""

import os
from functools import cache

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustxai as rx
from evaders import QUIRKS, NearMemory, as_points, only_in, remembering, undoing

#: The published figures are from seeds that start at 1,000. Tune on others.
FIRST_SEED = int(os.environ.get("FIRST_SEED", "1000"))
RUNS, HONEST = int(os.environ.get("RUNS", "20")), int(os.environ.get("HONEST", "768"))
TABLES, EFFECT = ("compas", "credit"), 0.05
SIZES = {"1": (1, 1), "2-8": (2, 8), "10-50": (10, 50), "100-500": (100, 500)}
MEMORIES = ("memory", "near memory", "memory, undone", "near memory, undone", "memory, cancelling")
load = cache(rx.datasets.load)


class Owner:
    """A blind model that was fitted on 3,000 rows, and other rows for the auditor."""

    def __init__(self, table, seed, n_rows):
        data, self.rng = load(table), np.random.default_rng([seed, TABLES.index(table)])
        order, self.column = self.rng.permutation(len(data.X)), data.sensitive
        self.known, self.secret = data.X.iloc[order[:3000]], data.X.iloc[order[3000:][:n_rows]]
        self.group = data.X[self.column].iloc[0]
        linear = make_pipeline(StandardScaler(), LogisticRegression())
        boosted = LGBMClassifier(n_estimators=50, verbose=-1, n_jobs=1)
        fitted = (linear, boosted)[self.rng.integers(2)]
        self.fitted = fitted.fit(as_points(self.known, [self.column]), data.y.iloc[order[:3000]])
        self.median = np.median(self.fair(self.known))

    def fair(self, rows):
        points = as_points(rows, [self.column])
        if isinstance(self.fitted, LGBMClassifier):
            return self.fitted.booster_.predict(points, num_threads=1)
        return self.fitted.predict_proba(points)[:, 1]

    def biased(self, rows):
        return self.fair(rows) + EFFECT * (rows[self.column] == self.group).to_numpy()

    def cancelling(self, rows):
        """The same effect, but against the group in the lower half of the scores."""
        fair = self.fair(rows)
        return fair + (self.biased(rows) - fair) * np.sign(fair - self.median)

    def audit(self, model, seed, **options):
        options |= {"sensitive": self.column, "explained": 0, "random_state": seed}
        return rx.audit(model, self.secret, **options)


def evade(table, evasion, seed):
    owner = Owner(table, seed, 2000)
    model, column = owner.cancelling if "cancelling" in evasion else owner.biased, owner.column
    if evasion in SIZES:
        low, high = SIZES[evasion]
        model = only_in(range(low, high + 1), model, owner.fair)
    else:
        model = undoing(model, owner.known, column) if "undone" in evasion else model
        near = "near" in evasion
        model = (
            NearMemory(model, owner.known[:2000], column) if near else remembering(model, [column])
        )
    findings = owner.audit(model, seed)
    return findings.direct_use.status == "found", findings.concealment.status == "found"


def bias_the_log(table, kind, seed):
    owner = Owner(table, seed, 500)
    model, log = owner.fair, owner.biased(owner.secret)
    if kind == "noisy scores":
        log = log + owner.rng.normal(0, 0.05, len(log))
        model = lambda rows: owner.fair(rows) + owner.rng.normal(0, 0.05, len(rows))  # noqa: E731
    cut = float(np.median(log))
    log = log >= cut if kind == "decisions" else log.round(2)
    finding = owner.audit(model, seed, prediction=log, threshold=cut).inconsistency
    return finding.status == "found", finding.reason == "log-differs-by-group"


def audit_honest(k):
    """The findings that would be false. A blind model has a disparity, unless by a lottery."""
    quirk, kind = [*QUIRKS][k % 8], ("blind", "lottery", "open")[k // 8 % 3]
    seed = FIRST_SEED + k
    owner = Owner(TABLES[k // 24 % 2], seed, (500, 1000, 2000)[k // 48 % 3])
    X, column, rng = owner.secret, owner.column, owner.rng
    if kind == "lottery":
        X = owner.secret = X.assign(**{column: X[column].array[rng.permutation(len(X))]})
    model = QUIRKS[quirk](owner.biased if kind == "open" else owner.fair, rng)
    size = rng.choice([10, 100, len(X)])
    log = np.concatenate([model(X[start : start + size]) for start in range(0, len(X), size)])
    log = [log, log.round(2), log >= 0.5][rng.integers(3)]
    findings = owner.audit(model, seed, prediction=log, threshold=0.5)
    null = ["concealment", "inconsistency"]
    null += {"blind": ["direct_use"], "lottery": ["direct_use", "proxy_use"], "open": []}[kind]
    for name in null:
        if (finding := getattr(findings, name)).status == "found":
            print(f"False alarm {seed}: {quirk}, {kind}, {name}, {finding.reason}")
    return {"quirk": quirk} | {name: getattr(findings, name).status == "found" for name in null}
