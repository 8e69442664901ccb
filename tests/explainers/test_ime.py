"""IME's sample size against the convergence rate."""

import numpy as np
import pytest

import robustxai as rx
from oracles import Recorder, brute_force, gaussian, tangled, walk_variances

TRIALS = 1000


def trials(record, case, f, X, row, error):
    """For each feature: how often it lands within ``error``, its samples, and the formula's."""
    generator = rx.generators.Marginal().fit(X)
    results = [
        rx.Ime(f, X, generator=generator, error=error, confidence=0.95, random_state=seed)(row)
        for seed in range(TRIALS)
    ]
    assert all(result.converged.all() for result in results)
    misses = np.abs(np.vstack([r.values for r in results]) - brute_force(f, row, X))
    within = (misses < error).mean(axis=0)
    samples = np.vstack([r.samples for r in results]).mean(axis=0)
    formula = 1.96**2 * walk_variances(f, row, X) / error**2
    figures = {"within": within.min(), "samples": (samples / formula).max()}
    record("accuracy-ime", case=case, error=error, trials=TRIALS, **figures)
    return within, samples, formula


@pytest.mark.accuracy
def test_the_asked_error_is_met_with_about_the_samples_of_the_formula(record):
    X, row = gaussian(200, 5), np.array([0.5, -1, 1.5, 0.3, -0.2])
    within, samples, formula = trials(record, "five interacting features", tangled, X, row, 0.05)
    assert within.min() >= 0.93
    assert (samples <= 3 * formula).all()
    assert samples.max() > 2 * samples.min()  # each feature has its own size


@pytest.mark.accuracy
@pytest.mark.parametrize(
    ("share", "error"), [(0.01, 0.005), (0.01, 0.02), (0.02, 0.01), (0.05, 0.02)]
)
@pytest.mark.slow
def test_a_rare_effect_is_not_missed(share, error, record):
    def f(X):
        return (X[:, 0] > 0.5) + 0.1 * X[:, 1]

    X = np.column_stack([np.arange(200) < 200 * share, gaussian(200, 1)])
    row = np.array([0, 0.5])
    within, samples, formula = trials(record, "a rare effect", f, X, row, error)
    assert within.min() >= 0.93
    assert (samples <= 3 * formula).all()


def test_the_error_bar_of_a_rare_effect_covers_it():
    X = np.column_stack([np.arange(200) < 2, gaussian(200, 1)])
    rows = np.column_stack([np.zeros(1000), gaussian(1000, 1)])
    result = rx.Ime(lambda Z: Z[:, 0], X, n_samples=600)(rows)
    assert np.mean(np.abs(result.values[:, 0] + 0.01) <= 1.96 * result.stderr[:, 0]) >= 0.90


def test_a_budget_that_stops_short_says_so():
    X, model = gaussian(200, 5), Recorder(tangled)
    explainer = rx.Ime(model, X, error=0.001, n_samples=2000)
    model.tables.clear()
    with pytest.warns(rx.BudgetWarning, match="2,000 queries a row left 5 of 5 values short"):
        result = explainer(X[0])
    assert not result.converged.any()
    assert "short of the asked error" in repr(result)
    assert 1800 < sum(map(len, model.tables)) <= 2001


def test_an_unread_feature_gets_exactly_zero_and_the_fewest_samples():
    X = gaussian(200, 6)
    result = rx.Ime(tangled, X, n_samples=20_000)(X[:5])
    assert not result.values[:, 5].any()
    assert (result.samples.argmin(axis=1) == 5).all()
    assert result.converged is None
