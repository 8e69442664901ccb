"""Both Shapley explainers against brute force, closed forms and shap."""

from functools import partial
from itertools import permutations
from math import factorial

import lightgbm
import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification

import robustxai as rx
from oracles import Recorder, antithetic_walks, brute_force, gaussian, shapley_of, tangled
from robustxai.explainers import StockIme, StockShap
from robustxai.explainers._designs import all_pairs, fewest_pairs, for_one_game

BOTH = [rx.KernelShap, rx.Ime]


def test_kernel_shap_matches_shaps_exact_explainer_when_the_budget_covers_everything():
    X, rows = gaussian(20, 7), gaussian(5, 7, seed=1)
    exact = shap.explainers.Exact(tangled, shap.maskers.Independent(X, max_samples=20))(rows)
    result = rx.KernelShap(tangled, X, n_samples=(2**7 - 2) * 20)(rows)
    assert_allclose(result.values, exact.values, atol=1e-8, rtol=0)
    assert_allclose(result.base_values, exact.base_values, atol=1e-8, rtol=0)
    assert not result.stderr.any()


@pytest.mark.parametrize("kind", BOTH)
def test_values_converge_to_brute_force_at_least_at_the_square_root_rate(kind):
    X, rows = gaussian(5000, 8), gaussian(12, 8, seed=1)
    truth = np.array([brute_force(tangled, row, X) for row in rows])
    coarse, fine = (
        np.sqrt(np.mean((kind(tangled, X, n_samples=n)(rows).values - truth) ** 2))
        for n in (1000, 100_000)
    )
    assert fine < 0.01
    assert coarse / fine > 6


@pytest.mark.parametrize("kind", BOTH)
def test_no_feature_of_a_linear_model_is_dropped(kind):
    result = kind(lambda X: X @ np.arange(1, 13), np.zeros((5, 12)), n_samples=1000)(np.ones(12))
    assert_allclose(result.values[0], np.arange(1, 13))


def test_linear_model_gets_coefficient_times_distance_from_the_mean():
    X, weights = gaussian(10, 20), np.arange(20.0)
    result = rx.KernelShap(lambda rows: rows @ weights, X)(X[:3])
    assert_allclose(result.values, weights * (X[:3] - X.mean(axis=0)), atol=1e-9)


@pytest.mark.parametrize("kind", BOTH)
def test_an_integer_background_does_not_truncate_the_row(kind):
    result = kind(lambda X: X[:, 0], np.zeros((4, 2), dtype=int))(np.array([0.9, 0]))
    assert_allclose(result.values, [[0.9, 0]])


@pytest.mark.parametrize("kind", BOTH)
def test_mice_gives_the_conditional_game_of_a_gaussian(kind):
    covariance = np.array([[1, 0.8, 0], [0.8, 1, 0.3], [0, 0.3, 1]])
    X = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 20_000)
    row, weights = np.array([1.0, 1.5, -1]), np.array([2.0, 0, 1])

    def worth(S):
        return weights @ covariance[:, S] @ np.linalg.solve(covariance[np.ix_(S, S)], row[S])

    result = kind(lambda rows: rows @ weights, X, generator="mice", n_samples=100_000)(row)
    assert_allclose(result.values[0], shapley_of(worth, 3), atol=0.04)


@pytest.fixture
def coverage(record_intervals):
    def measure(case, kind, f, X, rows, truth, trials, widest=np.inf, **options):
        """For each feature, how often 1.96 standard errors reach the truth.

        Together they may be at most ``widest`` times the errors that were made.
        """
        results = [kind(f, X, random_state=seed, **options)(rows) for seed in range(trials)]
        covered, width, _ = record_intervals(case, results, truth)
        assert widest == np.inf or width <= widest
        return covered

    return measure


@pytest.mark.accuracy
@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("n_samples", [400, 4096])
def test_95_percent_intervals_cover_the_truth(kind, n_samples, coverage):
    X, rows = gaussian(300, 5), gaussian(4, 5, seed=1)
    truth = np.array([brute_force(tangled, row, X) for row in rows])
    covered = coverage(
        "five interacting features",
        kind,
        tangled,
        X,
        rows,
        truth,
        250,
        widest=2,
        n_samples=n_samples,
    )
    assert covered.min() >= 0.90


@pytest.mark.accuracy
def test_intervals_cover_when_each_donor_has_its_own_regression(coverage):
    def f(X):
        return np.tanh(X.sum(axis=1)) + X[:, :3].prod(axis=1)

    X, rows = gaussian(4, 10), gaussian(4, 10, seed=1)
    truth = np.array([brute_force(f, row, X) for row in rows])
    covered = coverage("four background rows", rx.KernelShap, f, X, rows, truth, 100, n_samples=800)
    assert 0.90 <= covered.mean() <= 0.99


