"""Against a whole table: zeros for unread columns, the panel of donors, weights and log-odds."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import robustxai as rx
from oracles import brute_force, gaussian, people, shapley_of, tangled
from robustxai.explainers import StockShap

SAMPLERS = [rx.KernelShap, rx.Ime, rx.Lime]


def six_inputs(X):
    return expit(X[:, :6] @ np.linspace(0.3, 1.5, 6))


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("size", [3, 40, 2000, 12_000])
def test_an_unread_column_gets_exactly_zero_and_is_no_reason(kind, size):
    X, rows = gaussian(size, 10), gaussian(10, 10, seed=1)
    X[:, 6] = X[:, 0] + X[:, 6] / 10  # a close proxy
    explainer = kind(six_inputs, X)
    result = explainer(rows)
    assert result.values[:, :6].all()
    assert not result.values[:, 6:].any()
    assert set(result.reasons(10)["feature"]) <= {f"x{j}" for j in range(6)}
    assert result.n_queries <= len(rows) * (explainer.n_samples + 1)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_rounding_that_varies_within_a_batch_is_no_reading(kind):
    def model(X):
        answers = six_inputs(X).astype(np.float32)
        return np.where(np.arange(len(X)) % 3, answers, np.nextafter(answers, np.float32(1)))

    X = gaussian(500, 9)
    assert not kind(model, X)(X[:5]).values[:, 6:].any()


def test_an_unread_text_column_gets_zero_for_every_class():
    X = people(3000)

    def model(rows):
        scores = np.exp(np.column_stack([rows["income"], rows["age"] / 40, rows["sex"] == "male"]))
        return scores / scores.sum(axis=1, keepdims=True)

    result = rx.KernelShap(model, X)(X[:20])
    assert len(set(result.classes)) == 3
    assert not result.to_frame()["race"].any()
    assert result.to_frame()["sex"].all()


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_is_read_in_three_rows_of_the_table_keeps_its_effect(kind, seed):
    X = gaussian(20_000, 8, seed)
    X[:, 5] = np.arange(len(X)) < 3

    def model(Z):
        return Z[:, 0] + 9 * Z[:, 5] * Z[:, 6]

    row = X[0] * (np.arange(8) != 6) + 2 * np.eye(8)[6]
    result = kind(model, X, random_state=seed)(row)
    assert result.values[0, 5:7].min() > 2
    assert not result.values[0, [1, 2, 3, 4, 7]].any()


@pytest.mark.parametrize("kind", [rx.KernelShap, rx.Ime])
def test_a_column_that_is_read_only_past_the_tables_range_keeps_its_effect(kind):
    def model(Z):
        return np.tanh(Z[:, :3].sum(axis=1)) + (Z[:, 0] > 9) * Z[:, 4] + (Z[:, 5] > 9)

    X, rows = gaussian(3000, 7), np.ones((2, 7))
    rows[0, 0] = rows[1, 5] = 10
    result = kind(model, X)(rows)
    assert_allclose(result.values, [brute_force(model, row, X) for row in rows], atol=0.06)
    assert not result.values[:, [3, 6]].any()


@pytest.mark.parametrize("kind", SAMPLERS)
def test_two_idle_columns_that_act_together_on_a_new_row_keep_their_effects(kind):
    def model(Z):
        return Z[:, 0] + Z[:, 1] ** 2 + 5 * ((Z[:, 2] > 9) & (Z[:, 3] < 0))

    X, row = gaussian(3000, 5), np.array([1, 1, 10, 1, 1.0])
    values = kind(model, X)(row).values[0]
    assert (values != 0).tolist() == [True, True, True, True, False]
    assert kind is rx.Lime or np.allclose(values, brute_force(model, row, X), atol=0.15)


@pytest.mark.accuracy
def test_a_panel_beats_a_random_sample_of_its_size_and_its_intervals_are_fair(record_intervals):
    X, y = make_classification(10_000, 14, n_informative=8, random_state=0)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 20)
    rows = X[:25]
    truth = rx.TreeShap(booster, X, scale="log-odds")(rows).values
    explainers = (rx.KernelShap(booster, X, scale="log-odds", random_state=s) for s in range(6))
    results = [explainer(rows) for explainer in explainers]
    covered, width, error = record_intervals("10,000 background rows", results, truth)
    samples = (rx.TreeShap(booster, part, scale="log-odds")(rows) for part in np.split(X[:642], 6))
    assert covered.min() >= 0.92
    assert width <= 2
    assert error < np.mean([(sample.values - truth) ** 2 for sample in samples]) / 4


@pytest.mark.accuracy
@pytest.mark.parametrize("shares", [(0.06, 0.06), (0.2, 0.015), (0.5, 0.01), (0.3, 0.3, 0.04)])
def test_a_panels_intervals_cover_a_rare_interaction(shares, record_intervals):
    X, n, slopes = (
        np.random.default_rng(0).random((12_000, 20)),
        len(shares),
        np.linspace(3, 0.3, 20),
    )
    rows, hits = X[:60], X[:, :n] < shares

    def model(Z):
        return Z @ slopes + (Z[:, :n] < shares).all(axis=1)

    truth = (rows - X.mean(axis=0)) * slopes
    for own, row in zip(truth, hits, strict=False):
        own[:n] += shapley_of(lambda S: np.where(np.isin(range(n), S), row, hits).all(1).mean(), n)  # noqa: B023
    results = [rx.KernelShap(model, X, random_state=seed)(rows) for seed in range(5)]
    assert record_intervals("a rare interaction", results, truth).covered.min() >= 0.92


@pytest.mark.parametrize("kind", [rx.KernelShap, rx.Ime])
@pytest.mark.parametrize("size", [12, 3000, 10_000])
def test_weights_count_as_repeated_rows(kind, size):
    X = gaussian(size, 6)
    counts = np.where(X[:, 0] > 0, 4, X[:, 1] > 0)
    result = kind(tangled, X, weights=counts / 7)(X[:4])
    truth = [brute_force(tangled, row, X.repeat(counts, axis=0)) for row in X[:4]]
    assert (np.abs(result.values - truth) <= 3 * result.stderr + 1e-9).all()
    assert np.abs(result.values - kind(tangled, X)(X[:4]).values).max() > 0.15


def test_a_feature_that_only_weightless_rows_vary_is_named_as_constant():
    X = pd.DataFrame({"a": gaussian(50, 1)[:, 0], "b": np.arange(50) % 2})
    assert rx.KernelShap(lambda Z: Z.sum(axis=1), X, weights=X["b"])(X[1:2]).constant == ("b",)


def test_limes_standard_deviation_is_the_weighted_one():
    X = gaussian(2000, 2)
    weights = np.abs(X[:, 0]) < 0.5
    result = rx.Lime(lambda Z: Z.sum(axis=1), X, weights=weights)(X[:1])
    assert_allclose(result.values[0], X[weights].std(axis=0), rtol=1e-3)


@pytest.mark.parametrize("kind", [rx.KernelShap, rx.TreeShap])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(9), "one weight for each"),
        (np.zeros(50), "above 0"),
        (np.arange(50) - 1, "not negative"),
        (np.full(50, np.nan), "finite"),
        (["a"] * 50, "numbers"),
        (pd.Series(1, range(1, 51)), "another index"),
    ],
)
def test_bad_weights_are_refused(kind, weights, message):
    X = pd.DataFrame(gaussian(50, 3))
    with pytest.raises(rx.InputError, match=message):
        kind(RandomForestClassifier(2).fit(X, X[0] > 0), X, weights=weights)


def test_weights_are_refused_with_a_generator_that_would_ignore_them():
    with pytest.raises(rx.InputError, match="marginal"):
        rx.KernelShap(tangled, gaussian(50, 5), generator="kde", weights=np.ones(50))


@pytest.mark.parametrize("kind", [rx.KernelShap, rx.Ime, rx.RealRows, StockShap, rx.Lime])
def test_a_logistic_models_log_odds_are_its_coefficients_work(kind):
    X = gaussian(400, 4)
    model = LogisticRegression().fit(X, X @ [1, -1, 0.5, 0.2] + gaussian(400, 1, 1)[:, 0] > 0)
    result = kind(model, X, scale="log-odds")(X[:5])
    truth = model.coef_ * (X.std(axis=0) if kind is rx.Lime else X[:5] - X.mean(axis=0))
    assert_allclose(
        result.values, np.broadcast_to(truth, (5, 4)), atol=0.2 if kind is StockShap else 0.01
    )
    assert_allclose(result.predictions, model.decision_function(X[:5]), atol=0.01)
    assert result.output == "log-odds of class True"


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (tangled, "log-odds", "outside 0 to 1"),
        (lambda Z: (Z[:, 0] > 0) / 2, "log-odds", "exactly 0 or 1"),
        (lambda Z: np.where(Z[:, 0] > 0, "yes", "no"), "log-odds", "gives a label"),
        (tangled, "log_odds", "Did you mean 'log-odds'"),
    ],
)
def test_log_odds_that_do_not_exist_are_refused(model, scale, message):
    X = gaussian(50, 5)
    with pytest.raises(rx.InputError, match=message):
        rx.explain(model, X, X[:1], scale=scale)


def test_the_values_do_not_depend_on_the_number_of_threads(compas):
    X = compas.X.assign(coin=np.arange(len(compas.X)) % 2)

    def model(rows):
        is_odd = (rows["age"] + rows["priors_count"] + rows["length_of_stay"]) % 7 == 0
        return np.where(is_odd, rows["coin"], rows["race"] == "African-American")

    for seed in range(4):
        found = []
        for n_threads in (1, 2):
            with threadpool_limits(n_threads):
                found.append(rx.KernelShap(model, X, random_state=seed)(X[:3]).values)
        np.testing.assert_allclose(*found, atol=1e-9)
