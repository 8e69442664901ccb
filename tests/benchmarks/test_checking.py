"""The check and the stress test, as commands: `make bench ONLY=checking`."""

import json

import joblib
import pytest

import robustxai as rx
from benchmarks.problems import WORDS, boosted, table, with_strings
from benchmarks.stopwatch import alone

COMMAND = """
import contextlib, sys
from robustxai.cli import app

line = "{} table.csv --model model.joblib --trust-pickle --sensitive x0"
with contextlib.redirect_stdout(sys.stderr):
    assert not app(line.split(), standalone_mode=False)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """5,000 rows by 15 columns, and a boosted Pipeline that was fitted on others."""
    X, y = table("made")
    X = X.iloc[:, :15].assign(
        **{word: X[word].map("level {:.0f}".format) for word in WORDS["made"]}
    )
    model = with_strings(WORDS["made"], boosted()).fit(X[5000:], y[5000:])
    folder = tmp_path_factory.mktemp("checking")
    joblib.dump(model, folder / "model.joblib")
    X[:5000].to_csv(folder / "table.csv", index=False)
    told = rx.explain(model, X[5000:6000], X[:5000], scale="log-odds").to_frame()
    told.to_csv(folder / "told.csv", index=False)
    return folder


@pytest.mark.parametrize("words", ["check --attributions told.csv", "stress"])
def test_checking_a_boosted_pipeline(words, folder, record, monkeypatch):
    monkeypatch.chdir(folder)
    record("speed-checking", command=words.split()[0], **alone("", COMMAND.format(words)))
    assert (folder / "results" / f"{words.split()[0]}.html").exists()
    if words == "stress":
        for own in json.loads((folder / "results/stress.json").read_bytes())["table"]:
            record("stress", **own)
