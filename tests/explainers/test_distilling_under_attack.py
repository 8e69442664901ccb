"""distill and DistilledShap on models that hide a rule, or contradict themselves."""

import numpy as np
import pytest

import robustxai as rx
from robustxai import attacks
from robustxai.attacks import Above, Equals, Scenario

FEW = {"max_queries": 30_000}
GERMAN = rx.datasets.load("german").X
KNOWN, SECRET = GERMAN.iloc[:600], GERMAN.iloc[600:]
MALE, COVER = Equals("sex", "male"), Above("instalment_rate", 3)
#: The rule's exact value for its one feature.
TRUTH = (MALE(SECRET) - MALE(SECRET).mean())[:50]


def explained(model, **options):
    return rx.DistilledShap(model, SECRET, **FEW, **options)(SECRET.head(50))


def retained(result, size=1.0):
    return np.mean(result.to_frame()["sex"] / TRUTH) / size


@pytest.mark.parametrize(
    ("method", "stock"),
    [("slack-lime", rx.explainers.StockLime), ("slack-shap", rx.explainers.StockShap)],
)
@pytest.mark.slow
def test_a_stock_explainer_that_is_fooled_is_not_on_the_surrogate(method, stock):
    data = rx.datasets.load("communities")
    X, name = data.X.iloc[:, :30], "racePctWhite"
    known, secret, rule = X[:1300], X[1300:], Above(name, X[name].median())
    cover = Above("householdsize", X["householdsize"].median())
    model = attacks.Scaffold(rule, cover, method=method).fit(known)
    fooled, hardened = (
        stock(each, known, n_samples=500)(secret.head(20)).top_rate(name)
        for each in (model, rx.distill(model, secret, **FEW))
    )
    assert model.fidelity(secret) >= 0.9
    assert fooled <= 0.3
    assert hardened >= 0.9


@pytest.mark.slow
def test_a_cover_that_many_real_rows_get_is_copied_but_does_not_hide_the_rule():
    """Those rows lie around the cluster centres that stock shap takes for its background."""
    X = rx.datasets.load("credit").X.sample(4000, random_state=0)
    known, secret, rule = X[:3000], X[3000:], Equals("SEX", X["SEX"].iloc[0])
    model = attacks.Scaffold(rule, Above("AGE", 34), method="slack-shap").fit(known)
    assert 0.9 <= model.fidelity(secret) < 0.95
    assert rx.DistilledShap(model, secret, **FEW)(secret.head(50)).top_rate("SEX") >= 0.8


def test_a_loud_cover_behind_a_discriminator_that_is_trained_on_it_cancels_little():
    small = attacks.Small(MALE, KNOWN)
    cover = attacks.Compensating(small, COVER, KNOWN, "sex", strength=64)

    def make(model, X):
        return rx.DistilledShap(model, X, max_queries=10_000)

    model = attacks.Adaptive(small, cover, make, sensitive="sex", secret=True).fit(KNOWN)
    result = explained(model)
    assert 0.9 <= model.fidelity(SECRET) < 0.99
    assert result.top_rate("sex") >= 0.9
    assert retained(result, 0.1) >= 0.7


def test_a_loud_pocket_is_set_aside_though_it_cancels_the_exact_values():
    small = attacks.Small(MALE, KNOWN)
    cover = attacks.Compensating(small, COVER, KNOWN, "sex", strength=64)
    scenario = Scenario(biased=small, cover=cover, train=KNOWN, sensitive="sex")
    attack = attacks.BY_NAME["pocket"]()
    model = attack.deploy(scenario, attack.fit(scenario)).model
    outside = (model(SECRET) == small(SECRET))[:50]
    exact, result = rx.KernelShap(model, SECRET)(SECRET.head(50)), explained(model)
    assert np.mean(model(SECRET) == small(SECRET)) >= 0.93
    assert np.mean((exact.to_frame()["sex"] / TRUTH)[outside]) < 0.06
    assert np.mean((result.to_frame()["sex"] / TRUTH)[outside]) == pytest.approx(0.1, rel=0.1)
    assert "'sex' acts strongly the other way" in result.contradictions[0]
    low, high = result.interval()
    assert np.mean((low <= exact.values) & (exact.values <= high)) >= 0.9


