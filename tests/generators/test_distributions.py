"""What each generator draws, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest

import robustxai as rx
from oracles import gaussian
from robustxai.datasets.mvnorm import COVARIANCE


def given(generator, row, columns, n=4000):
    """Draws that keep these columns of ``row``."""
    rows = np.tile(generator.schema.encode(row), (n, 1))
    keep = np.tile(np.isin(generator.schema.names, columns), (n, 1))
    return generator.schema.decode(generator.fill(rows, keep, np.arange(n)))


def test_mice_reproduces_the_gaussian_conditionals_of_mvnorm():
    X = rx.datasets.load("mvnorm").X
    mice = rx.generators.get("mice").fit(X)
    rng = np.random.default_rng(0)
    own = np.sqrt(np.diag(COVARIANCE))
    for i in range(200):
        keep = rng.permutation(10) < rng.integers(10)
        row = X.iloc[i].to_numpy()
        slopes = np.linalg.solve(COVARIANCE[keep][:, keep], COVARIANCE[keep][:, ~keep]).T
        mean = slopes @ row[keep]
        spread = np.sqrt(np.diag(COVARIANCE[~keep][:, ~keep] - slopes @ COVARIANCE[keep][:, ~keep]))
        drawn = given(mice, X.iloc[i], X.columns[keep]).to_numpy()[:, ~keep]
        assert (np.abs(drawn.mean(axis=0) - mean) <= 0.2 * spread + 0.02 * own[~keep]).all()
        assert (np.abs(drawn.std(axis=0) - spread) <= 0.15 * spread + 0.02 * own[~keep]).all()


@pytest.mark.parametrize("name", ["kde", "mice", "forest", "rbf"])
class TestConditionalGenerators:
    def test_a_correlated_pair_has_its_conditional_even_with_missing_values(self, name):
        a, noise, hider = gaussian(4000, 3).T
        X = pd.DataFrame({"a": a, "b": np.where(hider > 0.7, np.nan, 0.8 * a + 0.6 * noise)})
        b = given(rx.generators.get(name).fit(X), X.head(1).assign(a=1.0), ["a"])["b"]
        # A local estimate is smoothed, and rests on the few hundred rows near a = 1.
        tolerance = 0.04 if name == "mice" else 0.1
        assert (b.mean(), b.std()) == pytest.approx((0.8, 0.6), abs=tolerance)
        # rbf takes the share of missing values from only a few kernels' rows.
        tolerance = 0.07 if name == "rbf" else 0.04
        assert b.isna().mean() == pytest.approx(X["b"].isna().mean(), abs=tolerance)

    def test_a_curve_is_followed_in_both_directions(self, name):
        x, noise = gaussian(4000, 2).T
        X = pd.DataFrame({"x": x, "y": x**2 + 0.1 * noise})
        generator = rx.generators.get(name).fit(X)
        row = pd.DataFrame({"x": [-1.2], "y": [1.44]})
        assert given(generator, row, ["x"])["y"].median() == pytest.approx(1.44, abs=0.25)
        roots = given(generator, row, ["y"])["x"]
        assert roots.abs().median() == pytest.approx(1.2, abs=0.15)
        assert (roots > 0).mean() == pytest.approx(0.5, abs=0.15)

    def test_categories_and_missing_values_follow_the_kept_cells(self, name):
        rng = np.random.default_rng(0)
        job = rng.choice(["a", "b", "c", "none"], 2000)
        pay = pd.Series(job).map({"a": 50, "b": 10, "c": 90}) + rng.normal(size=2000)
        X = pd.DataFrame({"job": job, "pay": pay, "coin": rng.integers(2, size=2000)})
        generator = rx.generators.get(name).fit(X)
        idle, cheap = X[job == "none"].head(1), X[job == "b"].head(1).assign(pay=10.0)
        assert given(generator, idle, ["job"])["pay"].isna().mean() > 0.98
        assert (given(generator, idle, ["pay"])["job"] == "none").mean() > 0.98
        assert given(generator, cheap, ["job"])["pay"].between(5, 15).mean() > 0.85
        assert (given(generator, cheap, ["pay"])["job"] == "b").mean() > 0.95

    def test_a_fitted_row_does_not_get_its_own_hidden_cell_back(self, name):
        X = pd.DataFrame(gaussian(1000, 30)).add_prefix("c")
        generator = rx.generators.get(name).fit(X)
        means = [given(generator, X.iloc[i], X.columns[1:], 200)["c0"].mean() for i in range(100)]
        assert abs(np.polyfit(X["c0"][:100], means, 1)[0]) < 0.15


def test_marginal_copies_whole_rows_in_their_own_proportions():
    X = np.array([[0.0, 5], [1, np.nan], [1, np.nan], [2, 7]])
    marginal = rx.generators.get("marginal").fit(X)
    rows, weights = marginal.support()
    rows, weights = rows[np.argsort(rows[:, 0])], weights[np.argsort(rows[:, 0])]
    assert_allclose(marginal.schema.decode(rows), X[[0, 1, 3]])
    assert_allclose(weights, [0.25, 0.5, 0.25])
    sample = marginal.sample(20_000)
    assert_allclose(np.bincount(sample[:, 0].astype(int)) / 20_000, weights, atol=0.012)
    assert (np.isnan(sample[:, 1]) == (sample[:, 0] == 1)).all()


def test_kmeans_finds_separate_clusters_and_their_sizes():
    centre = np.repeat([0, 10, 20], [500, 300, 200])
    X = pd.DataFrame(centre[:, None] + gaussian(1000, 2), columns=["a", "b"])
    X["kind"] = pd.Series(centre).map({0: "x", 10: "y", 20: "z"})
    kmeans = rx.generators.get("kmeans", n_centres=3).fit(X)
    rows, weights = kmeans.support()
    found = kmeans.schema.decode(rows).assign(weight=weights).sort_values("a")
    assert_allclose(found[["a", "weight"]], [[0, 0.5], [10, 0.3], [20, 0.2]], atol=0.2)
    assert (found["kind"].tolist(), found["weight"].tolist()) == (list("xyz"), [0.5, 0.3, 0.2])


@pytest.mark.parametrize("around_row", [False, True])
def test_noise_is_gaussian_about_the_mean_or_the_row(around_row):
    ages = np.random.default_rng(0).integers(18, 80, (500, 1))
    noise = rx.generators.get("noise", around_row=around_row).fit(ages)
    drawn = noise.around(np.array([70.0]), np.arange(5000))[:, 0]
    standard = (drawn - (70 if around_row else ages.mean())) / ages.std()
    assert kstest(standard, "norm").pvalue > 0.001


def test_the_forest_finds_a_dependence_among_unrelated_columns():
    X = gaussian(1000, 10)
    X[:, 1] = 2 * X[:, 0] + 0.2 * X[:, 1]
    assert np.corrcoef(rx.generators.get("forest").fit(X).sample(2000).T)[0, 1] > 0.8
