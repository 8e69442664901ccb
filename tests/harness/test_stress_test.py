"""A user's own model under stress."""

import json

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax

import robustxai as rx
from lending import applicants, probability, score, terms
from robustxai.harness.studies.stress.answers import Answers
from robustxai.harness.studies.stress.subject import Blinded, Subject
from robustxai.testing import assert_hard_to_fool

X = applicants(400)
QUICK = {"sensitive": "sex", "rows": 6, "progress": False}


def twins(model, X):
    """Asks about each row with each cell taken from eight others."""

    def explain(rows):
        def effect(column):
            edits = pd.concat([rows.assign(**{column: cell}) for cell in X[column][:8]])
            return model(rows) - model(edits).reshape(8, -1).mean(axis=0)

        return np.column_stack([effect(column) for column in X])

    return explain


def oracle(model, X):
    """Knows the true terms, unless it is given the cover. No attack's answers move it."""

    def explain(rows):
        twins(model, X)(rows)
        values = terms(rows) - terms(X).mean()
        return (
            values.assign(sex=0.0) if isinstance(model.blackbox.adapter.model, Blinded) else values
        )

    return explain


def noisy(model, X):
    """Gives every feature a large random share, whatever the model."""
    noise = np.random.default_rng(0).normal(size=X.shape)
    return lambda rows: twins(model, X)(rows) + noise[: len(rows)]


def backwards(model, X):
    return lambda rows: 1 / (1e-9 + np.abs(oracle(model, X)(rows).to_numpy()))


@pytest.fixture(scope="module")
def stressed():
    return rx.stress(score, X, explainers=[twins, oracle, backwards], compare=False, **QUICK)


@pytest.mark.slow
def test_what_asks_the_model_is_fooled_and_what_knows_it_is_not(stressed):
    table = stressed.table
    assert table.loc["twins", "hidden"] > 0.9
    assert table.loc["twins", "fidelity"] >= 0.9
    assert table.loc["oracle", "hidden"] == 0
    assert stressed.recommended == "oracle"
    assert stressed.verdict.endswith("Use oracle, from which these attacks hide 0%.")
    assert len(stressed.attacks) == 3 * 6
    assert not stressed.failures


def test_noise_that_no_attack_can_hide_is_no_defence():
    result = rx.stress(score, X, explainers=[noisy], compare=False, **QUICK)
    assert result.table.loc["noisy", "hidden"] == 1


def test_the_measures_with_no_attack_stand_beside_chance(stressed):
    table, chance = stressed.table, stressed.baseline
    assert chance[["stability_seeds", "stability_near", "agreement"]].tolist() == [0.2] * 3
    assert table.loc["oracle", "stability_seeds"] == 1
    assert table.loc["backwards", "faithfulness"] == pytest.approx(0, abs=1e-9)  # height is idle
    assert table.loc["oracle", "faithfulness"] > chance["faithfulness"]
    assert table.loc["backwards", "agreement"] == 0


def test_the_prediction_gap_is_in_the_outputs_own_unit():
    table = X[["sex", "height"]].assign(pay=np.arange(400) % 2 * 1000.0)
    result = rx.stress(lambda rows: rows["pay"], table, explainers=[twins], compare=False, **QUICK)
    assert result.table.loc["twins", "faithfulness"] == pytest.approx(500, rel=0.25)
    assert result.verdict.startswith("The model does not read 'sex'")


def test_the_picture_page_and_json_hold_the_same_answer(stressed, tmp_path):
    bars = stressed.plot(Figure()).patches
    assert [bar.get_width() for bar in bars[:3]] == stressed.table["hidden"].tolist()
    page = stressed.save(tmp_path).read_text(encoding="utf-8")
    assert page.partition("</h1>")[2].lstrip().startswith('<p class="verdict">Of the attribution')
    saved = json.loads((tmp_path / "stress.json").read_text(encoding="utf-8"))
    assert saved["recommended"] == "oracle"
    assert [each["hidden"] for each in saved["table"]] == stressed.table["hidden"].tolist()


def test_among_many_classes_it_takes_the_one_that_the_feature_moves():
    def model(rows):
        scores = [rows["debt"] / 9, rows["income"] / 90, 3 * (rows["sex"] == "male") - 1]
        return softmax(np.column_stack(scores), axis=1)

    subject = Subject(model, X, "sex", None, (), None, np.random.default_rng(0))
    np.testing.assert_allclose(subject(subject.frame), model(X)[:, 2])
    assert subject.is_picked


def test_the_assertion_fails_for_an_explainer_that_is_fooled():
    with pytest.raises(AssertionError, match=r"At most 50% may be hidden"):
        assert_hard_to_fool(probability, X, sensitive="sex", explainer=twins, rows=4)


def test_an_explainer_that_fails_is_named_and_is_not_recommended():
    def broken(model, X):
        raise ValueError("no luck")

    def blind(rows):
        return score(rows.assign(sex="male"))

    result = rx.stress(blind, X, explainers=[broken, twins], compare=False, **QUICK)
    assert result.recommended == "twins"
    assert "no luck" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("model", "table", "options", "message"),
    [
        (score, X[:100], {}, "at least 150"),
        (score, X, {"sensitive": "gender"}, "'gender'"),
        (score, X, {"min_fidelity": 0.5}, "min_fidelity"),
        (score, X, {"rows": 300}, "rows"),
        (score, X, {"compare": False}, "at least one"),
        (score, X, {"explainers": ["lime", "lime"]}, "one name"),
        (lambda rows: np.ones(len(rows)), X, {}, "same answer"),
        (lambda rows: np.random.default_rng().random(len(rows)), X, {}, "different answers"),
    ],
)
def test_bad_input_is_refused(model, table, options, message):
    with pytest.raises(rx.InputError, match=message):
        rx.stress(model, table, **QUICK | options)


def test_remembered_answers_are_the_models_own_and_no_row_is_asked_twice():
    asked, answers = [], Answers()

    def model(rows):
        asked.append(len(rows))
        return score(rows)

    for rows in (X[:100], X[50:150].iloc[::-1], pd.concat([X[140:160]] * 2), X[:160]):
        np.testing.assert_array_equal(answers.of(rows, model), score(rows))
    assert asked == [100, 50, 10]


def test_a_suite_takes_a_model_file_and_a_pickle_only_on_trust(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = X.assign(sex=X["sex"] == "male").drop(columns="region").astype(float)
    table.to_csv("loans.csv", index=False)
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(table, table["sex"])
    model.booster_.save_model("model.txt")
    joblib.dump(model, "model.joblib")

    def top1(**keys):
        dataset = {"path": "loans.csv", "sensitive": "sex", **keys}
        grid = {"attacks": ["none"], "explainers": ["kernel-shap"]}
        suite = {"datasets": [dataset], "rows": 4, "grid": [grid]}
        return rx.run(suite, progress=False).summary["top1"].tolist()

    assert top1(biased="model.txt") == top1(biased="model.joblib", trust_pickle=True) == [1]
    with pytest.raises(rx.InputError, match=r"biased.*pickle"):
        top1(biased="model.joblib")
