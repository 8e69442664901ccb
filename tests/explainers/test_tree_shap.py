"""TreeShap against brute force and shap, and the models that it must refuse."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import robustxai as rx
from oracles import brute_force, brute_force_on_table, gaussian, tangled
from tree_models import (
    KINDS,
    LOG_ODDS,
    cat,
    encoded,
    fitted,
    lgb,
    output_of,
    table,
    xgb,
    xgboost_margin,
)

EXACT = [name for name, kind in KINDS.items() if kind.exact]
CURVED = [name for name, kind in KINDS.items() if kind.exact != "output"]


def truths(f, rows, background, **options):
    each = (rows.iloc[[i]] for i in range(len(rows)))
    return np.array([brute_force_on_table(f, row, background, **options) for row in each])


@pytest.mark.parametrize("name", EXACT)
def test_sums_of_leaves_get_brute_forces_values(name):
    (model, X), scale = fitted(name), KINDS[name].exact
    background, rows, output = X[:60], X[60:68], output_of(model)
    f = (lambda Z: logit(output(Z))) if scale == LOG_ODDS else output
    last = {"output": 2} if KINDS[name].target == "three" else {}
    result = rx.TreeShap(model, background, scale=scale, **last)(rows)
    leaves = xgboost_margin(model) if name.startswith("xgboost") else f
    assert_allclose(result.values, truths(leaves, rows, background), atol=1e-9, rtol=0)
    assert_allclose(result.predictions, f(rows), atol=1e-5)
    assert_allclose(result.base_values, f(background).mean(), atol=1e-5)
    assert np.abs(result.values).max() > 0.01
    assert not result.stderr.any()
    assert result.feature_names == list(X.columns)


@pytest.mark.parametrize("name", CURVED)
def test_other_outputs_are_within_their_error_bars_and_add_up(name):
    model, X = fitted(name)
    background, rows = X[:200], X[200:212]
    result = rx.TreeShap(model, background)(rows)
    by_class = [output_of(model, k if k is not None else -1) for k in result.classes]
    truth = [truths(f, rows.iloc[[i]], background)[0] for i, f in enumerate(by_class)]
    assert np.mean(np.abs(result.values - truth) <= 1.96 * result.stderr + 1e-6) >= 0.9
    assert_allclose(result.values, truth, atol=0.06 * np.abs(truth).max())
    assert_allclose(result.values.sum(axis=1) + result.base_values, result.predictions, atol=1e-9)


@pytest.mark.parametrize("name", ["lightgbm", "forest", "catboost"])
def test_the_first_of_two_classes_gets_the_opposite_values(name):
    model, X = fitted(name)
    first, second = (
        rx.TreeShap(model, X, output=k, scale=KINDS[name].exact)(X[:5]) for k in (0, 1)
    )
    assert_allclose(first.values, -second.values, atol=1e-12)
    assert_allclose(
        rx.TreeShap(model, X, output=0)(X[:5]).predictions, model.predict_proba(X[:5])[:, 0]
    )


def test_each_rows_own_class_and_the_log_odds_of_one_of_many():
    model, X = fitted("forest classes")
    result = rx.TreeShap(model, X[:50])(X[50:60])
    assert result.classes == model.predict(X[50:60]).tolist()
    for i, k in enumerate(result.classes):
        assert_allclose(
            result.values[i], truths(output_of(model, k), X[50 + i : 51 + i], X[:50])[0], atol=1e-9
        )
    model, X = fitted("lightgbm classes")
    result = rx.TreeShap(model, X[:50], output=1, scale="log-odds")(X[50:54])
    truth = truths(lambda Z: logit(model.predict_proba(Z)[:, 1]), X[50:54], X[:50])
    assert_allclose(result.values, truth, atol=0.01)


def test_a_decision_function_is_exact_for_every_class():
    model, X = fitted("boosting classes")
    result = rx.TreeShap(model.decision_function, X[:40], output=1)(X[40:44])
    truth = truths(lambda Z: model.decision_function(Z)[:, 1], X[40:44], X[:40])
    assert_allclose(result.values, truth, atol=1e-9)


@pytest.mark.parametrize(
    "make", [lambda: RandomForestRegressor(3, random_state=0), lambda: xgb(xgboost.XGBRegressor)]
)
def test_one_of_several_targets(make):
    X = gaussian(200, 5)
    model = make().fit(X, np.column_stack([X[:, 4], tangled(X)]))
    truth = brute_force(lambda Z: model.predict(Z)[:, 1].astype(float), X[0], X)
    assert_allclose(rx.TreeShap(model, X, output=1)(X[0]).values[0], truth, atol=1e-6)


def test_weights_and_groups_change_the_game_as_brute_force_says():
    model, X = fitted("lightgbm regressor")
    weights = np.random.default_rng(0).exponential(size=50) * (np.arange(50) > 4)
    result = rx.TreeShap(model, X[:50], weights=weights, groups={"place": ["town", "job"]})(
        X[50:55]
    )
    features = [["age"], ["town", "job"], ["pay"], ["debt"]]
    truth = truths(model.predict, X[50:55], X[:50], weights=weights, features=features)
    assert_allclose(result.values, truth, atol=1e-9)


@pytest.mark.parametrize(("width", "n_rows"), [(25, 3000), (45, 46)])
def test_deep_trees_on_many_features_agree_with_shap(width, n_rows):
    X, rng = gaussian(n_rows, width), np.random.default_rng(0)
    y = np.sin(3 * X).sum(axis=1)
    if n_rows < 100:  # one long path, which has every feature
        X, y = np.eye(n_rows, width), 2.0 ** -np.arange(n_rows) * 2.0**30
    model = DecisionTreeRegressor(random_state=0).fit(X, y)
    assert model.get_depth() > min(width - 10, 32)
    rows = rng.permuted(X, axis=0)[:20].astype(np.float32).astype(float)
    masker = shap.maskers.Independent(X.astype(np.float32), max_samples=n_rows)
    peer = shap.TreeExplainer(model, masker).shap_values(rows, check_additivity=False)
    assert_allclose(rx.TreeShap(model, X)(rows).values, peer, atol=1e-5 * np.abs(y).max())


@pytest.mark.parametrize("name", ["catboost combinations", "pipeline", "histogram", "lightgbm"])
def test_rows_may_have_categories_that_the_background_lacks(name):
    model, X = fitted(name)
    background, rows = X[X["town"] == "Lima"][:30], X[:6]
    if rows["town"].dtype == object:
        rows = rows.assign(town=[*rows["town"][:5], "Bern"])
    explainer = rx.TreeShap(model, background, scale="log-odds")
    truth = truths(lambda Z: logit(output_of(model)(Z)), rows, background)
    assert_allclose(explainer(rows).values, truth, atol=1e-9)
    assert_allclose(explainer(rows[2:3]).values, truth[2:3], atol=1e-9)


def test_what_xgboost_takes_for_missing_is_missing():
    X = np.maximum(gaussian(300, 5), 0).round(1)
    for model, given in [
        (xgb(xgboost.XGBRegressor, missing=0.5).fit(X, tangled(X) + (X[:, 0] == 0.5)), np.asarray),
        (xgb(xgboost.XGBRegressor).fit(sparse.csr_matrix(X), tangled(X)), sparse.csr_matrix),
    ]:
        truth = [brute_force(lambda Z: model.predict(given(Z)).astype(float), x, X) for x in X[:4]]  # noqa: B023
        assert_allclose(rx.TreeShap(model, given(X))(given(X[:4])).values, truth, atol=1e-6)
    X, score = table()
    steps = encoded(OneHotEncoder(), "passthrough", sparse_threshold=1)
    model = make_pipeline(steps, xgb(xgboost.XGBRegressor)).fit(X, score)
    truth = truths(lambda Z: model.predict(Z).astype(float), X[:4], X[:50])
    assert_allclose(rx.TreeShap(model, X[:50])(X[:4]).values, truth, atol=1e-6)


def test_a_users_own_step_is_taken_if_it_works_column_by_column():
    X = gaussian(300, 5)
    model = make_pipeline(
        FunctionTransformer(lambda Z: np.hstack([Z**2, Z[:, ::-1]])), lgb(lightgbm.LGBMRegressor)
    )
    model.fit(X, tangled(X))
    assert_allclose(
        rx.TreeShap(model, X)(X[0]).values[0], brute_force(model.predict, X[0], X), atol=1e-9
    )


def test_a_model_without_a_split_gives_zeros():
    X = gaussian(50, 3)
    result = rx.TreeShap(DecisionTreeRegressor().fit(X, np.full(50, 7)), X)(X[:2])
    assert not result.values.any()
    assert_allclose(result.base_values, 7)


@pytest.mark.parametrize("scale", ["output", "log-odds"])
@pytest.mark.slow
def test_a_rows_values_do_not_depend_on_its_batch_or_its_process(scale):
    model, X = fitted("pipeline")
    explainer = rx.TreeShap(model, X, scale=scale)
    whole = explainer(X[:12])
    for part in explainer(X[[i == 7 for i in range(len(X))]]), explainer(X[:12], jobs=2)[7]:
        assert_allclose(part.values[0], whole.values[7], atol=1e-14)
        assert_allclose(part.interval()[0][0], whole.interval()[0][7], atol=1e-14)


def test_the_interval_from_a_small_background_covers_the_populations_value():
    X = gaussian(10_000, 5)
    model = lgb(lightgbm.LGBMRegressor, n_estimators=30).fit(X, tangled(X))
    truth = rx.TreeShap(model, X)(X[:20]).values
    bounds = (rx.TreeShap(model, part)(X[:20]).interval() for part in np.split(X[:2000], 20))
    assert 0.88 <= np.mean([(low <= truth) & (truth <= high) for low, high in bounds]) <= 0.995


@pytest.mark.accuracy
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.06, 0.06), (0.5, 0.01), (0.2, 0.02)])
@pytest.mark.slow
def test_a_probabilitys_intervals_cover_each_feature_with_a_rare_interaction(
    shares, record_intervals
):
    X = np.random.default_rng(0).random((6000, 5))
    is_hit = (X[:, :2] < shares).all(axis=1)
    probabilities = np.where(is_hit, 0.97, 0.03 + 0.3 * X[:, 2] * X[:, 3])
    model = lgb(n_estimators=40).fit(X, np.random.default_rng(1).random(6000) < probabilities)
    rows = X[:25]
    truth = np.array([brute_force(output_of(model), row, X) for row in rows])
    results = [rx.TreeShap(model, X, random_state=seed)(rows) for seed in range(16)]
    case = "a probability" if shares == (0.5, 0.5) else "a rare interaction"
    covered, width, _ = record_intervals(case, results, truth, rounding=1e-12)
    assert covered.min() >= 0.92
    assert width <= 2 or shares != (0.5, 0.5)


class TwoFaced(RandomForestClassifier):
    pass


def _patched(X, y):
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    honest, real = model.predict_proba, {row.tobytes() for row in X}
    model.predict_proba = lambda Z: np.where([[z.tobytes() in real] for z in Z], honest(Z), 0.5)
    return model


def _rarely_coupled(Z):
    return np.where(Z[:, [1]] > 2.7, -Z, Z)


REFUSED = {
    "not one of LightGBM's": [
        lambda X, y: LogisticRegression().fit(X, y),
        lambda X, y: TwoFaced(3).fit(X, y),
        lambda X, y: CalibratedClassifierCV(lgb(), cv=2).fit(X, y),
        lambda X, y: output_of(lgb().fit(X, y)),
    ],
    "answers with labels": [lambda X, y: lgb().fit(X, y).predict],
    "linear leaves": [lambda X, y: lgb(linear_tree=True).fit(X, y)],
    "median": [lambda X, y: AdaBoostRegressor(n_estimators=2).fit(X, y)],
    "answers differ": [_patched],
    "column by column": [
        lambda X, y: make_pipeline(PCA(), lgb()).fit(X, y),
        lambda X, y: make_pipeline(FunctionTransformer(_rarely_coupled), lgb()).fit(X, y),
        lambda X, y: make_pipeline(FunctionTransformer(lambda Z: Z - Z.mean(axis=0)), lgb()).fit(
            X, y
        ),
    ],
}


@pytest.mark.parametrize(("cause", "make"), [(c, m) for c, ms in REFUSED.items() for m in ms])
def test_what_cannot_be_read_exactly_is_refused_and_explain_then_queries_it(cause, make):
    X = gaussian(2000, 5)
    model = make(X, (tangled(X) > 0.5) * 1)
    with pytest.raises(rx.InputError, match=f"({cause}|answers differ).*KernelShap can"):
        rx.TreeShap(model, X)(X[:3])
    result = rx.explain(model, X[:300] if "column" not in cause else X, X[:3])
    assert result.explainer == "kernel-shap"
    assert result.choice in repr(result)


def test_a_catboost_model_with_too_many_combinations_is_refused_with_the_way_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (3000, 3)), columns=[*"abc"])
    y = (X.sum(axis=1) % 2).to_numpy()
    model = cat(cat_features=[*"abc"], max_ctr_complexity=3).fit(X, y)
    with pytest.raises(rx.InputError, match="max_ctr_complexity=1"):
        rx.TreeShap(model, pd.DataFrame(rng.integers(0, 900, (3000, 3)), columns=[*"abc"]))


def test_explain_reads_trees_unless_they_are_too_deep_and_says_so():
    model, X = fitted("forest")
    result = rx.explain(model, X)
    assert (result.explainer, len(result)) == ("tree-shap", len(X))
    assert "exact" in repr(result)
    X = gaussian(40_000, 20)
    deep = DecisionTreeRegressor(max_features=1, random_state=0).fit(X, X.sum(axis=1))
    forest = RandomForestRegressor(1, max_depth=1).fit(X, X[:, 0])
    forest.estimators_ = [deep] * 6
    result = rx.explain(forest, X, X[:2])
    assert result.explainer == "kernel-shap"
    assert "so deep" in result.choice
