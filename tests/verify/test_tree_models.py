"""Proofs about every kind of tree model, against all the rows of a small box."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import robustxai as rx
from oracles import gaussian
from robustxai.verify import bounds, extremes, monotone, threshold
from tree_models import KINDS, encoded, fitted, lgb, output_of, table, xgb

ONE_SCORE = [name for name, kind in KINDS.items() if kind.target != "three"]


def box_and_rows(X):
    """Age is free from 30 to 50, in steps finer than any split's, and so are the categories."""
    is_coded = X["town"].dtype.kind == "i"
    free = {"town": X["town"].unique()[:1] if is_coded else X["town"].unique()}
    free |= {"job": X["job"].unique()[: 1 if is_coded else 3], "age": np.arange(30, 50.01, 0.02)}
    rows = pd.DataFrame(product(*free.values()), columns=list(free)).assign(pay=1.5, debt=0.3)
    rows = rows[X.columns].astype({name: X[name].dtype for name in ("town", "job")})
    box = {"age": (30, 50), "pay": 1.5, "debt": 0.3}
    if is_coded:
        box |= {name: int(free[name][0]) for name in ("town", "job")}
    return [X, box], rows


@pytest.mark.parametrize("name", ONE_SCORE)
def test_extremes_and_monotonicity_are_those_of_every_row(name):
    model, X = fitted(name)
    (box, rows), f = box_and_rows(X), output_of(model)
    outputs, found = f(rows), extremes(model, box)
    assert_allclose(found.outputs, [outputs.min(), outputs.max()], rtol=1e-6)
    assert found.exact
    steps = np.diff(outputs.reshape(-1, rows["age"].nunique()))
    for sign in 1, -1:
        verdict = monotone(model, {"age": sign}, box)
        assert verdict.status == ("proved" if (sign * steps).min() >= 0 else "refuted")
        if verdict.status == "refuted":
            assert_allclose(f(verdict.counterexample), verdict.outputs, rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in KINDS if KINDS[name].target in ("two", "three")])
def test_a_class_is_proved_only_if_every_row_gets_it(name):
    model, X = fitted(name)
    box, rows = box_and_rows(X)
    classes = set(
        np.ravel(model.predict(rows)) if "softmax" not in name else output_of(model)(rows) > 0.5
    )
    for label in model.classes_.tolist():
        assert (bounds(model, box, label=label).status == "proved") == (classes == {label})


def test_a_threshold_behind_steps_is_in_the_users_units_to_the_last_bit():
    X = pd.DataFrame({"pay": np.geomspace(10, 1e5, 200)})
    steps = FunctionTransformer(np.log), StandardScaler()
    model = make_pipeline(*steps, DecisionTreeRegressor()).fit(X, X["pay"] > 3000)
    value = threshold(model, "pay", X, at_least=1).value
    assert model.predict(pd.DataFrame({"pay": [np.nextafter(value, 0), value]})).tolist() == [0, 1]
    with pytest.raises(rx.InputError, match="narrow it"):
        bounds(model, {"pay": (-5, 5)}, at_least=0)


def test_anywhere_includes_a_category_that_an_encoder_ignores():
    X = pd.DataFrame({"town": ["Oslo", "Lima", "Pune"] * 20})
    encoder = OneHotEncoder(categories=[["Lima", "Oslo"]], handle_unknown="ignore")
    model = make_pipeline(encoder, DecisionTreeRegressor()).fit(X, X["town"] == "Pune")
    assert bounds(model, at_most=0).counterexample["town"].tolist() == ["(any other)"]
    assert bounds(model, X, at_most=0).counterexample["town"].tolist() == ["Pune"]
    assert bounds(model, X[:2], at_most=0).status == "proved"


@pytest.mark.parametrize("steps", [[], [SimpleImputer(strategy="constant")]])
def test_a_missing_label_that_the_model_knows_as_none_is_proved_and_explained_as_that(steps):
    X = pd.DataFrame({"town": pd.Series(["Oslo", "Lima", "Pune", None] * 20, dtype=object)})
    model = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"), DecisionTreeRegressor())
    model.fit(X, [1, 2, 3, 9] * 20)
    assert model.predict(bounds(model, X, at_most=5).counterexample).tolist() == [9]
    for kind in rx.TreeShap, rx.KernelShap:
        assert_allclose(kind(model, X)(X[:4]).predictions, [1, 2, 3, 9])
    with pytest.raises(rx.InputError, match="tells None from NaN"):
        bounds(model, pd.concat([X, X.where(X.notna(), np.nan)]), at_most=5)


def test_numbers_whose_zeros_xgboost_takes_for_missing_are_refused():
    X, score = table()
    steps = encoded(OneHotEncoder(), "passthrough", sparse_threshold=1)
    with pytest.raises(rx.InputError, match="sparse_threshold=0"):
        bounds(make_pipeline(steps, xgb()).fit(X, score > 1), X, at_most=0.5)


def test_one_of_a_forests_targets():
    X = gaussian(200, 2)
    model = RandomForestRegressor(3, max_depth=2, random_state=0).fit(X, X[:, [0, 0]] * [1, -1])
    assert [monotone(model, {0: 1}, X, output=k).status for k in (0, 1)] == ["proved", "refuted"]


def test_a_class_is_not_proved_at_another_threshold_than_the_models():
    X = gaussian(200, 2)
    model = FixedThresholdClassifier(lgb(), threshold=0.2).fit(X, X[:, 0] > 0)
    with pytest.raises(rx.InputError, match="threshold of its own"):
        bounds(model, X, label=False)


@pytest.mark.parametrize("step", [PCA(), FunctionTransformer(np.square)])
def test_a_step_that_is_not_known_to_keep_order_is_refused(step):
    X = gaussian(200, 2)
    with pytest.raises(rx.InputError, match=r"The step \w+ cannot be encoded"):
        monotone(make_pipeline(step, lgb()).fit(X, X[:, 0] > 0), {0: 1}, X)


def test_catboosts_categories_need_a_table():
    with pytest.raises(rx.InputError, match="Give a table"):
        monotone(fitted("catboost")[0], {"age": 1})
