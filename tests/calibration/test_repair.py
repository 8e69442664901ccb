"""What a repair costs in accuracy, beside training again with the same constraints."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import robustxai as rx

KEYS = ("auc", "ks", "log_loss")


@pytest.mark.parametrize("features", [["PAY_0", "LIMIT_BAL"], None], ids=["two", "all"])
def test_a_repair_loses_at_most_a_hundredth_of_the_auc(features, record):
    data = rx.datasets.load("credit")
    X, X_test, y, y_test = train_test_split(data.X, data.y, test_size=0.3, random_state=0)
    signs = np.sign(X[features or X.columns].corrwith(y)).astype(int)
    free = LGBMClassifier(n_estimators=200, verbose=-1).fit(X, y)
    constraints = signs.reindex(X.columns, fill_value=0).tolist()
    models = {
        "repaired": rx.repair.enforce_monotone(free, signs.to_dict(), X).model,
        "retrained": LGBMClassifier(**free.get_params(), monotone_constraints=constraints).fit(
            X, y
        ),
    }
    for name, model in models.items():
        scores = rx.repair.compare(free, model, X_test, y_test)
        before, after = (own.predict_proba(X_test)[:, 1] for own in (free, model))
        figures = {f"{key} {when}": scores.loc[key, when] for key in KEYS for when in scores}
        record(
            "repair", model=name, features=len(signs), **figures, change=abs(after - before).mean()
        )
        assert scores.loc["auc", "after"] > scores.loc["auc", "before"] - 0.01