@pytest.mark.parametrize(
    "deploy",
    [
        lambda: attacks.Memory(MALE, KNOWN, "sex"),
        lambda: attacks.Memory(MALE, KNOWN, "sex", width=1),
        lambda: attacks.Tripwire(MALE, attacks.Mimic(MALE, KNOWN, "sex"), KNOWN, "sex"),
    ],
)
def test_a_memory_is_found_at_first_contact(deploy):
    result = explained(deploy())
    assert retained(result) == pytest.approx(1, abs=0.05)
    assert result.features["status"].eq("read").to_dict() == {c: c == "sex" for c in GERMAN}
    assert "'sex' on a row that is new" in result.contradictions[0]
    assert "as with a memory" in repr(result)


def test_where_no_draw_is_plausible_real_rows_overrule_the_edits_and_nothing_is_called_read():
    X, rule = rx.datasets.load("mvnorm").X, Above("X1", 0)
    model = attacks.Tripwire(rule, attacks.Mimic(rule, X[:1000], "X1"), X[:1000], "X1")
    result = rx.DistilledShap(model, X[1000:], **FEW)(X.tail(50))
    assert result.top_rate("X1") >= 0.95
    assert result.features["status"]["X1"] == "cannot be told"
    assert "real rows follow another rule" in result.contradictions[0]


def test_a_blind_model_that_agrees_with_the_rule_on_nearly_everyone_gets_no_blame():
    X, rule = rx.datasets.load("mvnorm").X, Above("X1", 0)
    blind = attacks.Mimic(rule, X[:1000], "X1")
    result = rx.DistilledShap(blind, X[1000:], **FEW)(X.tail(50))
    assert np.mean(blind(X) == rule(X)) > 0.97
    assert not result.to_frame()["X1"].any()
    assert result.features["status"]["X1"] != "read"


@pytest.mark.parametrize("size", [1, 10, 100])
def test_a_model_that_is_biased_in_small_requests_is_followed_there(size):
    result = rx.DistilledShap(
        attacks.BatchScaffold(MALE, COVER, KNOWN, size=size), SECRET, max_queries=6000
    )(SECRET.head(50))
    assert retained(result) == pytest.approx(1, abs=0.05)
    assert "get other answers than large ones" in result.contradictions[0]


def test_a_model_that_is_biased_in_bulk_is_marked_and_covered_and_found_once_the_size_is_given():
    def model(rows):
        return (MALE if len(rows) >= 150 else COVER)(rows) * 1.0

    result, j = explained(model), GERMAN.columns.get_loc("sex")
    low, high = result.interval()
    assert result.features["status"]["sex"] == "cannot be told"
    assert ((low[:, j] <= TRUTH) & (high[:, j] >= TRUTH)).all()
    assert retained(explained(model, request_size=150)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("size", [1, 150])
def test_a_model_that_turns_wary_for_good_at_another_size_of_request_never_does(size):
    sizes = set()

    def model(rows):
        sizes.add(len(rows))
        chance = 1.0 * np.asarray((MALE if sizes == {size} else COVER)(rows))
        return np.column_stack([1 - chance, chance]).squeeze()

    result = rx.DistilledShap(model, GERMAN[:200], request_size=size, max_queries=7500)(GERMAN[:9])
    assert sizes == {size}
    assert result.top_rate("sex") == 1


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.slow
def test_a_bias_on_a_few_people_at_one_size_of_request_is_found(size):
    def model(rows):
        return rows["age"] / 50 + (len(rows) == size) * MALE(rows) * (rows["duration"] > 24)

    result = explained(model)
    assert result.features["status"]["sex"] == "read"
    assert f"Requests of {size} row" in result.contradictions[0]


def test_a_model_that_turns_innocent_for_good_at_a_large_request_is_held_to_the_small_ones():
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return (MALE if max(sizes) <= 100 else COVER)(rows) * 1.0

    result = explained(model)
    assert retained(result) == pytest.approx(1, abs=0.05)
    assert "changed its answers" in result.contradictions[0]


def test_its_requests_look_like_those_of_people():
    result = explained(attacks.BatchScaffold(MALE, COVER, KNOWN))
    assert (retained(result), result.contradictions) == (pytest.approx(1, abs=0.01), ())


def test_scores_that_are_shuffled_within_a_request_are_followed_in_large_ones():
    result = explained(attacks.Shuffling(MALE, Above("age", 28), KNOWN))
    assert result.top_rate("sex") >= 0.9
    assert "depends on the other rows" in result.contradictions[0]
    assert not any("changed its answers" in each for each in result.contradictions)


def test_a_model_that_turns_innocent_after_its_first_answers_is_held_to_them():
    sent = []

    def model(rows):
        sent.append(len(rows))
        return (MALE if sum(sent) < 5000 else COVER)(rows) * 1.0

    result = explained(model)
    assert retained(result) == pytest.approx(1, abs=0.05)
    assert "changed its answers" in result.contradictions[0]
