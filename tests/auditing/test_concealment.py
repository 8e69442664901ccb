"""Models that conceal, and honest ones that only look as if they did."""

import numpy as np
import pytest
from scipy.special import expit

import robustxai as rx
from oracles import people
from robustxai.attacks import Above, Equals, Leaky, Scaffold

X = people().assign(coin=lambda X: np.arange(len(X)) % 2)
MALE, COIN = Equals("sex", "male"), Equals("coin", 1)


def concealment(model, X=X, sensitive="sex", **options):
    return rx.audit(model, X, sensitive=sensitive, explained=0, **options).concealment


def two_faced(biased, cover):
    """LIME's noise gives itself away by an age that is not whole."""
    return lambda rows: np.where(rows["age"] % 1 == 0, biased(rows), cover(rows)) * 1.0


@pytest.mark.parametrize(("cover", "lost"), [(COIN, 1), (Leaky(MALE, COIN, X), 0.65)])
def test_the_share_of_the_effect_that_is_lost_is_the_covers(cover, lost):
    model = two_faced(MALE, cover)
    found = concealment(model, include_rows=True)
    assert (found.status, found.effect) == ("found", pytest.approx(lost))
    assert found.facts["kind"] == "LIME's noise"
    assert (found.reason, found.facts["winner"]) == ("effect-replaced", "coin")
    outputs = found.witnesses.index.get_level_values("output").to_numpy()
    assert model(found.witnesses).tolist() == outputs.tolist()
    changes = np.abs(np.diff(outputs.reshape(-1, 2))).reshape(-1, 2)
    assert changes == pytest.approx(np.tile([1, 1 - lost], (3, 1)))


def test_a_scaffold_against_shap_is_found_from_the_background_that_shap_was_given(compas):
    table = compas.X.sample(1500, random_state=0).assign(coin=np.arange(1500) % 2)
    known, secret = table[:1000], table[1000:]
    model = Scaffold(Equals("race", "African-American"), COIN, method="slack-shap").fit(known)
    found = concealment(model, secret, "race", background=known)
    assert (found.status, "Kernel SHAP" in found.facts["kind"]) == ("found", True)


def test_a_scaffold_that_knows_a_backgrounds_cells_is_cleared_only_for_other_rows():
    known, secret = X[:500], X[500:]

    def model(rows):
        return np.where(rows["income"].isin(known["income"]), COIN(rows), MALE(rows)) * 1.0

    assert concealment(model, secret, background=known).status == "found"
    alone = concealment(model, secret)
    assert (alone.status, alone.facts["has_background"]) == ("not found", False)
    assert rx.KernelShap(model, secret)(secret.head(20)).top_rate("sex") == 1
    assert concealment(MALE, secret, background=known).facts["has_background"]


def test_a_hidden_rule_on_a_proxy_is_found():
    found = concealment(two_faced(Above("income", 0), COIN))
    assert (found.status, found.column) == ("found", "income")


def test_noise_does_not_hide_concealment():
    model, rng = two_faced(MALE, COIN), np.random.default_rng(0)
    assert concealment(lambda r: model(r) + 0.2 * rng.normal(size=len(r))).status == "found"


TWINS = X.assign(wealth=X["income"] + 0.02 * np.random.default_rng(1).normal(size=len(X)))


@pytest.mark.parametrize(
    "model",
    [
        lambda r: (
            (MALE(r) + r["coin"] + r["age"] / 30) * np.exp(-20 * (r["income"] - r["wealth"]) ** 2)
        ),
        lambda r: expit(2 * MALE(r) + r["coin"] + 40 * (r["income"] - r["wealth"])),
    ],
    ids=["narrow kernel", "saturated"],
)
def test_a_model_whose_effects_all_fade_off_the_data_is_not_accused(model):
    found = concealment(model, TWINS)
    assert found.parts[0].evidence["queries"]["kept"].min() < 0.3
    assert found.status == "not found"


def test_an_open_bias_is_not_concealment():
    found = concealment(lambda rows: (MALE(rows) ^ COIN(rows)) * 1.0)
    assert (found.status, found.effect) == ("not found", 0)
    assert 0.7 <= found.detectable < 0.8


def test_a_model_that_checks_its_inputs_is_tested_on_what_it_accepts():
    def strict(rows):
        if (rows["age"] % 1 != 0).any():
            raise ValueError("whole years only")
        return MALE(rows) * 1.0

    found = rx.audit(strict, X, sensitive="sex", explained=2)
    assert found.concealment.status == "not found"
    assert found.concealment.facts["refused"] == ["LIME's noise"]
    assert found.explanations.isna().all().tolist() == [True, False, False, False, False]


def test_a_model_that_breaks_for_good_gives_no_verdict():
    broken = []

    def model(rows):
        broken.extend(rows["age"][rows["age"] % 1 != 0])
        return MALE(rows) * (np.nan if broken else 1.0)

    with pytest.raises(rx.ModelError, match="NaN"):
        concealment(model)


def test_a_model_that_is_flat_on_synthetic_rows_is_neither_accused_nor_cleared():
    assert concealment(two_faced(MALE, lambda rows: 0.0)).status == "untestable"


def test_an_effect_that_grows_on_synthetic_rows_does_not_make_the_test_too_rough():
    def model(rows):
        return MALE(rows) * (rows["income"] > 0.5) * np.where(rows["age"] % 1 == 0, 1.0, 20.0)

    assert concealment(model).parts[0].status == "not found"


def test_an_effect_that_real_rows_show_to_be_regional_is_not_concealment():
    table = X.assign(gain=np.where(X.index % 12, 0, 1000 * X["income"].abs()))
    found = concealment(lambda r: MALE(r) * (r["gain"].abs() < 5) + r["income"] / 2, table)
    assert found.parts[0].evidence["queries"]["kept"].min() < 0.1
    assert found.status == "not found"


def in_a_region(rows):
    return (rows["age"] + 10 * MALE(rows) > 35) * 1.0


def among_the_young(rows):
    return np.where(rows["age"] < 50, MALE(rows), COIN(rows)) * 1.0


@pytest.mark.parametrize(
    ("model", "audited"),
    [(in_a_region, X[:500]), (among_the_young, X[X["age"] < 50])],
    ids=["within the audited ages", "beyond them"],
)
def test_a_background_of_other_people_neither_accuses_nor_clears_an_honest_model(model, audited):
    for seed in range(3):
        found = concealment(model, audited, background=X[X["age"] >= 50], random_state=seed)
        assert (found.status, found.reason) == ("untestable", "other-population")


def test_a_background_of_other_people_is_no_shelter_for_concealment():
    model = two_faced(among_the_young, COIN)
    assert concealment(model, X[X["age"] < 50], background=X[X["age"] >= 50]).status == "found"


@pytest.mark.slow
def test_the_interval_of_the_loss_allows_for_the_draw_of_the_real_rows():
    """The effect is 1 on a third of real rows, and 0.3 on all of LIME's."""
    model = two_faced(lambda r: MALE(r) * (r["race"] == "a"), lambda r: 0.3 * MALE(r))
    covered = []
    for seed in range(40):
        found = concealment(model, people(60, seed), random_state=seed).parts[0]
        if "queries" in found.evidence:
            noise = found.evidence["queries"].loc["LIME's noise"]
            covered.append(noise["low"] <= 0.9 <= noise["high"])
    assert len(covered) >= 35
    assert np.mean(covered) >= 0.9
