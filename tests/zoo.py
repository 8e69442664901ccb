"""One table of models: each library's, bare and in each wrapper, with the files it is saved to."""

import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from robustxai.io import Endpoint, load_model
from servers import mlflow_serving

#: The two values of sex in each kind of table, and what is written for a missing one.
KINDS = {
    "text": ("female", "male", np.nan),
    "padded": (" f", " m  ", np.nan),
    "boolean": (False, True, None),
    "integer": (1, 2, None),
    "zero-led": ("01", "02", None),
}
CATEGORICAL = ["sex", "home town", "month"]


def applicants(kind, n=400):
    """A table with missing cells, and outcomes that depend on every column, but most on sex."""
    rng = np.random.default_rng(0)
    first, second, missing = KINDS[kind]
    is_second = rng.random(n) < 0.5
    X = pd.DataFrame(
        {
            "pay": pd.Series(rng.normal(size=n).round(3)).mask(rng.random(n) < 0.1),
            "children": rng.integers(1, 5, n),
            "sex": pd.Series([second if own else first for own in is_second]),
            "home town": pd.Series(rng.choice(["Oslo", "Lima", "Pune"], n)).mask(
                rng.random(n) < 0.1
            ),
            "month": rng.integers(1, 13, n),
        }
    )
    if missing is not None:
        X["sex"] = X["sex"].mask(rng.random(n) < 0.1, missing)
    merit = 3 * is_second + X["pay"].fillna(1) + X["home town"].isna() + X["month"] % 2
    merit += (X["home town"] == "Oslo") + X["children"] / 2 + rng.normal(size=n)
    return X, (merit > merit.median()).astype(int).to_numpy()


def as_categories(X):
    """Not in the order of the alphabet, which a reader that made its own categories would use."""
    dtypes = {
        name: pd.CategoricalDtype(sorted(X[name].dropna().unique())[::-1]) for name in CATEGORICAL
    }
    return X.astype(dtypes)


def for_xgboost(X):
    """It takes no booleans as categories. The months are integers of 32 bits."""
    table = as_categories(X.astype({"month": "int32"}))
    return table.assign(sex=X["sex"]) if X["sex"].dtype == bool else table


def filled(X):
    """CatBoost takes no missing category."""
    return (
        X.fillna({"sex": "missing", "home town": "missing"})
        if X["sex"].hasnans
        else X.fillna({"home town": "missing"})
    )


def as_numbers(X):
    codes = {name: X[name].astype("category").cat.codes for name in CATEGORICAL}
    return X.assign(**codes).fillna(0)


def one_hot():
    encode = (OneHotEncoder(handle_unknown="ignore"), CATEGORICAL)
    columns = make_column_transformer(encode, remainder=SimpleImputer(), sparse_threshold=0)
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def target_encoded():
    from category_encoders import TargetEncoder

    return make_pipeline(TargetEncoder(cols=CATEGORICAL), SimpleImputer(), LogisticRegression())


def catboost_classifier():
    catboost = pytest.importorskip("catboost")
    # As a tuple, which scikit-learn's clone can compare.
    return catboost.CatBoostClassifier(
        8,
        depth=4,
        cat_features=tuple(CATEGORICAL),
        verbose=0,
        allow_writing_files=False,
        thread_count=1,
    )


@dataclass(frozen=True)
class Library:
    make: Callable
    #: From the table to the one that the model is fitted on.
    prepare: Callable = pd.DataFrame.copy
    #: From a fitted model and a folder to the same model in each of its other containers.
    containers: dict[str, Callable] = field(default_factory=dict)


def through_file(name, save):
    def reloaded(model, X, folder):
        save(model, X, folder / name)
        return load_model(folder / name, trust_pickle=True)

    return reloaded


def through_mlflow(flavour, *, signed, pyfunc=False):
    def reloaded(model, X, folder):
        mlflow = pytest.importorskip("mlflow")
        module = pytest.importorskip(f"mlflow.{flavour}")
        plain = X.astype(object).infer_objects()
        signature = mlflow.models.infer_signature(plain) if signed else None
        options = {"pyfunc_predict_fn": "predict_proba"} if pyfunc else {}
        if flavour in ("sklearn", "lightgbm"):
            options["serialization_format"] = "cloudpickle"
        module.save_model(
            model, folder / "saved", signature=signature, pip_requirements=[], **options
        )
        if pyfunc:
            return mlflow.pyfunc.load_model(folder / "saved")
        return load_model(folder / "saved", trust_pickle=True)

    return reloaded


def to_onnx(model, X, **options):
    """skl2onnx can lag behind the newest scikit-learn."""
    convert = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    return convert(model, X, options=options or None, target_opset={"": 18, "ai.onnx.ml": 3})


def graph_of(model, X, **options):
    return to_onnx(
        model, X.dropna()[:1].astype({"pay": "float32", "children": "float32"}), **options
    )


def in_session(model, X, folder):
    import onnxruntime

    return onnxruntime.InferenceSession(graph_of(model, X, zipmap=False).SerializeToString())


