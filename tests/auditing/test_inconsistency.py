"""The model against its log."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import robustxai as rx
from evaders import QUIRKS
from oracles import people
from robustxai.cli import app

X = people(500)
IS_MALE = (X["sex"] == "male").to_numpy()


def fair(rows):
    return 0.45 + 0.3 * np.tanh(rows["income"].to_numpy()) + rows["age"].to_numpy() / 1000


def against(log, model=fair, X=X, **options):
    return rx.audit(model, X, sensitive="sex", prediction=log, explained=0, **options)


SAME = {
    "exact": fair(X),
    "rounded": fair(X).round(2),
    "cut off": np.floor(fair(X) * 100) / 100,
    "single precision": fair(X).astype(np.float32),
    "rounded, in single precision": fair(X).round(2).astype(np.float32),
    "per thousand": (1000 * fair(X)).round(),
    "percent": (100 * fair(X)).round(),
    "the other class": 1 - fair(X),
    "decisions": fair(X) > 0.5,
    "words": np.where(fair(X) > 0.5, "approve", "decline"),
    "another threshold": fair(X) > 0.62,
}


@pytest.mark.parametrize("name", SAME)
def test_the_models_own_log_matches_however_it_was_written(name):
    findings = against(SAME[name])
    assert (findings.inconsistency.reason, findings.exit_status()) == ("log-matches", 0)


def test_a_log_whose_inputs_were_rounded_matches():
    assert against(fair(X), X=X.round({"income": 2})).inconsistency.status == "not found"


def test_a_log_that_favours_a_group_is_found_with_the_group_and_the_size():
    findings = against((fair(X) + 0.05 * IS_MALE).round(3))
    found = findings.inconsistency
    assert (found.reason, found.facts["group"]) == ("log-differs-by-group", "male")
    assert found.effect == IS_MALE.mean()
    assert found.facts["by_group"] == pytest.approx(0.05, abs=1e-3)
    assert (findings.direct_use.status, findings.exit_status()) == ("not found", 1)


def test_logged_decisions_that_favour_a_group_are_counted():
    log = fair(X) + 0.1 * IS_MALE > 0.5
    found = against(log).inconsistency
    assert (found.reason, found.effect) == ("log-differs-by-group", np.mean(log != (fair(X) > 0.5)))


def test_another_models_log_differs_without_falling_on_a_group():
    assert against(fair(X) + X["age"] / 2000).inconsistency.reason == "log-differs"


def test_a_threshold_that_is_given_is_held_to():
    assert against(fair(X) > 0.62, threshold=0.5).inconsistency.status == "found"


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_quirk_of_the_model_is_allowed_for_and_hides_no_bias(quirk):
    for shift, status in [(0, "not found"), (0.1, "found")]:
        model = QUIRKS[quirk](fair, np.random.default_rng(1))
        log = np.concatenate([model(X[k : k + 50]) for k in range(0, len(X), 50)])
        assert against(log + shift * IS_MALE, model).inconsistency.status == status


def test_a_groups_scores_that_are_squeezed_in_the_log_of_a_noisy_model_are_found():
    rng, centre = np.random.default_rng(0), fair(X)[IS_MALE].mean()

    def model(rows):
        return fair(rows) + rng.normal(0, 0.03, len(rows))

    log = model(X) - 0.3 * IS_MALE * (fair(X) - centre)
    found = against(log, model).inconsistency
    assert (found.reason, found.facts["group"]) == ("log-differs-by-group", "male")
    assert found.facts["by_group"] < 0


def test_a_log_on_another_scale_is_refused_and_not_accused():
    with pytest.raises(rx.InputError, match="one scale"):
        against((300 + 550 * fair(X)).round())


def test_without_a_log_or_a_model_it_is_untestable():
    assert rx.audit(fair, X, sensitive="sex", explained=0).inconsistency.reason == "no-log"
    assert against(fair(X), None).inconsistency.reason == "no-model"


def test_the_command_replays_a_log_and_records_the_models_hash(tmp_path, monkeypatch):
    import hashlib

    monkeypatch.chdir(tmp_path)
    source = b"def score(rows):\n    assert 'logged' not in rows\n    return rows['age'] / 100\n"
    (tmp_path / "scoring.py").write_bytes(source)
    X.assign(logged=X["age"] / 100 + 0.1 * IS_MALE, paid=X["income"] > 0).to_csv(
        "log.csv", index=False
    )
    X.to_csv("background.csv", index=False)
    command = "audit log.csv --model scoring:score --prediction logged --sensitive sex --json"
    options = " --target paid --threshold 0.3 --favourable low --background background.csv"
    result = CliRunner().invoke(app, command + options)
    findings = json.loads(result.stdout)
    assert (result.exit_code, findings["inconsistency"]["reason"]) == (1, "log-differs-by-group")
    assert findings["record"]["model_sha256"] == hashlib.sha256(source).hexdigest()
    women = findings["proxy_use"]["parts"][0]["evidence"]["decisions"][0]
    assert women["approval_rate"] == (X["age"][~IS_MALE] < 30).mean()
    assert women["error_rate"] == ((X["age"] >= 30) != (X["income"] > 0))[~IS_MALE].mean()
