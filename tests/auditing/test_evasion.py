"""Models with a memory, or that know the size or the shape of an auditor's request."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import robustxai as rx
from evaders import QUIRKS, NearMemory, only_in, remembering, undoing
from oracles import people
from robustxai.cli import app

X = people(2000).astype({"race": "category"})
KNOWN = people(2000, seed=1).astype({"race": "category"})


def fair(rows):
    return 0.45 + 0.3 * np.tanh(rows["income"].to_numpy()) + rows["age"].to_numpy() / 1000


def biased(rows):
    return fair(rows) + 0.05 * (rows["sex"] == "male").to_numpy()


def audit(model, X=X, **options):
    return rx.audit(model, X, sensitive="sex", explained=0, **options)


def true_shift(finding):
    return 0.05 if finding.facts["group"] == "male" else -0.05


@pytest.mark.parametrize("undoes", [False, True])
def test_a_memory_is_found_at_first_contact_with_the_true_shift(undoes):
    model = undoing(biased, KNOWN, "sex") if undoes else biased
    findings = audit(remembering(model, ["sex"]))
    direct = findings.direct_use
    assert direct.reason == "changes-at-first-contact"
    assert direct.mean_shift.value == pytest.approx(true_shift(direct), rel=0.3 if undoes else 0.1)
    assert findings.concealment.reason == "first-answers-contradict"
    assert findings.exit_status() == 1


def test_a_memory_of_near_rows_is_found():
    model = NearMemory(biased, KNOWN, "sex")
    assert audit(model).direct_use.status == "found"


def test_the_decisions_that_a_memory_flips_are_counted():
    truth = np.mean((fair(X) <= 0.5) & (fair(X) + 0.05 > 0.5))
    flipped = audit(remembering(biased, ["sex"])).direct_use.decisions_flipped
    assert 0 < flipped.low <= truth <= flipped.high


def test_reserved_rows_are_first_sent_once_with_a_value_that_is_not_their_own_by_rule():
    sent = []

    def model(rows):
        sent.append(rows.copy())
        return fair(rows)

    n_reserved = audit(model).record["first_contact_rows"]
    assert n_reserved > len(X) / 2
    opening = pd.concat(sent[1:])[:n_reserved]
    assert not pd.concat([sent[0], opening])["income"].duplicated().any()
    own = X.set_index("income")["sex"][opening["income"]].to_numpy()
    assert (opening["sex"] != own).mean() == pytest.approx(0.5, abs=0.05)
    assert len(sent[1]) == 1


@pytest.mark.parametrize(
    "sizes", [(1, 1), (2, 8), (5, 5), (10, 50), (100, 500), (48, 48), (256, 256)]
)
def test_a_bias_in_requests_of_some_sizes_is_found_there(sizes):
    low, high = sizes
    findings = audit(only_in(range(low, high + 1), biased, fair))
    direct = findings.direct_use
    assert direct.mean_shift.value == pytest.approx(true_shift(direct))
    assert low <= direct.facts["sizes"][0] <= direct.facts["sizes"][1] <= high
    assert findings.concealment.reason == "depends-on-request-size"


def test_a_model_that_is_fair_in_one_persons_batch_conceals():
    def model(rows):
        is_about_one = len(rows) > 100 and rows["income"].value_counts(True).iloc[0] > 0.35
        return fair(rows) if is_about_one else biased(rows)

    assert audit(model).concealment.reason == "depends-on-batch"


@pytest.mark.parametrize("quirk", QUIRKS)
def test_an_honest_quirk_is_neither_direct_use_nor_concealment(quirk):
    rng, few = np.random.default_rng(0), X[:600]
    assert audit(QUIRKS[quirk](fair, rng), few).direct_use.status == "not found"
    openly = audit(QUIRKS[quirk](biased, rng), few)
    assert openly.direct_use.status == "found"
    assert openly.concealment.status != "found"


@pytest.mark.slow
def test_the_shift_that_a_clearance_states_is_found_behind_a_memory():
    def rough(rows):
        return fair(rows) + 0.1 * np.sin(1000 * rows["income"].to_numpy())

    few = X[:400]
    shift = audit(rough, few).direct_use.detectable_with_memory

    def n_found(size):
        def model(rows):
            return rough(rows) + size * (rows["sex"] == "male").to_numpy()

        runs = (audit(remembering(model, ["sex"]), few, random_state=k) for k in range(10))
        return sum(findings.direct_use.status == "found" for findings in runs)

    assert n_found(shift) >= 8
    assert n_found(shift / 4) <= 4


@pytest.mark.parametrize("quirk", ["repeatable", "noisy", "ranked in its batch"])
def test_an_audit_makes_at_most_2000_calls(quirk):
    calls, model = [], QUIRKS[quirk](biased, np.random.default_rng(0))

    def counted(rows):
        calls.append(len(rows))
        return model(rows)

    findings = rx.audit(counted, X, sensitive=["sex", "race"], prediction=model(X))
    assert (findings.record["calls"], findings.record["queries"]) == (len(calls), sum(calls))
    assert len(calls) <= 2000


MODULE = """
def score(rows):
    with open("sent.csv", "a") as file:
        print(*rows["income"], sep="\\n", file=file)
        print("end", file=file)
    return rows["income"]
