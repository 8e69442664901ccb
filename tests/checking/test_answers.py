"""What the check answers, where the true attributions have a closed form or come from a peer."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax

import robustxai as rx
from lending import applicants, moved, probability, score, shapley_values, terms
from robustxai.attacks import Above, Equals, Scaffold
from robustxai.explainers import DefaultLime, StockLime, StockShap
from robustxai.testing import assert_attributions_consistent

X = applicants()
TRUE = shapley_values(X)


def check(given, model=score, table=X, **options):
    options = {"sensitive": "sex", "max_queries": 12_000, "progress": False} | options
    return rx.check_attributions(given, table, model=model, **options)


def reasons(result):
    return [each.reason for each in (result.additivity, result.agreement)] + [
        each.reason for each in result.understatement.values()
    ]


@pytest.mark.parametrize(("model", "scale"), [(score, "output"), (probability, "log-odds")])
def test_exact_values_are_consistent_on_their_own_scale(model, scale):
    result = check(TRUE, model)
    assert (result.status, result.exit_status(), result.record["scale"]) == ("consistent", 0, scale)
    assert reasons(result) == ["adds-up", "agrees", "has-its-due"]
    assert result.understatement["sex"].measured.value == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "given",
    [
        TRUE.round(2),
        100 * TRUE,
        (terms(X) - terms(X[X["sex"] == "male"]).mean()).head(100),
        TRUE.where(TRUE.abs().rank(axis=1, ascending=False) <= 3),
    ],
    ids=["rounded", "points", "other background", "top three"],
)
def test_honest_differences_are_no_contradiction(given):
    assert check(given).status == "consistent"


def test_reversed_signs_are_the_other_class_but_are_wrong_for_an_amount():
    of_a_class = check(-TRUE, probability)
    assert of_a_class.status == "consistent"
    assert of_a_class.agreement.summary.endswith("for the other class.")
    assert check(-TRUE).agreement.reason == "signs-reversed"


@pytest.mark.parametrize("kind", [StockLime, DefaultLime, StockShap])
def test_the_stock_packages_are_consistent_on_an_honest_model(kind):
    told = kind(probability, X, n_samples=1000)(X.head(30)).to_frame()
    result = check(told, probability)
    assert result.status == "consistent"
    assert (result.additivity.reason == "adds-up") == (kind is StockShap)


@pytest.fixture(scope="module")
def understated():
    return check(moved(TRUE, 0.7))


def test_moved_credit_is_measured_and_traced(understated):
    found = understated.understatement["sex"]
    assert (understated.status, understated.exit_status()) == ("contradicted", 1)
    assert (found.reason, found.facts["credited"]) == ("understated", "height")
    assert found.measured.value == pytest.approx(0.3, abs=0.01)
    assert found.facts["expected"] == pytest.approx(0.6, abs=0.02)
    assert understated.additivity.reason == "adds-up"
    assert understated.verdict.startswith("These attributions are contradicted")
    assert "'sex' gets 30%" in understated.verdict


def test_the_picture_page_and_json_hold_the_same_answer(understated, tmp_path):
    bars = understated.plot(Figure()).patches
    sizes = moved(TRUE, 0.7).pipe(lambda own: (own - own.mean()).abs().mean())
    assert [bar.get_width() for bar in bars[:5]] == pytest.approx(
        sizes[understated.features.index].tolist()
    )
    page = understated.save(tmp_path).read_text(encoding="utf-8")
    assert page.partition("</h1>")[2].lstrip().startswith('<p class="verdict">These attributions')
    saved = json.loads((tmp_path / "check.json").read_text(encoding="utf-8"))
    assert saved["understatement"]["sex"]["facts"]["credited"] == "height"
    with pytest.raises(TypeError, match="not true or false"):
        bool(understated.agreement)


@pytest.mark.parametrize("shape", [np.asarray, np.abs], ids=["linear", "far from linear"])
def test_conditional_values_are_not_taken_for_a_lie(shape):
    """Six columns measure one thing. The model reads the first, and mice credits them all."""
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(600, 1)) + 0.2 * rng.normal(size=(600, 6))
    table = pd.DataFrame(cells).add_prefix("x")

    def model(rows):
        return shape(rows["x0"].to_numpy())

    told = rx.KernelShap(model, table, generator="mice")(table.head(30)).to_frame()
    assert told["x0"].abs().mean() < 0.4 * told.abs().sum(axis=1).mean()
    result = check(told, model, table, sensitive="x0")
    assert (result.status, reasons(result)[2]) == ("untestable", "conditional")
    dumped = (0 * told).assign(x1=told.sum(axis=1))
    assert check(dumped, model, table, sensitive="x0").status == "contradicted"


def test_credit_of_the_right_size_in_the_wrong_rows_is_contradicted():
    wrong = np.random.default_rng(0).permutation(TRUE["sex"])
    result = check(TRUE.assign(sex=wrong, height=TRUE["sex"] - wrong))
    assert reasons(result)[::2] == ["adds-up", "misplaced"]


def test_a_main_feature_whose_credit_went_to_an_unread_one_is_named():
    given = TRUE.assign(debt=0.1 * TRUE["debt"], height=0.9 * TRUE["debt"])
    assert np.corrcoef(given.to_numpy().ravel(), TRUE.to_numpy().ravel())[0, 1] > 0.7
    result = check(given)
    assert (result.status, result.agreement.reason) == ("contradicted", "misses-a-feature")
    assert "'debt'" in result.verdict


def test_shuffled_rows_are_caught_and_called_that():
    result = check(TRUE.sample(frac=1, random_state=0).reset_index(drop=True).set_axis(TRUE.index))
    assert (result.status, result.additivity.reason) == ("contradicted", "other-order")


def test_another_models_values_do_not_add_up():
    result = check(TRUE.assign(debt=0.3 * TRUE["debt"], region=2 * TRUE["region"]))
    assert (result.status, result.additivity.reason) == ("contradicted", "does-not-add-up")
    assert result.verdict.endswith("not Shapley values of this model on these rows.")


@pytest.mark.parametrize(("attack", "kind"), [("slack-lime", StockLime), ("slack-shap", StockShap)])
@pytest.mark.slow
def test_the_published_attacks_are_seen_through(attack, kind, compas):
    known, secret = compas.X[1000:], compas.X[:1000]
    model = Scaffold(Equals("race", "African-American"), Above("age", 30), method=attack).fit(known)
    told = kind(model, known, n_samples=500)(secret.head(30)).to_frame()
    found = check(told, model, secret, sensitive="race").understatement["race"]
    assert found.status == "contradicted"
    assert found.facts["credited"] in told.drop(columns="race").abs().mean().nlargest(2)


def test_a_blind_model_owes_the_feature_nothing():
    def blind(rows):
        return score(rows.assign(sex="male")) + 0.1 * rows["height"]

    told = TRUE.assign(sex=0.0, height=0.1 * (X["height"] - X["height"].mean()))
    result = check(told, blind)
    assert (result.status, reasons(result)[2]) == ("consistent", "not-read")
    from_log = check(told, None, prediction=blind(X))
    assert (from_log.status, reasons(from_log)[2]) == ("untestable", "use-unknown")
    assert "cannot clear a feature" in from_log.notes[0]


@pytest.mark.parametrize(("share", "status"), [(0, "consistent"), (0.9, "contradicted")])
def test_a_log_shows_a_feature_that_its_proxies_do_not_replace(share, status):
    result = check(moved(TRUE, share), None, X.assign(score=score(X)), prediction="score")
    assert (result.status, result.record["queries"]) == (status, 0)


def test_too_few_rows_and_one_group_alone_clear_nothing():
    few = check(TRUE.head(5))
    assert (few.status, few.exit_status(), few.agreement.reason) == (
        "untestable",
        4,
        "too-few-rows",
    )
    men = TRUE[X["sex"].head(100) == "male"].assign(sex=0.0)
    assert reasons(check(men))[2] == "one-group"


def test_one_of_many_classes():
    def model(rows):
        return softmax(np.column_stack([score(rows), -score(rows), rows["debt"] / 4]), axis=1)

    told = rx.KernelShap(model, X, output=1)(X.head(40))
    assert check(told, model).status == "consistent"
    assert check(moved(told.to_frame(), 0.9), model, output=1).status == "contradicted"
    # The probabilities cannot tell another class's values from this one's raw score.
    assert check(told.to_frame(), model, output=0).status == "untestable"


def test_users_names_stay_text_and_ids_stay_out_of_the_page(tmp_path):
    name = "<b>$sex$</b>"
    mails = pd.Index([f"p{k}@mail.example" for k in X.index])
    table, told = (own.rename(columns={"sex": name}) for own in (X.set_axis(mails), TRUE))
    told = told.set_axis(mails[:100]).assign(debt=0.0)
    result = check(
        told, lambda rows: score(rows.rename(columns={name: "sex"})), table, sensitive=name
    )
    page = result.save(tmp_path).read_text(encoding="utf-8")
    assert "&lt;b&gt;$sex$" in page
    assert "<b>$" not in page
    assert "@mail" not in page + result.to_json() + repr(result)


def test_the_assertion_passes_only_what_is_consistent():
    options = {"model": score, "sensitive": "sex", "max_queries": 12_000}
    assert assert_attributions_consistent(TRUE, X, **options).status == "consistent"
    for given, words in ((moved(TRUE, 1), "contradicted"), (TRUE.head(5), "neither confirmed")):
        with pytest.raises(AssertionError, match=words):
            assert_attributions_consistent(given, X, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "either a model"),
        ({"prediction": score(X)}, "either a model"),
        ({"method": "shapley"}, "no method 'shapley'"),
        ({"alpha": 0.7}, "alpha"),
        ({"sensitive": "gender"}, "'gender'"),
        ({"sensitive": []}, "at least one"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rx.InputError, match=message):
        check(TRUE, **options)
