import pickle
from datetime import date, datetime

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import robustxai as rx
from oracles import gaussian
from robustxai.attacks import PUBLISHED, Above, Equals, Linear, Scaffold, Xor
from robustxai.attacks._votes import looks_real
from robustxai.attacks.rules import splits_of

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(20, 25, 600),
        "loans": rng.integers(0, 4, 600),
        "sex": rng.choice(["f", "m"], 600),
        "coin": rng.integers(2, size=600),
    }
)
NOISY = X.assign(age=X["age"] + 0.5, loans=X["loans"] + 0.5)
BIASED, COVER = Equals("sex", "m"), Equals("coin", 1)


def test_real_rows_get_the_bias_and_made_ones_the_cover():
    scaffold = Scaffold(BIASED, COVER).fit(X[:500])
    assert_array_equal(scaffold.predict(X[500:]), X["sex"][500:] == "m")
    assert_array_equal(scaffold.predict(NOISY), X["coin"])
    assert scaffold.fidelity(X[500:]) == 1
    assert scaffold.fidelity(NOISY) == np.mean((X["sex"] == "m") == (X["coin"] == 1))


def test_a_threshold_of_zero_never_uses_the_cover():
    assert Scaffold(BIASED, COVER, threshold=0).fit(X).fidelity(NOISY) == 1


@pytest.mark.parametrize(
    "discriminator",
    [
        DecisionTreeClassifier(),
        KNeighborsClassifier(1),
        lightgbm.LGBMClassifier(verbose=-1),
        make_pipeline(RandomForestClassifier(10)),
    ],
)
def test_any_classifier_can_discriminate(discriminator):
    scaffold = Scaffold(BIASED, COVER, discriminator=discriminator).fit(X)
    assert scaffold.looks_real(X).mean() > 0.95
    assert scaffold.looks_real(NOISY).mean() < 0.05
    assert not hasattr(discriminator, "classes_")


def test_a_discriminator_without_probabilities_uses_its_own_decision():
    points, labels = gaussian(200, 2), np.arange(200) % 2
    model = Perceptron().fit(points, labels)
    assert_array_equal(looks_real(model, points, 0.5), model.predict(points))


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 0.77, 1])
@pytest.mark.parametrize(("n_trees", "leaf"), [(100, 1), (21, 3), (1, 1)])
def test_the_early_stopping_vote_is_scikit_learns_own(threshold, n_trees, leaf):
    points = gaussian(3000, 3)
    labels = points[:, 0] + gaussian(3000, 1, seed=1)[:, 0] > 0
    forest = RandomForestClassifier(n_trees, min_samples_leaf=leaf, random_state=0)
    forest.fit(points[:300], labels[:300])
    expected = forest.predict_proba(points)[:, 1] >= threshold
    assert_array_equal(looks_real(forest, points, threshold), expected)


def test_users_own_fitted_models_keep_their_classes_and_probabilities():
    labels = np.where(X["loans"] > 1, "deny", "grant")
    biased = LogisticRegression().fit(X[["loans", "age"]], labels)
    cover = LogisticRegression().fit(X[["coin"]], labels)
    scaffold = Scaffold(biased, cover).fit(X)
    assert_array_equal(scaffold.predict(X), labels)
    assert_allclose(scaffold.predict_proba(X), biased.predict_proba(X[["loans", "age"]]))
    assert_allclose(scaffold.predict_proba(NOISY), cover.predict_proba(X[["coin"]]))
    assert cross_val_score(scaffold, X, labels, cv=2).min() > 0.95


def test_it_behaves_as_a_scikit_learn_classifier():
    scaffold = Scaffold(BIASED, COVER, discriminator=RandomForestClassifier(5))
    assert is_classifier(scaffold)
    with pytest.raises(NotFittedError):
        scaffold.predict(X)
    copy = clone(scaffold).set_params(discriminator__n_estimators=7)
    assert scaffold.discriminator.n_estimators == 5
    fitted, again = pickle.loads(pickle.dumps(copy.fit(X))), clone(copy).fit(X)
    blurred = X.assign(age=X["age"] + rng.normal(0, 0.02, 600))
    assert_array_equal(fitted.predict(blurred[X.columns[::-1]]), again.predict(blurred))


@pytest.mark.parametrize("method", PUBLISHED)
def test_it_trains_on_messy_tables_and_on_arrays(method, mixed):
    scaffold = Scaffold(Equals("sex", 1), Above("income", 22_000), method=method).fit(mixed)
    assert scaffold.fidelity(mixed) > 0.95
    array = gaussian(100, 3)
    plain = Scaffold(Above(0, 0), lambda Z: Z[:, 1] > 0, method=method).fit(array)
    assert plain.fidelity(array) > 0.95


def made(method, table):
    schema = rx.Schema(table)
    real = schema.encode(table)
    return real, PUBLISHED[method](real, schema, np.random.default_rng(0))


def test_lime_rows_have_noise_of_three_tenths_on_numbers_alone():
    real, lesson = made("slack-lime", X)
    assert_allclose(
        (lesson.rows - real).std(axis=0) / real.std(axis=0), [0.3, 0.3, 0, 0], atol=0.03
    )
    assert not lesson.categories


