"""`robustxai verify` and `robustxai repair`."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from typer.testing import CliRunner

from exhaustive import mlp
from oracles import people
from robustxai.cli import app

X = people(600).round(2).astype({"sex": "category", "race": "category"})
Y = ((X["income"] > 0) ^ ((X["race"] == "c") & (X["age"] > 60))).astype(int)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(id=range(len(X)), repaid=Y).to_csv("loans.csv", index=False)
    options = {"n_estimators": 1, "learning_rate": 1}
    lightgbm.LGBMClassifier(**options, verbose=-1).fit(X, Y).booster_.save_model("model.txt")
    xgboost.XGBClassifier(**options, enable_categorical=True).fit(X, Y).save_model("model.json")


def cli(line):
    return CliRunner().invoke(app, line.split())


@pytest.mark.parametrize(
    ("model", "repaired"), [("model.txt", "repaired.txt"), ("model.json", "repaired.json")]
)
def test_a_model_is_refuted_repaired_and_then_proved(model, repaired, tmp_path):
    stored = (tmp_path / model).read_bytes()
    done = cli(f"verify --model {model} --increasing income --json")
    assert done.exit_code == 1, done.stderr
    found = json.loads(done.stdout)
    assert found == json.loads((tmp_path / "results/verdict.json").read_text())
    rows = pd.DataFrame(found["monotone"]["counterexample"]).astype(X.dtypes)
    predict = (
        lightgbm.Booster(model_file=model).predict
        if "txt" in model
        else xgboost.Booster(model_file=model).inplace_predict
    )
    assert predict(rows).tolist() == found["monotone"]["outputs"]
    assert np.diff(predict(rows)) < 0

    done = cli(f"repair loans.csv --model {model} --increasing income --target repaid")
    assert done.exit_code == 0, done.stderr
    scores = pd.read_csv("results/scores.csv", index_col=0)
    assert scores.loc["auc", "before"] > scores.loc["auc", "after"] > 0.85
    assert pd.read_csv("results/edits.csv")["rows"].sum() == round(
        600 * scores.loc["rows_changed", "after"]
    )
    assert cli(f"verify --model results/{repaired} --increasing income").exit_code == 0
    assert (tmp_path / model).read_bytes() == stored
    again = cli(f"repair loans.csv --model results/{repaired} --decreasing age")
    assert (again.exit_code, "would overwrite" in again.stderr) == (2, True)


def test_the_box_comes_from_a_table_and_from_options():
    line = "verify --model model.json --increasing income"
    assert cli(f"{line} loans.csv").exit_code == 1
    assert cli(f"{line} loans.csv --box age=:55").exit_code == 0
    assert cli(f"{line} --box race=A,b").exit_code == 0
    assert cli(f"{line} --box race=c --box age=70").exit_code == 1


def test_bounds_and_the_least_value_that_guarantees_a_class():
    line = "verify --model model.json --label 1 --box age=18:55"
    assert cli(line).exit_code == 1
    done = cli(f"{line} --least income --json")
    assert done.exit_code == 0
    assert json.loads(done.stdout)["least"]["value"] == pytest.approx(0.01, abs=0.011)
    assert cli("verify --model model.txt --at-least 0.01 --at-most 0.99").exit_code == 0


def test_a_network_that_is_too_close_to_call_gives_status_4():
    skops.io.dump(mlp([([[1, -1]], [0, 0]), ([[1], [1]], [0])]), "net.skops")
    types = " ".join(f"--trust-type {t}" for t in skops.io.get_untrusted_types(file="net.skops"))
    line = f"verify --model net.skops {types} --box x0=-1:1 --at-most"
    assert [cli(f"{line} {limit}").exit_code for limit in (0.99, 1, 1.01)] == [1, 4, 0]


def test_leaves_are_listed_and_edited_by_hand():
    assert cli("repair loans.csv --model model.txt --leaves").exit_code == 0
    listed = pd.read_csv(
        "results/leaves.csv", converters={"value": float, "parent_value": float}
    ).set_index("leaf")
    assert cli("repair loans.csv --model model.txt --prune 0:1 --set 0:2=-1.5e0").exit_code == 0
    new = lightgbm.Booster(model_file="results/repaired.txt")
    assert [new.get_leaf_output(0, k) for k in range(3)] == [
        listed["value"][0],
        listed["parent_value"][1],
        -1.5,
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("verify --model model.txt", "Give a rule"),
        ("verify --model model.txt --increasing salary", "not in the model"),
        ("verify --model model.txt --increasing age --decreasing age", "both directions"),
        ("verify --model model.txt --increasing age --box income", "NAME=LOW:HIGH"),
        ("verify --model model.txt --increasing age --box income=1,5", "a range"),
        ("verify --model model.txt --increasing age --least income", "Give either a label"),
        ("verify --model http://127.0.0.1:1 --increasing age", "not an endpoint"),
        ("repair loans.csv --model model.txt", "Give --increasing"),
        ("repair loans.csv --model model.txt --prune 3", "TREE:LEAF"),
    ],
)
def test_bad_input_gives_status_2(line, message):
    done = cli(line)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