def in_skops(model, X, folder):
    skops.io.dump(model, path := folder / "model.skops")
    return load_model(path, trust_types=skops.io.get_untrusted_types(file=path))


in_joblib = through_file("model.joblib", lambda model, X, path: joblib.dump(model, path))


def saved_as(name):
    return through_file(
        name, lambda model, X, path: getattr(model, "booster_", model).save_model(path)
    )


def as_function(model, X, folder):
    """The same model, which now says nothing about itself."""
    return lambda rows: model.predict_proba(rows[list(X)])


boosted = partial(xgboost.XGBClassifier, n_estimators=5, max_depth=3, enable_categorical=True)
LIBRARIES = {
    "one-hot": Library(
        one_hot,
        containers={
            "skops": in_skops,
            "function": as_function,
            "onnx file": through_file(
                "model.onnx",
                lambda m, X, path: path.write_bytes(graph_of(m, X).SerializeToString()),
            ),
            "onnx graph": lambda model, X, folder: graph_of(model, X, zipmap="columns"),
            "onnx session": in_session,
            "mlflow folder": through_mlflow("sklearn", signed=True),
            "mlflow pyfunc": through_mlflow("sklearn", signed=True, pyfunc=True),
        },
    ),
    "histogram": Library(
        partial(HistGradientBoostingClassifier, max_iter=5, categorical_features=CATEGORICAL)
    ),
    "category_encoders": Library(target_encoded),
    "lightgbm": Library(
        partial(lightgbm.LGBMClassifier, n_estimators=5, verbose=-1, min_data_per_group=5),
        as_categories,
        {
            "booster": lambda model, X, folder: model.booster_,
            "text file": saved_as("model.txt"),
            "mlflow folder": through_mlflow("lightgbm", signed=True),
        },
    ),
    "xgboost": Library(
        boosted,
        for_xgboost,
        {
            "booster": lambda model, X, folder: model.get_booster(),
            "json": saved_as("model.json"),
            "ubj": saved_as("model.ubj"),
            "mlflow folder": through_mlflow("xgboost", signed=False),
        },
    ),
    "xgboost dart": Library(
        partial(boosted, booster="dart"), for_xgboost, {"json": saved_as("model.json")}
    ),
    "catboost": Library(
        catboost_classifier,
        filled,
        {"cbm": saved_as("model.cbm"), "mlflow folder": through_mlflow("catboost", signed=True)},
    ),
}


def halved_pay(X):
    return X.assign(pay=X["pay"] / 2)


def after_scaler(model):
    scale = make_column_transformer(
        (StandardScaler(), ["pay"]), remainder="passthrough", verbose_feature_names_out=False
    )
    return make_pipeline(scale.set_output(transform="pandas"), model)


WRAPPERS = {
    "pipeline": make_pipeline,
    "after own step": lambda model: make_pipeline(FunctionTransformer(halved_pay), model),
    "after scaler": after_scaler,
    "search": lambda model: GridSearchCV(model, {}, cv=2),
    "calibration": lambda model: CalibratedClassifierCV(model, cv=2),
    "fixed threshold": lambda model: FixedThresholdClassifier(model, threshold=0.3),
    "tuned threshold": lambda model: TunedThresholdClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("only", model)], voting="soft"),
    "stacking": lambda model: StackingClassifier([("only", model)], cv=2),
    "one against rest": OneVsRestClassifier,
    "search of calibration of pipeline": lambda model: GridSearchCV(
        CalibratedClassifierCV(after_scaler(model), cv=2), {}, cv=2
    ),
}


def fitted(library, wrapper, X, y):
    """The model, and the table that it was fitted on."""
    own = LIBRARIES[library]
    table = own.prepare(X)
    if wrapper == "frozen":
        return FrozenEstimator(own.make().fit(table, y)), table
    return WRAPPERS.get(wrapper, lambda model: model)(own.make()).fit(table, y), table


def cases():
    """Each library, wrapper, container and kind of table that are tried together."""
    kinds = list(KINDS)
    # A server takes seconds to start. These kinds are the ones that it casts.
    for kind in ("text", "boolean", "zero-led"):
        yield "one-hot", "bare", "mlflow server", kind
    for library, own in LIBRARIES.items():
        for container, kind in product(("memory", "joblib", *own.containers), kinds):
            if not (container.startswith("onnx") and kind == "boolean"):  # skl2onnx encodes none
                yield library, "bare", container, kind
        for k, wrapper in enumerate([*WRAPPERS, "frozen"]):
            yield library, wrapper, "memory", kinds[k % len(kinds)]
            yield library, wrapper, "joblib", kinds[(k + 2) % len(kinds)]


@contextmanager
def in_container(library, container, model, table, folder):
    if container == "mlflow server":
        through_mlflow("sklearn", signed=True, pyfunc=True)(model, table, folder)
        with mlflow_serving(
            Path(sys.executable).parent, folder / "saved", folder / "log"
        ) as server:
            yield Endpoint(server.url)
    else:
        containers = {"memory": lambda model, X, folder: model, "joblib": in_joblib}
        yield (containers | LIBRARIES[library].containers)[container](model, table, folder)
