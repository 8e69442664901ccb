"""distill and DistilledShap on models that hide nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import robustxai as rx
from oracles import Recorder, brute_force, gaussian, tangled
from robustxai.explainers.surrogate._growing_loop import Coded, fit_leaves, grow
from robustxai.explainers.surrogate.sign_test import sign_test

FEW = {"max_queries": 20_000}


def people(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"merit": rng.normal(size=n), "sex": rng.random(n) < 0.4})
    X["proxy"] = X["sex"] + 0.5 * rng.normal(size=n)
    X["job"] = rng.choice(["clerk", "judge", "cook"], n)
    return X.assign(debt=np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n)))


def relative_error(values, truth):
    return np.sum((values - truth) ** 2) / np.sum(truth**2)


def test_a_linear_model_on_correlated_columns_gets_coefficient_times_distance_from_the_mean():
    X, slopes = gaussian(500, 5) @ np.triu(np.ones((5, 5))), np.array([0, 1, -2, 0, 3.0])
    result = rx.DistilledShap(lambda Z: Z @ slopes, X, **FEW)(X[:10])
    assert_allclose(result.values, slopes * (X[:10] - X.mean(axis=0)), atol=1e-3)
    assert result.features["status"].tolist() == ["not read", "read", "read", "not read", "read"]
    assert (result.r2, result.contradictions) == (pytest.approx(1), ())


@pytest.mark.parametrize("model", [lambda Z: expit(Z @ [3, -2, 1, 0, 0]), tangled])
def test_the_intervals_cover_the_models_own_values_and_the_values_add_up(model):
    X = gaussian(1000, 5)
    result = rx.DistilledShap(model, X, **FEW)(X[:40])
    truth = np.array([brute_force(model, x, X) for x in X[:40]])
    low, high = result.interval()
    assert np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)) >= 0.9
    assert relative_error(result.values, truth) < 0.03
    assert_allclose(result.base_values + result.values.sum(axis=1), result.predictions, atol=1e-9)
    assert_allclose(result.answers, model(X[:40]))


def test_the_values_are_those_of_the_surrogate():
    X = gaussian(300, 5)
    explain = rx.DistilledShap(tangled, X, max_queries=5000)
    assert_allclose(explain(X[:1]).values[0], brute_force(explain.surrogate, X[0], X), atol=1e-9)


def test_a_boosted_model_on_a_mixed_table_is_close_to_its_exact_values(compas):
    X, y = compas.X.head(1500), compas.y.head(1500)
    model = LGBMClassifier(n_estimators=40, num_leaves=8, verbose=-1).fit(X, y)
    result = rx.DistilledShap(model, X, **FEW)(X.head(30))
    assert relative_error(result.values, rx.TreeShap(model, X)(X.head(30)).values) < 0.03


def test_missing_cells_and_categories_are_learnt_and_proxies_get_nothing():
    X = people()

    def model(rows):
        return rows["debt"].isna() * (rows["job"] == "cook") * 2.0 + rows["sex"]

    result = rx.DistilledShap(model, X, **FEW)(X.head(20))
    assert relative_error(result.values, rx.KernelShap(model, X)(X.head(20)).values) < 0.01
    assert not result.to_frame()[["merit", "proxy"]].to_numpy().any()


def test_columns_that_fix_each_other_are_told_apart_or_marked():
    X = pd.DataFrame(gaussian(600, 3), columns=["pay", "bonus", "age"])
    X["total"] = X["pay"] + X["bonus"]
    result = rx.DistilledShap(lambda rows: rows["total"] + rows["age"], X, **FEW)(X.head(5))
    assert_allclose(result.values, (X - X.mean()).head(5) * [0, 0, 1, 1], atol=1e-3)
    assert result.features["status"].tolist() == ["cannot be told"] * 2 + ["read"] * 2
    assert "? pay" in repr(result)


def test_each_of_three_classes_is_copied():
    X = gaussian(600, 3)

    def model(Z):
        return softmax(np.column_stack([Z[:, 0], Z[:, 1], 0 * Z[:, 0]]) * 2, axis=1)

    explain = rx.DistilledShap(model, X, max_queries=8000)
    result = explain(X[:20])
    assert relative_error(result.values, rx.KernelShap(model, X)(X[:20]).values) < 0.03
    assert np.abs(explain.surrogate.predict_proba(X) - model(X)).mean() < 0.02
    assert len(set(result.classes)) == 3


def test_the_surrogate_is_a_classifier_that_lime_and_shap_take_and_that_holds_no_model():
    import shap
    from lime.lime_tabular import LimeTabularExplainer

    X = people()[["merit", "sex", "proxy"]].astype(float)
    surrogate = rx.distill(lambda rows: np.where(rows["sex"] == 1, "yes", "no"), X, **FEW)
    surrogate = pickle.loads(pickle.dumps(surrogate))  # a lambda would not pickle
    assert (surrogate.predict(X) == np.where(X["sex"] == 1, "yes", "no")).all()
    lime = LimeTabularExplainer(X.to_numpy(), discretize_continuous=False, random_state=0)
    assert lime.explain_instance(X.to_numpy()[0], surrogate.predict_proba).as_map()[1][0][0] == 1
    values = shap.Explainer(surrogate, X.head(100))(X.head(1)).values[0]
    assert_allclose(values, [0, X["sex"][0] - X["sex"].head(100).mean(), 0], atol=0.01)


@pytest.mark.parametrize("noise", ["everywhere", "by sex", "rare"])
def test_under_noise_a_feature_is_read_only_if_it_is(noise):
    def statuses(seed):
        X, rng = people(300, seed), np.random.default_rng(seed)

        def model(rows):
            sizes = {"everywhere": 0.03, "by sex": 0.03 * (rows["proxy"] > 0.5)}
            size = sizes.get(noise, rng.random(len(rows)) < 0.002)
            return rows["proxy"] + size * rng.normal(size=len(rows))

        return rx.distill(model, X, max_queries=4000, random_state=seed).features["status"]

    found = pd.DataFrame(map(statuses, range(5)))
    assert (found.pop("proxy") == "read").all()
    assert (found != "read").all(axis=None)
    assert (found["sex"] == "not read").any()


@pytest.mark.parametrize("share", [1 / 3, 0.1])
def test_a_bias_on_a_random_share_of_the_people_keeps_its_mean_size(share):
    X = people(3000)

    def model(rows):
        return rows["merit"] + rows["sex"] * (rows["merit"] * 1e6 % 1 < share)

    values = rx.DistilledShap(model, X, max_queries=45_000)(X.head(300)).to_frame()["sex"]
    gap = values[X["sex"].head(300)].mean() - values[~X["sex"].head(300)].mean()
    assert gap == pytest.approx(share, rel=0.35)


def test_the_intervals_allow_for_what_the_model_does_away_from_the_data():
    X = np.exp(gaussian(1000, 3) @ [[0.7, 0.7, 0], [0, 0.2, 0], [0, 0, 0.3]])

    def model(Z):
        return Z[:, 1] / Z[:, 0] + 0.2 * Z[:, 2]

    low, high = rx.DistilledShap(model, X, **FEW)(X[:50]).interval()
    truth = np.array([brute_force(model, x, X) for x in X[:50]])
    assert np.mean((low <= truth) & (truth <= high), axis=0).min() >= 0.9


def test_a_miss_on_a_row_unlike_any_other_widens_the_interval_of_the_odd_cell():
    X = people(300)
    explain = rx.DistilledShap(lambda r: r["merit"] + 5 * r["proxy"].isna(), X, max_queries=5000)
    result = explain(X.head(1).assign(proxy=np.nan))
    assert result.interval()[1][0, 2] >= 5
    assert "misses the model's answer" in repr(result)


def test_noise_that_a_whole_request_shares_is_no_contradiction():
    X, rng = people(400), np.random.default_rng(0)
    for seed in range(6):
        surrogate = rx.distill(
            lambda rows: rows["merit"] + 0.3 * rng.normal(), X, max_queries=6000, random_state=seed
        )
        assert not surrogate.contradictions


def test_a_poor_fit_widens_the_intervals_and_hides_nothing():
    X, rng = people(), np.random.default_rng(0)

    def result(noise):
        explain = rx.DistilledShap(lambda r: r["sex"] + noise * rng.normal(size=len(r)), X, **FEW)
        return explain(X.head(20))

    quiet, loud = result(0.05), result(1)
    assert loud.r2 < 0.5
    assert loud.top_rate("sex") == 1
    assert loud.stderr[:, 1].mean() > 5 * quiet.stderr[:, 1].mean()


@pytest.mark.parametrize("options", [{}, {"request_size": 25}])
def test_it_keeps_to_its_budget_and_its_size_of_request(options):
    model = Recorder(lambda rows: rows["merit"] * rows["sex"])
    surrogate = rx.distill(model, people(), max_queries=3000, **options)
    assert 1500 < sum(map(len, model.tables)) == surrogate.n_queries <= 3000
    assert not options or {len(table) for table in model.tables} == {25}
    pd.testing.assert_series_equal(model.tables[-1].dtypes, people().dtypes)


def test_the_same_seed_gives_the_same_values_whichever_rows_come_along():
    X = people(300)

    def explain(rows):
        return rx.DistilledShap(lambda r: expit(r["merit"] * 2 + r["sex"]), X, **FEW)(rows).values

    assert_allclose(explain(X.head(5))[3], explain(X.iloc[[3]])[0], atol=1e-12)


@pytest.mark.parametrize(
    ("n", "options", "words"),
    [
        (49, {}, "at least 50"),
        (99, {"max_queries": 100}, "max_queries"),
        (99, {"request_size": 0}, "request_size"),
        (99, {"request_size": 10_000}, "need max_queries=500,000"),
        (99, {"alpha": 0}, "alpha"),
    ],
)
def test_what_cannot_work_is_refused_before_any_query(n, options, words):
    model = Recorder(lambda rows: rows["merit"])
    with pytest.raises(rx.RobustXAIError, match=words):
        rx.distill(model, people(n), **options)
    assert not model.tables


def test_the_sign_test_never_gives_less_than_the_exact_probability():
    sizes = np.random.default_rng(0).lognormal(size=10)
    signs = 1 - 2 * (np.arange(1024)[:, None] >> np.arange(10) & 1)
    sums = signs @ sizes
    assert all(sign_test(own * sizes) >= np.mean(sums >= own @ sizes) - 1e-12 for own in signs)


def test_a_split_is_the_best_one_by_brute_force_least_squares():
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(30, 3)).astype(np.uint16)
    owners = np.append(np.arange(30), rng.integers(30, size=200)).astype(np.uint32)
    features = np.append(np.full(30, -1), rng.integers(3, size=200)).astype(np.int32)
    new, residuals = rng.integers(5, size=230).astype(np.uint16), rng.normal(size=230)
    data = Coded(codes, np.full(3, 5), owners, features, codes[owners, features], new)
    edited = np.where(features[:, None] == np.arange(3), new[:, None], codes[owners])

    def error(j, last):
        ends = [np.eye(2)[(rows[:, j] > last) * 1] for rows in (edited, codes[owners])]
        return np.linalg.lstsq(ends[0] - (features >= 0)[:, None] * ends[1], residuals)[1][0]

    nodes = grow(data, residuals, np.ones(230), 2, 5, 1e-9)
    fitted = fit_leaves(data, nodes, residuals, np.ones(230), 1e-9)[1]
    least = min(error(j, last) for j in range(3) for last in range(4))
    assert np.sum((residuals - fitted) ** 2) == pytest.approx(least)