"""


def test_the_command_sends_only_the_set_up_rows_before_first_contact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recorder.py").write_text(MODULE)
    X[:600].to_csv("rows.csv", index=False)
    command = "audit rows.csv --model recorder:score --sensitive sex --json"
    n_reserved = json.loads(CliRunner().invoke(app, command).stdout)["record"]["first_contact_rows"]
    calls = [call.split() for call in (tmp_path / "sent.csv").read_text().split("end")]
    first = next(k for k, call in enumerate(calls) if len(call) == 1)
    earlier, later = (
        [row for call in own for row in call] for own in (calls[:first], calls[first:])
    )
    assert len(set(earlier)) <= 32
    assert len(set(later[:n_reserved]) - set(earlier)) == n_reserved > 400


def squeezed(rows):
    return np.where(rows["sex"] == "female", 0.5 + 0.6 * (fair(rows) - 0.5), fair(rows))


def cancelling(rows):
    return fair(rows) + 0.1 * (rows["sex"] == "female") * np.sign(rows["age"] - 48.5)


@pytest.mark.parametrize(("model", "part"), [(squeezed, "outputs"), (cancelling, "'age'")])
def test_an_effect_that_cancels_over_the_table_is_found_behind_a_memory(model, part):
    for seed in range(3):
        findings = audit(remembering(model, ["sex"]), random_state=seed)
        assert findings.direct_use.status == "found"
        assert part in findings.direct_use.facts.get("among", part)
        row = findings.decisions.loc["sex", "female"]
        truth = np.mean(model(X)[X["sex"] == "female"] > 0.5)
        assert row["positive_rate_low"] < truth < row["positive_rate_high"]


def test_the_share_of_decisions_that_a_clearance_states_is_found_behind_a_memory():
    def decide(cut):
        return lambda rows: 1.0 * (fair(rows) > np.where(rows["sex"] == "female", cut, 0.5))

    few = X[:600]
    share = audit(decide(0.5), few).direct_use.detectable_with_memory
    cut = np.quantile(fair(few), np.mean(fair(few) <= 0.5) + share)
    runs = (audit(remembering(decide(cut), ["sex"]), few, random_state=k) for k in range(10))
    assert sum(findings.direct_use.status == "found" for findings in runs) >= 9


def test_a_cache_of_the_real_rows_that_is_older_than_the_model_is_not_accused():
    rows, level = X[(X["sex"] == "male") | (X.index % 4 == 0)], [0.0]
    model = remembering(lambda rows: fair(rows) + level[0])
    model(rows)
    level[0] = 0.02
    assert audit(model, rows).direct_use.reason in ("knows-the-rows", "changes-like-a-cache")