@pytest.mark.accuracy
@pytest.mark.parametrize("kind", BOTH)
def test_intervals_cover_when_the_base_value_is_sampled(kind, coverage):
    X, weights = gaussian(200, 3), np.array([1.0, 2, 3])
    truth = weights * (X[:1] - X.mean(axis=0))
    covered = coverage(
        "a sampled base value",
        kind,
        lambda Z: Z @ weights,
        X,
        X[:1],
        truth,
        120,
        generator="noise",
        n_samples=40_000,
    )
    assert 0.90 <= covered.mean() <= 0.99


@pytest.mark.accuracy
@pytest.mark.parametrize("kind", BOTH)
def test_a_noisy_model_is_never_called_exact(kind, coverage):
    rng = np.random.default_rng(0)
    X, weights = gaussian(5, 3), np.array([1.0, 2, 3])

    def noisy(rows):
        return rows @ weights + rng.normal(size=len(rows))

    truth = weights * (X[:1] - X.mean(axis=0))
    assert 0.90 <= coverage("a noisy model", kind, noisy, X, X[:1], truth, 200).mean() <= 0.99


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("size", [20, 200])
def test_the_interval_from_a_small_background_covers_the_populations_value(kind, size):
    population, row = gaussian(20_000, 5), gaussian(1, 5, seed=1)
    truth = brute_force(tangled, row[0], population)
    hits, narrow = [], []
    for seed, background in enumerate(np.split(population[: 100 * size], 100)):
        result = kind(tangled, background, random_state=seed)(row)
        low, high = result.interval()
        hits.append((low <= truth) & (truth <= high))
        narrow.append(np.abs(result.values - truth) <= 1.96 * result.stderr)
    assert np.mean(hits) >= 0.90
    assert np.mean(narrow) < 0.90  # the game's own error is not enough


def test_stock_shap_is_kernel_explainer_on_ten_centres():
    X = gaussian(200, 5)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    direct = shap.KernelExplainer(tangled, shap.kmeans(X, 10)).shap_values(X[:3], silent=True)
    assert_allclose(StockShap(tangled, X)(X[:3]).values, direct, atol=1e-9)


def test_stock_ime_approaches_brute_force():
    X = gaussian(100, 5)
    result = StockIme(tangled, X, n_samples=40_000)(X[0])
    assert_allclose(result.values[0], brute_force(tangled, X[0], X), atol=0.05)


@pytest.mark.accuracy
@pytest.mark.parametrize(("rare", "n_samples"), [(10, 400), (10, 4096), (50, 400), (2, 4096)])
def test_kernel_shaps_interval_covers_a_rare_effect(rare, n_samples, coverage):
    X = np.column_stack([np.arange(1000) < rare, gaussian(1000, 7)])
    rows = np.column_stack([np.zeros(20), gaussian(20, 7, seed=1)])
    truth = np.eye(8)[0] * -rare / 1000
    covered = coverage(
        "a rare effect", rx.KernelShap, lambda Z: Z[:, 0], X, rows, truth, 25, n_samples=n_samples
    )
    assert covered.min() >= 0.90


@pytest.mark.parametrize(("n_players", "n_pairs"), [(5, 6), (6, 8), (6, 20)])
def test_a_design_is_unbiased_over_the_orders_of_the_players(n_players, n_pairs):
    worths = np.random.default_rng(0).normal(size=(2,) * n_players)

    def worth(S):
        return worths[tuple(np.isin(range(n_players), S) * 1)]

    design, total = for_one_game(n_players, n_pairs), worths.flat[-1] - worths.flat[0]
    estimates = []
    for places in map(list, permutations(range(n_players))):
        masks = design.coalitions[:, places] * 1
        contrasts = worths[tuple(masks.T)] - worths[tuple(1 - masks.T)]
        estimates.append(design.fit(contrasts, np.asarray(total))[0][places])
    assert_allclose(np.mean(estimates, axis=0), shapley_of(worth, n_players), atol=1e-4)
    assert np.std(estimates, axis=0).min() > 0.01


def test_every_budget_has_a_design():
    for n_players in range(2, 13):
        least = fewest_pairs(n_players)
        for n_pairs in range(least, min(least + 20, all_pairs(n_players)) + 1):
            design = for_one_game(n_players, n_pairs)
            assert len(design.coalitions) == n_pairs
            assert np.isfinite(design.influence).all()
            assert design.influence.any() == (n_pairs < all_pairs(n_players))