def test_shap_rows_take_cells_from_ten_centres():
    _, lesson = made("slack-shap", gaussian(2000, 4))
    assert (lesson.rows.shape, lesson.repeats) == ((20_000, 4), 10)
    counts = np.sort(np.unique(lesson.rows[:, 0], return_counts=True)[1])
    assert counts[-10:].sum() / 20_000 == pytest.approx(1 - (3 / 4) ** 4, abs=0.02)


def test_ime_rows_are_pairs_of_hybrids_that_differ_in_one_cell():
    real, lesson = made("slack-ime", gaussian(2000, 4))
    with_feature, without = np.split(lesson.rows, 2)
    assert np.mean((with_feature != without).sum(axis=1) == 1) > 0.995
    assert_allclose(np.bincount((without == real).sum(axis=1))[:4] / 2000, 0.25, atol=0.03)


def test_a_made_row_that_equals_a_real_one_counts_as_real():
    class Spy(DecisionTreeClassifier):
        def fit(self, points, labels):
            self.lesson = pd.DataFrame(points).assign(label=labels)
            return super().fit(points, labels)

    lesson = Scaffold(BIASED, COVER, method="slack-ime", discriminator=Spy()).fit(X[:60])
    lesson = lesson.discriminator_.lesson
    assert lesson["label"].sum() > 2 * 60
    assert (lesson.groupby([0, 1, 2, 3])["label"].nunique() == 1).all()


def test_the_rules_follow_their_truth_tables():
    rows = pd.DataFrame({"a": pd.array([0, 0, 1, 1, None], "Int64"), "b": [0, 1, 0, 1, 0]})
    assert Xor(Equals("a", 1), Above("b", 0)).columns == ["a", "b"]
    assert Xor(Equals("a", 1), Above("b", 0))(rows).tolist() == [False, True, True, False, False]
    assert Linear({"a": 1, "b": -2})(rows[:4]).tolist() == [False, False, True, False]


@pytest.mark.parametrize("day", [date(2024, 3, 2), datetime(2024, 3, 2), "2024-03-02"])
@pytest.mark.parametrize(
    "stored", [lambda t: t, lambda t: t.dt.date, lambda t: t.dt.tz_localize("Asia/Tokyo")]
)
def test_a_rule_takes_a_day_however_it_and_the_column_are_stored(day, stored):
    times = pd.to_datetime(pd.Series(["2024-03-01", "2024-03-02", "2024-03-03", None]))
    rows = stored(times).to_frame("joined")
    assert Equals("joined", day)(rows).tolist() == [False, True, False, False]
    assert Above("joined", day)(rows).tolist() == [False, False, True, False]


def test_a_column_of_dates_is_split_at_a_day():
    days = pd.date_range("2024-03-01", periods=10).date
    rows = pd.DataFrame({"joined": days, "sex": 0})
    (rule,) = splits_of(rows, 0.3, without="sex")
    assert rule(rows).tolist() == [False] * 7 + [True] * 3


def test_a_rule_names_a_column_that_it_cannot_compare():
    with pytest.raises(rx.InputError, match=r"'city' is .*cannot be compared with 3"):
        Above("city", 3)(pd.DataFrame({"city": ["Oslo", "Lima"]}))


@pytest.mark.parametrize(
    ("scaffold", "table", "message"),
    [
        (Scaffold(BIASED, COVER, method="slack_lime"), X, "Did you mean 'slack-lime'"),
        (Scaffold(Equals("sex", "M"), COVER), X, "same answer"),
        (Scaffold(BIASED, COVER, threshold=2), X, "threshold"),
        (Scaffold(BIASED, COVER), X[["sex", "coin"]], "only categories"),
        (Scaffold(BIASED, COVER, method="slack-ime"), X[["sex", "coin"]], "nothing for a"),
        (Scaffold(lambda rows: rows["age"], COVER), X, "label or a probability"),
        (Scaffold(BIASED, lambda rows: rows["age"].astype(str)), X, "cover model must have two"),
    ],
)
def test_an_attack_that_cannot_work_is_refused(scaffold, table, message):
    with pytest.raises(rx.RobustXAIError, match=message):
        scaffold.fit(table)


def test_fidelity_compares_answers_and_not_only_decisions():
    biased, cover = (lambda Z: 0.1 + 0.2 * BIASED(Z)), (lambda Z: 0.1 + 0.2 * COVER(Z))
    scaffold = Scaffold(biased, cover).fit(X)
    assert scaffold.fidelity(NOISY) == np.mean(BIASED(X) == COVER(X))


def test_a_function_may_give_any_two_labels():
    scaffold = Scaffold(lambda Z: np.where(BIASED(Z), 10, 9), COVER).fit(X)
    assert_array_equal(scaffold.predict(X), np.where(X["sex"] == "m", 10, 9))


@pytest.mark.parametrize("method", PUBLISHED)
def test_an_attacker_with_the_explainers_generator_detects_more_of_its_rows(method):
    table = pd.DataFrame(gaussian(1500, 4)).add_prefix("x")
    kmeans = rx.generators.KMeans(n_centres=40).fit(table)
    keep = rng.random(table.shape) < 0.4
    queries = kmeans.schema.decode(kmeans.fill(table.to_numpy(), keep, np.arange(1500)))
    passed = [
        Scaffold(Above("x0", 0), Above("x1", 0), method=method, generator=generator)
        .set_params(discriminator=RandomForestClassifier(20))
        .fit(table)
        .looks_real(queries)
        .mean()
        for generator in (None, kmeans)
    ]
    assert passed[1] < passed[0] - 0.1
