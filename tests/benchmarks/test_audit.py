"""The audit command, from files to report: `make bench ONLY=audit`."""

import json

import lightgbm
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.stopwatch import alone

COMMAND = """
import contextlib, sys
from robustxai.cli import app

with contextlib.redirect_stdout(sys.stderr):
    app("audit table.csv --model model.txt --sensitive group".split(), standalone_mode=False)
"""


def test_a_table_of_ten_thousand_rows(tmp_path, monkeypatch, record):
    X, y = make_classification(10_000, 30, n_informative=10, shuffle=False, random_state=0)
    table = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(group=1 * (X[:, 0] > 0))
    model = lightgbm.LGBMClassifier(n_estimators=200, verbose=-1).fit(table, y)
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    model.booster_.save_model("model.txt")

    figures = alone("", COMMAND)
    findings = json.loads((tmp_path / "results" / "audit.json").read_bytes())
    record("speed-audit", **figures, queries=findings["record"]["queries"])
    assert findings["direct_use"]["status"] == "found"
