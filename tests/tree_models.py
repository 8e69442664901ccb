"""Small seeded tree models of every kind, on a table with categories and missing cells."""

import json
from dataclasses import dataclass
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble as e
from sklearn import preprocessing as p
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

NUMBERS, WORDS = ["age", "pay", "debt"], ["town", "job"]


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 70, n),
            "town": pd.Categorical(rng.choice(["Oslo", "Lima", "Pune", "Kyiv"], n)),
            "pay": pd.Series(rng.lognormal(0, 1, n)).mask(rng.random(n) < 0.15),
            "job": pd.Categorical(rng.choice(["a", "b", "c"], n)),
            "debt": rng.normal(size=n).round(1),
        }
    )
    score = (X["age"] > 40) * (X["town"].isin(["Lima", "Kyiv"]) + X["debt"]) + X["pay"].isna()
    score += np.log(X["pay"].fillna(1)) / 2 + 2 * ((X["job"] == "b") ^ (X["town"] == "Oslo"))
    return X, (score + rng.normal(size=n) / 3).to_numpy(float)


def as_codes(X):
    return X.assign(**{name: X[name].cat.codes for name in WORDS})


def complete(X):
    return as_codes(X).fillna(1.0)


def as_text(X):
    return X.astype(dict.fromkeys(WORDS, object))


TARGETS = {
    "amount": lambda score: score,
    "count": lambda score: np.exp(score / 2).round(),
    "two": lambda score: (score > np.median(score)) * 1,
    "three": lambda score: np.digitize(score, np.quantile(score, [0.3, 0.7])),
}


def lgb(kind=lightgbm.LGBMClassifier, **options):
    small = {"n_estimators": 8, "num_leaves": 12, "min_child_samples": 5, "min_data_per_group": 5}
    return kind(**small | {"verbose": -1, "n_jobs": 1, "random_state": 0} | options)


def xgb(kind=xgboost.XGBClassifier, **options):
    return kind(n_estimators=6, max_depth=4, enable_categorical=True, n_jobs=1, **options)


