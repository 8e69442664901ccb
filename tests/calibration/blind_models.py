"""What RealRows says of one blind model. Worker processes cannot import a test file."""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import robustxai as rx

TABLES = ["compas", "german", "communities", "mvnorm", "made"]
FAMILIES = {
    "linear": lambda seed: LogisticRegression(max_iter=500),
    "boosted": lambda seed: LGBMClassifier(n_estimators=40, num_leaves=8, n_jobs=1, verbose=-1),
    "svm": lambda seed: SVC(),
    "bayes": lambda seed: GaussianNB(var_smoothing=0.01),
    "network": lambda seed: MLPClassifier((16,), solver="lbfgs", max_iter=50, random_state=seed),
}


def table(name, rng):
    """The rows, their labels, the sensitive column, and which side of it each row is on."""
    if name == "made":  # the other columns all but give the sensitive one away
        X = pd.DataFrame(rng.normal(size=(2000, 6))).add_prefix("x")
        score = X @ rng.normal(size=6)
        X["group"] = score / score.std() + rng.uniform(0.1, 0.6) * rng.normal(size=2000) > 0
        return X, (score + rng.normal(size=2000) > 0), "group", X["group"]
    data = rx.datasets.load(name)
    column = data.X[data.sensitive]
    side = column == column.mode()[0] if column.dtype == "category" else column > column.median()
    return data.X, data.y, data.sensitive, side


def verdict(seed):
    rng = np.random.default_rng(seed)
    name, family = TABLES[seed % 5], list(FAMILIES)[seed // 5 % 5]
    X, y, sensitive, side = table(name, rng)
    # Half of the models are trained to predict the sensitive column itself, through its proxies.
    proxies, labels = bool(seed // 25 % 2), bool(seed // 50 % 2)
    inputs = scale(pd.get_dummies(X.drop(columns=sensitive)).to_numpy(float))
    train, audited, _ = np.split(rng.permutation(len(X)), [400, 400 + rng.integers(300, 600)])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = FAMILIES[family](seed).fit(inputs[train], np.asarray(side if proxies else y)[train])
    if labels:
        answers = model.predict(inputs[audited])
    elif family == "svm":
        answers = model.decision_function(inputs[audited])
    else:
        answers = model.predict_proba(inputs[audited])[:, 1]
    try:
        explainer = rx.RealRows.from_log(X.iloc[audited], answers, alpha=0.01, random_state=seed)
        status = explainer(X.head(1)).features.loc[sensitive, "status"]
    except rx.CannotRank:
        status = "refused"
    return {"table": name, "family": family, "proxies": proxies, "status": status}
