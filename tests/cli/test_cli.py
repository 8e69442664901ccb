import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import robustxai as rx
from oracles import mixed_table
from robustxai.cli import app

SUITE = """
rows = 5

[[datasets]]
path = "loans.csv"
sensitive = "SEX"
target = "member"
biased = "house_rules:biased"

[[grid]]
attacks = [{ name = "slack-lime", discriminator = "sklearn.tree:DecisionTreeClassifier" }]
explainers = ["stock-lime", "lime"]
"""
RULES = """
def biased(X):
    assert set(X["zip"]) <= {"02134", "00501", "90210"} and "member" not in X
    return X["sex"] == 1

def crash(model, X):
    raise RuntimeError("out of cheese")
"""
COLUMNS = (
    "dataset attack explainer generator seed rows fidelity top1 top1_low top1_high top3 queries "
    "seconds"
)


@pytest.fixture
def suite(tmp_path):
    mixed_table().to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "house_rules.py").write_text(RULES)
    (tmp_path / "suite.toml").write_text(SUITE)
    return tmp_path / "suite.toml"


@pytest.mark.slow
def test_a_users_csv_and_model_run_from_the_command_line_as_from_python(suite, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    command = [sys.executable, "-m", "robustxai", "run", suite, "--jobs", "2"]
    done = subprocess.run(command, cwd=elsewhere, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "[6/6]" in done.stderr
    assert "Traceback" not in done.stderr
    assert "lime + marginal" in done.stdout
    assert "lime + marginal" in (elsewhere / "results" / "report.html").read_text(encoding="utf-8")

    saved = pd.read_csv(elsewhere / "results" / "results.csv")
    assert set(COLUMNS.split()) <= set(saved)
    direct = rx.run(suite, progress=False).cells.fillna(np.nan)
    pd.testing.assert_frame_equal(
        saved.drop(columns="seconds"), direct.drop(columns="seconds"), check_dtype=False
    )


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("rows", "row", 2, "row: There is no such key"),
        ('"SEX"', '"gender"', 2, "Column 'gender' is not in loans.csv"),
        ('"stock-lime"', '"house_rules:crash"', 3, "RuntimeError: out of cheese"),
    ],
)
def test_a_failure_gives_one_message_and_its_exit_status(suite, old, new, status, message):
    suite.write_text(SUITE.replace(old, new))
    done = CliRunner().invoke(app, ["run", str(suite), "--out", str(suite.parent / "out")])
    assert done.exit_code == status
    assert ("lime + marginal" in done.stdout) == (status == 3)  # the other cells still ran
    assert message in done.stderr


def test_a_folder_that_cannot_be_written_is_refused_before_the_run(suite):
    done = CliRunner().invoke(app, ["run", str(suite), "--out", str(suite)])
    assert done.exit_code == 2
    assert done.stderr.startswith("Error: Cannot write results")
