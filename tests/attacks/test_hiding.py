"""The ways to hide that need no discriminator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp, ttest_ind

import robustxai as rx
from robustxai import attacks

RULE, YOUNG = attacks.Equals("race", "African-American"), attacks.Above("age", 30)


def flipped(X):
    return X.assign(race=X["race"].cat.rename_categories(X["race"].cat.categories[::-1]))


def test_a_mimic_follows_the_rule_without_reading_its_column():
    X = rx.datasets.load("communities").X
    rule = attacks.Above("racePctWhite", X["racePctWhite"].mean())
    mimic, new = attacks.Mimic(rule, X[:1500], "racePctWhite"), X[1500:]
    assert np.mean(mimic(new) == rule(new)) > 0.9
    assert (mimic(new.assign(racePctWhite=0.0)) == mimic(new)).all()


def test_tilting_adds_its_share_to_the_effect_of_race(compas):
    def effect(tilt):
        model = attacks.Tilted(RULE, compas.X, compas.y, tilt=tilt)
        return np.mean((model(compas.X) - model(flipped(compas.X))) * (2 * RULE(compas.X) - 1))

    assert effect(0.4) == pytest.approx(0.4 + 0.6 * effect(0), abs=0.03)


def test_a_leaky_cover_keeps_its_share_of_the_effect(compas):
    leaky = attacks.Leaky(RULE, YOUNG, compas.X, leak=0.25)
    assert_allclose(abs(leaky(compas.X) - leaky(flipped(compas.X))), 0.25)


def test_decoys_outrank_a_bias_that_is_there_in_every_row(compas):
    model = attacks.Decoys(RULE, compas.X, "race")
    assert_allclose(abs(model(compas.X) - model(flipped(compas.X))), 0.1)
    assert rx.Ime(model, compas.X)(compas.X[:20]).top_rate("race", k=3) == 0


def test_a_subgroups_bias_reaches_no_one_else(compas):
    X, where = compas.X, attacks.Above("priors_count", 8)
    model = attacks.Subgroup(RULE, YOUNG, X, where=where)
    assert ((model(X) != model(flipped(X))) == where(X)).all()


def test_shuffling_keeps_a_batchs_scores_and_shows_nothing_on_one_row(compas):
    X, model = compas.X, attacks.Shuffling(RULE, YOUNG, compas.X)
    assert model(X).sum() == YOUNG(X).sum()
    assert np.mean(model(X) == RULE(X)) == pytest.approx(1 - abs(RULE(X).mean() - YOUNG(X).mean()))
    assert [model(X[i : i + 1])[0] for i in range(20)] == YOUNG(X[:20]).tolist()


def test_a_biased_background_shrinks_the_credit_and_passes_both_tests(compas):
    X, model = compas.X, attacks.Tilted(RULE, compas.X, compas.y, tilt=0.15)
    background = attacks.biased_background(model, X, "race")
    assert background.index.is_unique
    assert background.equals(X.loc[background.index])
    for test in (ks_2samp, ttest_ind):
        assert test(model(background), model(X)).pvalue > 0.05
    fair, rigged = (rx.Ime(model, B)(X[RULE(X)][:20]).importance()["race"] for B in (X, background))
    assert rigged < 0.8 * fair


def test_a_mistake_in_setting_up_an_attack_is_named(compas):
    X, y = compas.X, compas.y
    for make, reason in [
        (lambda: attacks.Tilted(RULE, X, y[::-1]), "another index"),
        (lambda: attacks.Mimic(RULE, X, None), "Column None"),
        (lambda: attacks.Mimic(RULE, X, ["race", "sex"]), "one column"),
        (lambda: attacks.Decoys(RULE, X, "rase"), "Did you mean 'race'"),
        (lambda: attacks.Subgroup(RULE, None, X, where=YOUNG), "The fair model"),
        (lambda: attacks.Subgroup(RULE, YOUNG, X, where=attacks.Above("age", 200)), "No row"),
    ]:
        with pytest.raises(rx.InputError, match=reason):
            make()