@pytest.fixture(scope="module")
def boosted():
    X, y = make_classification(2000, 16, n_informative=8, random_state=0)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 30)
    truth = shap.TreeExplainer(booster, X[:40]).shap_values(X[40:70])
    return partial(booster.predict, raw_score=True), X[:40], X[40:70], truth


def test_kernel_shap_has_under_half_the_squared_error_of_antithetic_walks(boosted):
    f, background, rows, truth = boosted
    result = rx.KernelShap(f, background, n_samples=40 * 3 * 30)(rows)
    walks = antithetic_walks(f, background, rows, 3, np.random.default_rng(0))
    assert np.mean((result.values - truth) ** 2) < np.mean((walks - truth) ** 2) / 2


@pytest.mark.accuracy
@pytest.mark.parametrize("n_samples", [1000, 1840, 4000, 20_000])
def test_intervals_cover_tree_shap_at_any_budget(boosted, n_samples, coverage):
    f, background, rows, truth = boosted
    covered = coverage(
        "boosted trees",
        rx.KernelShap,
        f,
        background,
        rows,
        truth,
        2,
        widest=1.5,
        n_samples=n_samples,
    )
    assert covered.mean() >= 0.92
    assert covered.min() >= 0.8


def test_cells_that_a_background_row_shares_cost_nothing():
    X = np.eye(40)[:20] * 3
    model = Recorder(lambda Z: np.tanh(Z[:, :20].sum(axis=1)) * (1 + Z[:, 39]))
    result = rx.KernelShap(model, X)(np.eye(40)[39])
    assert result.n_queries == 1 + 20 * 2
    assert result.values[0, 39] == pytest.approx(np.tanh(3) / 2)
    assert not result.stderr.any()


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("size", [3000, 10_000])
def test_control_variates_give_a_linear_models_values_on_a_large_background(kind, size):
    X, weights = gaussian(size, 12), np.arange(12.0)
    result = kind(lambda rows: rows @ weights, X)(X[:3])
    assert_allclose(result.values, weights * (X[:3] - X.mean(axis=0)), atol=1e-4)


@pytest.mark.accuracy
@pytest.mark.parametrize("kind", BOTH)
def test_intervals_cover_with_control_variates_on_heavy_tails(kind, coverage):
    def f(Z):
        return np.tanh(Z[:, 0] / 3 - Z[:, 1] / 5) + Z[:, 2] / 10

    X = np.exp(1.2 * gaussian(2000, 6))
    truth = np.array([brute_force(f, row, X) for row in X[:8]])
    assert coverage("heavy tails", kind, f, X, X[:8], truth, 40, n_samples=1000).min() >= 0.90


@pytest.mark.parametrize("kind", BOTH)
def test_a_subclass_that_draws_for_itself_is_not_taken_for_its_parent(kind):
    class Shifted(rx.generators.Marginal):
        def draw(self, rows, given, seeds):
            return super().draw(rows, given, seeds) + 10

    X = gaussian(20, 3)
    result = kind(lambda Z: Z[:, 0], X, generator=Shifted())(X.mean(axis=0))
    assert result.values[0, 0] == pytest.approx(-10, abs=0.2)


@pytest.mark.parametrize("size", [50, 3000])
def test_a_rule_that_no_query_met_does_not_get_an_error_bar_of_zero(size):
    X = np.column_stack([np.arange(size) == 0, gaussian(size, 11)])
    row = np.append(0, np.full(11, 9))

    def rule(Z):
        return Z[:, 0] * (Z[:, 1:6] == 9).all(axis=1) * (Z[:, 6:11] != 9).all(axis=1)

    truth = -1 / size * factorial(5) ** 2 / factorial(11)
    results = [rx.KernelShap(rule, X, random_state=seed)(row) for seed in range(10)]
    assert any(not result.values.any() for result in results)
    assert sum(abs(r.values[0, 0] - truth) < 1.96 * r.stderr[0, 0] for r in results) >= 9


@pytest.mark.parametrize("width", [13, 20])
def test_intervals_cover_each_feature_with_one_background_row(width, coverage):
    X, truth = np.zeros((1, width)), (np.arange(width) < 3) / 3
    covered = coverage(
        "a product", rx.KernelShap, lambda Z: Z[:, :3].prod(axis=1), X, X + 1, truth, 60
    )
    assert covered.min() >= 0.85


def test_control_variates_do_not_shrink_a_rare_groups_effect():
    X = np.column_stack([np.arange(3000) < 3, gaussian(3000, 5)])
    rows = np.column_stack([np.zeros(600), gaussian(600, 5, seed=1)])
    values = rx.KernelShap(lambda Z: Z[:, 0], X)(rows).values
    assert values[:, 0].mean() == pytest.approx(-0.001, rel=0.12)
