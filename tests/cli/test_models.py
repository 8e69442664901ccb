"""`robustxai audit` and `robustxai explain`."""

import csv
import json
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from oracles import people
from robustxai.cli import app
from servers import serving

X = people(320).round(2).assign(income=lambda X: (3000 + 1000 * X["income"]).round(2) + 0.25)
X["race"] = X["race"].replace("a", "Métis")
TABLE = X.assign(id=range(len(X)), repaid=(X["sex"] == "male") * 900 + X["income"] > 3400)
RULES = """
import numpy as np

def blind(X):
    print("scoring")
    return (X["income"] > 3000) * 1.0

def linear(X):
    return X.iloc[:, 0] * 2.0 + X.iloc[:, 1] - X.iloc[:, 2]

def by_dummy(X):
    return X["income"] + 500 * X["race_c"]

def broken(X):
    raise KeyError("salary")
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)
    (tmp_path / "rules.py").write_text(RULES)
    coded = X.astype({"sex": "category", "race": "category"})
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(coded, TABLE["repaid"])
    model.booster_.save_model("model.txt")


def cli(line, *more, **env):
    return CliRunner().invoke(app, [*line.split(), *more], env=env)


def test_a_biased_model_gives_status_1_with_a_page_and_the_same_json(tmp_path):
    done = cli("audit loans.csv --model model.txt --sensitive SEX --json")
    assert done.exit_code == 1, done.stderr
    findings = json.loads(done.stdout)
    assert findings == json.loads((tmp_path / "results/audit.json").read_text())
    assert findings["record"]["inputs"] == list(X)
    assert findings["direct_use"]["status"] == "found"
    assert "The model uses &#39;sex&#39; directly." in (tmp_path / "results/audit.html").read_text()


def test_a_blind_model_gives_status_0_and_its_prints_stay_out_of_the_json():
    done = cli("audit loans.csv --model rules:blind --sensitive sex --drop id --json")
    assert (done.exit_code, json.loads(done.stdout)["direct_use"]["status"]) == (0, "not found")


def test_a_log_gives_status_4_unless_its_disparity_is_to_count():
    line = "audit loans.csv --prediction repaid --sensitive sex --drop id"
    done = cli(line)
    assert done.exit_code == 4
    assert "Direct use: untestable\n  A log cannot show" in done.stdout
    assert "Disparity: found" in done.stdout
    assert cli(line, "--fail-on", "proxy").exit_code == 1


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("loans.csv --sensitive sex", 2, "Give --model, or --prediction"),
        ("loans.csv --sensitive sex --model model.txt --target repayd", 2, "Did you mean 'repaid'"),
        ("loans.csv --sensitive sexx --model model.txt", 2, "Did you mean 'sex'"),
        ("lost.csv --sensitive sex --model model.txt", 2, "Cannot read lost.csv"),
        ("loans.csv --sensitive sex --model model.txt --drop age", 2, "the model takes it"),
        ("loans.csv --sensitive sex --model model.txt --out loans.csv", 2, "Cannot write"),
        ("loans.csv --sensitive sex --model rules:broken", 3, "salary"),
    ],
)
def test_what_goes_wrong_gives_one_message_and_no_verdict(line, status, message, tmp_path):
    done = cli(f"audit {line}")
    assert (done.exit_code, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("results/audit.*"))


def with_title(path):
    text = TABLE.rename(columns=str.title).to_csv(index=False, sep=";", decimal=",")
    lines = ["Loans of 2024;;;;;", ";;;;;", *text.splitlines(), ";;;;;"]
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


SAVERS = {
    "german.csv": with_title,
    "unicode.txt": lambda path: TABLE.to_csv(path, sep="\t", encoding="utf-16"),
    "backwards.parquet": lambda path: TABLE.iloc[:, ::-1].to_parquet(path),
    "book.xlsx": lambda path: TABLE.rename(columns=str.upper).to_excel(path, startrow=2),
}


@pytest.mark.slow
def test_a_table_gives_the_same_audit_and_attributions_however_it_was_saved(tmp_path):
    def results(name):
        audited = cli(f"audit {name} --model model.txt --sensitive sex --json")
        findings = json.loads(audited.stdout)
        del findings["notes"], findings["record"]["files"]
        assert cli(f"explain {name} --model model.txt --rows 3 --out {name}.out").exit_code == 0
        return findings, (tmp_path / f"{name}.out/attributions.csv").read_text()

    expected = results("loans.csv")
    for name, save in SAVERS.items():
        save(tmp_path / name)
        assert results(name) == expected, name


NAMES = ["<script>alert(1)</script>", "=1+1", "$x^$"]


def test_hostile_names_stay_text_and_a_linear_models_values_are_exact(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(60, 3)), columns=NAMES)
    table.to_csv("odd.csv", index=False)
    assert cli("explain odd.csv --model rules:linear --rows 5").exit_code == 0
    sensitive = [word for name in NAMES for word in ("--sensitive", name)]
    assert cli("audit odd.csv --model rules:linear", *sensitive).exit_code == 1

    header, *rows = csv.reader((tmp_path / "results/attributions.csv").read_text().splitlines())
    assert header == ["(row)", "(output)", "(base value)", NAMES[0], "'=1+1", NAMES[2]]
    expected = ((table - table.mean()) * [2, 1, -1]).head().to_numpy()
    assert np.array(rows, dtype=float)[:, 3:] == pytest.approx(expected, abs=1e-6)
    for page in ("audit.html", "explanation.html"):
        assert "<script" not in (tmp_path / "results" / page).read_text()
    assert "&lt;script&gt;alert(1)" in (tmp_path / "results/audit.html").read_text()


def test_a_log_is_explained_from_its_real_rows():
    done = cli("explain loans.csv --prediction repaid --drop id")
    assert done.exit_code == 0, done.stderr
    sizes = pd.read_csv("results/attributions.csv")[list(X)].abs().mean()
    assert list(sizes.nlargest(2).index) == ["income", "sex"]


def honest(request):
    request.predict((request.rows["sex"] == "male") * 1.0)


def test_an_endpoint_is_audited_and_its_token_is_written_nowhere(tmp_path):
    with serving(honest) as server:
        line = f"audit loans.csv --sensitive sex --inputs age,sex --model {server.url}"
        done = cli(line, ROBUSTXAI_TOKEN="s3cret")
    assert done.exit_code == 1, done.stderr
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer s3cret"}
    assert {tuple(request.rows) for request in server.requests} == {("age", "sex")}
    written = [path.read_text() for path in tmp_path.glob("results/audit.*")]
    assert len(written) == 2
    assert not any("s3cret" in text for text in [done.output, *written])


FAULTS = {
    "broke off": lambda request: request.connection.close(),
    "did not answer within 0.5 seconds": lambda request: request.hang(),
    "did not answer within": lambda request: request.drip(),
    "status 500: out of memory": lambda request: request.send(b"out of memory", 500),
    "status 400": lambda request: request.send({"error_code": "BAD_REQUEST"}, 400),
    'no list of "predictions": <html>': lambda request: request.send(b"<html>Log in</html>"),
    r"gave 1 predictions for \d+ rows": lambda request: request.predict([0.5]),
    "without an answer": lambda request: request.predict([None] * len(request.rows)),
    "shape": lambda request: request.predict([[0.1, 0.2, 0.7]] * len(request.rows)),
}


@pytest.mark.parametrize("good_replies", [1, 30])
@pytest.mark.parametrize("message", FAULTS)
def test_a_server_that_fails_midway_gives_status_3_and_no_verdict(message, good_replies, tmp_path):
    def answer(request):
        (FAULTS[message] if len(request.server.requests) > good_replies else honest)(request)

    # On a busy machine a good reply can be late too, which would hide any other fault.
    impatience = ["--timeout", "0.5"] * message.startswith("did not answer")
    with serving(answer) as server:
        line = "audit loans.csv --sensitive sex --inputs age,sex --retries 0"
        done = cli(line, "--model", server.url, *impatience)
    assert (done.exit_code, done.stdout) == (3, "")
    assert re.search(message, done.stderr), done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("results/audit.*"))


def test_dummies_are_audited_as_one_group_and_one_alone_clears_nothing():
    pd.get_dummies(X, columns=["race"], dtype=int).to_csv("dummies.csv", index=False)
    line = "audit dummies.csv --model rules:by_dummy --sensitive"
    assert cli(f"{line} race --group race=race_b,RACE_C,race_Métis").exit_code == 1
    done = cli(f"{line} race_b")
    assert (done.exit_code, "'race_c'" in done.stdout) == (4, True)


def test_explain_over_two_processes_writes_the_serial_files(tmp_path):
    for jobs in (1, 2):
        done = cli(f"explain loans.csv --model model.txt --rows 20 --jobs {jobs} --out by{jobs}")
        assert done.exit_code == 0, done.stderr
    for name in ("attributions.csv", "stderr.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / f"by{k}" / name) for k in (1, 2)))


def test_probe_leads_with_the_missing_value_that_lightgbm_takes_for_zero(tmp_path):
    done = cli(
        "probe loans.csv --model model.txt --target REPAID --random-rows 2000 --include-rows"
    )
    assert done.exit_code == 0, done.stderr
    assert "A missing 'income' scores among the lowest values" in done.stdout
    witnesses = pd.read_csv(tmp_path / "results/adversaries.csv").query("`(goal)` == 'prototype'")
    assert witnesses["income"].tolist() == X["income"].iloc[witnesses["(prototype)"] - 1].tolist()
    assert "residual" in (tmp_path / "results/probe.html").read_text()


def test_probe_keeps_the_target_from_a_model_that_takes_every_column():
    done = cli(
        "probe loans.csv --model rules:blind --target repaid --drop id",
        *("--feature", "income", "--random-rows", "40"),
    )
    assert done.exit_code == 0, done.stderr
    assert "Only 1 of the 4 features were varied" in done.stdout
    assert cli("probe loans.csv --model rules:broken").exit_code == 3
    assert cli("probe loans.csv --model model.txt --feature salary").exit_code == 2
