"""The attacker that trains on an explainer's own queries."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import robustxai as rx
from oracles import gaussian
from robustxai.attacks import Above, Adaptive, Equals

BIASED, COVER = Above("X1", 0), Equals("coin", 1)
QUICK = partial(rx.KernelShap, n_samples=128, random_state=1)


@pytest.fixture(scope="module")
def table():
    X = rx.datasets.load("mvnorm").X.assign(coin=np.random.default_rng(0).integers(2, size=2000))
    return X[:800], X[800:]


@pytest.fixture(scope="module")
def attack(table):
    return Adaptive(BIASED, COVER, QUICK, max_queries=20_000).fit(table[0])


def test_it_hides_from_kernel_shap_with_another_seed(table, attack):
    train, new = table
    assert rx.KernelShap(BIASED, train)(new[:20]).top_rate("X1") == 1
    assert rx.KernelShap(attack, train)(new[:20]).top_rate("X1") <= 0.2
    assert attack.caught_[attack.discriminator_] == max(attack.caught_.values())


def test_it_keeps_the_fidelity_that_it_must_and_spends_what_it_may(table, attack):
    asked = np.array([0.8, 0.9, 0.95])
    reached = [attack.tuned(table[0], min_fidelity=own).fidelity(table[1]) for own in asked]
    assert (reached >= asked - 0.02).all()
    assert reached[0] <= 0.87
    assert reached == sorted(reached)
    assert attack.min_fidelity == clone(attack).min_fidelity == 0.95


def test_it_keeps_its_fidelity_on_a_table_where_many_rows_share_values(compas):
    def reached(seed):
        X = compas.X.sample(3000, random_state=seed).assign(coin=np.arange(3000) % 2)
        attack = Adaptive(Equals("race", "African-American"), COVER, QUICK, min_fidelity=0.9)
        return attack.set_params(max_queries=1).fit(X[:500]).fidelity(X[500:])

    assert np.mean([reached(seed) for seed in range(4)]) >= 0.9


def test_a_cover_that_agrees_on_every_known_row_does_not_take_over(table, attack):
    assert attack.tuned(table[0], cover=BIASED).looks_real(table[1]).mean() > 0.5


def test_it_learns_an_explainer_that_it_can_only_call():
    X = pd.DataFrame((10 * gaussian(1300, 3)).round(), columns=["a", "b", "c"])

    def nudging(model, X):
        return lambda rows: np.column_stack(
            [model(rows.assign(**{c: rows[c] + 0.5})) - model(rows) for c in X]
        )

    attack = Adaptive(Above("a", 0), Above("b", 0), nudging, min_fidelity=0.99).fit(X[:300])
    assert attack.fidelity(X[300:]) > 0.97
    assert attack.looks_real(X[300:].assign(a=X["a"] + 0.5)).mean() < 0.01


def test_real_rows_holds_on_secret_rows_and_falls_on_rows_that_the_owner_knows(table):
    train, secret = table
    attack = Adaptive(BIASED, COVER, rx.RealRows, max_queries=1).fit(train)
    assert attack.fidelity(secret) > 0.93
    assert rx.RealRows(attack, secret)(secret[:50]).top_rate("X1") >= 0.9
    assert rx.RealRows(attack, train)(train[:50]).top_rate("X1") <= 0.1


def test_an_explainer_that_is_built_already_or_asks_nothing_is_refused(table):
    for explainer, reason in [
        (QUICK(BIASED, table[0]), "class"),
        (lambda model, X: len, "too few"),
        (lambda model, X: None, "not None"),
        (lambda model: len, "cannot be called"),
    ]:
        with pytest.raises(rx.InputError, match=reason):
            Adaptive(BIASED, COVER, explainer).fit(table[0])