def cat(kind=catboost.CatBoostClassifier, **options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return kind(**{"iterations": 12, "depth": 4, "cat_features": WORDS} | quiet | options)


def small(kind, **options):
    return kind(**{"n_estimators": 5, "random_state": 0} | options)


def histogram(kind, **options):
    return kind(max_iter=6, max_leaf_nodes=10, min_samples_leaf=5, **options)


def encoded(encoder, numbers=None, **options):
    numbers = numbers or make_pipeline(SimpleImputer(add_indicator=True), p.StandardScaler())
    return make_column_transformer((encoder, WORDS), (numbers, NUMBERS), **options)


@dataclass(frozen=True)
class Kind:
    make: object
    target: str
    #: Whether it is the log-odds, the output, or neither that is a sum of leaves.
    exact: str | None
    form: object = pd.DataFrame.copy


LOG_ODDS, OUTPUT = "log-odds", "output"
RF = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
KINDS = {
    "lightgbm": Kind(lgb, "two", LOG_ODDS),
    "lightgbm forest": Kind(lambda: lgb(**RF), "two", LOG_ODDS),
    "lightgbm zeros": Kind(lambda: lgb(zero_as_missing=True, sigmoid=2), "two", LOG_ODDS),
    "lightgbm regressor": Kind(lambda: lgb(lightgbm.LGBMRegressor), "amount", OUTPUT),
    "lightgbm poisson": Kind(
        lambda: lgb(lightgbm.LGBMRegressor, objective="poisson"), "count", None
    ),
    "lightgbm classes": Kind(lgb, "three", None),
    "lightgbm two by softmax": Kind(
        lambda: lgb(objective="multiclass", num_class=2), "two", LOG_ODDS
    ),
    "xgboost": Kind(xgb, "two", LOG_ODDS),
    "xgboost dart": Kind(
        lambda: xgb(xgboost.XGBRegressor, booster="dart", rate_drop=0.5), "amount", OUTPUT
    ),
    "xgboost regressor": Kind(lambda: xgb(xgboost.XGBRegressor), "amount", OUTPUT),
    "xgboost classes": Kind(xgb, "three", None),
    "catboost": Kind(cat, "two", LOG_ODDS, as_text),
    "catboost combinations": Kind(
        lambda: cat(max_ctr_complexity=4, iterations=40), "two", LOG_ODDS, as_text
    ),
    "catboost one-hot": Kind(lambda: cat(one_hot_max_size=4, nan_mode="Max"), "two", LOG_ODDS),
    "catboost leafwise": Kind(
        lambda: cat(catboost.CatBoostRegressor, grow_policy="Lossguide"), "amount", OUTPUT, as_text
    ),
    "catboost classes": Kind(cat, "three", None, as_text),
    "tree": Kind(
        lambda: DecisionTreeClassifier(max_depth=6, random_state=0), "three", OUTPUT, as_codes
    ),
    "unpruned tree": Kind(
        lambda: DecisionTreeRegressor(random_state=0), "amount", OUTPUT, as_codes
    ),
    "extra tree": Kind(lambda: ExtraTreeRegressor(random_state=0), "amount", OUTPUT, as_codes),
    "forest": Kind(lambda: small(e.RandomForestClassifier, max_depth=5), "two", OUTPUT, as_codes),
    "forest classes": Kind(
        lambda: small(e.ExtraTreesClassifier, max_depth=5), "three", OUTPUT, as_codes
    ),
    "bagging": Kind(
        lambda: small(e.BaggingClassifier, max_features=4, max_samples=60),
        "three",
        OUTPUT,
        complete,
    ),
    "adaboost": Kind(lambda: small(e.AdaBoostClassifier), "two", LOG_ODDS, complete),
    "adaboost classes": Kind(lambda: small(e.AdaBoostClassifier), "three", None, complete),
    "boosting": Kind(
        lambda: small(e.GradientBoostingClassifier, loss="exponential"), "two", LOG_ODDS, complete
    ),
    "boosting regressor": Kind(
        lambda: small(e.GradientBoostingRegressor), "amount", OUTPUT, complete
    ),
    "boosting classes": Kind(lambda: small(e.GradientBoostingClassifier), "three", None, complete),
    "histogram": Kind(lambda: histogram(e.HistGradientBoostingClassifier), "two", LOG_ODDS),
    "histogram classes": Kind(lambda: histogram(e.HistGradientBoostingClassifier), "three", None),
    "histogram poisson": Kind(
        lambda: histogram(e.HistGradientBoostingRegressor, loss="poisson"), "count", None
    ),
    "pipeline": Kind(
        lambda: make_pipeline(
            encoded(p.OneHotEncoder(handle_unknown="ignore")), small(e.GradientBoostingClassifier)
        ),
        *("two", LOG_ODDS, as_text),
    ),
    "sparse pipeline": Kind(
        lambda: make_pipeline(
            encoded(p.OneHotEncoder(), SimpleImputer(), sparse_threshold=1), lgb()
        ),
        *("two", LOG_ODDS, as_text),
    ),
    "searched pipeline": Kind(
        lambda: GridSearchCV(
            make_pipeline(
                encoded(
                    p.OrdinalEncoder(),
                    make_pipeline(SimpleImputer(), p.QuantileTransformer(n_quantiles=20)),
                ),
                SelectKBest(f_regression, k=4),
                small(e.RandomForestRegressor, max_depth=4),
            ),
            {"selectkbest__k": [4]},
            cv=2,
        ),
        *("amount", OUTPUT, as_text),
    ),
    "pipeline that passes categories": Kind(
        lambda: make_pipeline(
            encoded("passthrough", p.MinMaxScaler()).set_output(transform="pandas"), lgb()
        ),
        *("two", LOG_ODDS),
    ),
}


@cache
def fitted(name):
    kind, (X, score) = KINDS[name], table()
    X = kind.form(X)
    return kind.make().fit(X, TARGETS[kind.target](score)), X


def output_of(model, column=-1):
    if hasattr(model, "predict_proba"):
        return lambda X: model.predict_proba(X)[:, column]
    return model.predict


def xgboost_margin(model):
    """Its leaves added up in float64, which XGBoost itself does in float32."""
    booster = model.get_booster()
    stored = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    inner = stored.get("gbtree", stored)["model"]
    values = np.array([np.resize(t["split_conditions"], 64) for t in inner["trees"]], np.float32)
    if dropout := stored.get("weight_drop") or inner.get("weight_drop"):
        values *= np.array(dropout, np.float32)[:, None]

    def margin(X):
        leaves = booster.predict(xgboost.DMatrix(X, enable_categorical=True), pred_leaf=True)
        return np.take_along_axis(values, leaves.T.astype(int), axis=1).sum(axis=0, dtype=float)

    return margin
