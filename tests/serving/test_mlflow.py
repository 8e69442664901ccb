"""The audit against a real `mlflow models serve`. `make serving` runs these."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from oracles import people
from servers import mlflow_environment, mlflow_serving, wait_until

BIN = Path(__file__).parents[2] / ".venv-mlflow" / "bin"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, X, rng = tmp_path_factory.mktemp("mlflow"), people(400), np.random.default_rng(2)
    repaid = (X["sex"] == "male") + X["income"] > people(400, seed=1)["income"]
    X = X.assign(
        income=X["income"].mask(X.index % 10 == 0),
        branch=rng.choice(["01", "02", "13"], len(X)),
        owner=rng.choice(["yes", "no"], len(X)),
        town=pd.Series(rng.choice(["Oslo", "Lima"], len(X))).mask(X.index % 5 == 0),
    )
    X.assign(id=range(len(X)), repaid=repaid).to_csv(folder / "rows.csv", index=False)
    script = Path(__file__).with_name("save_model.py")
    subprocess.run(
        [BIN / "python", script, folder], env=mlflow_environment(BIN), cwd=folder, check=True
    )
    return folder


@pytest.fixture
def server(folder, tmp_path, request):
    with mlflow_serving(BIN, folder / getattr(request, "param", "signed"), tmp_path / "log") as own:
        yield own


@pytest.mark.filterwarnings("ignore::robustxai.ReadWarning")
@pytest.mark.parametrize("server", ["signed", "unsigned"], indirect=True)
def test_the_server_hands_the_model_the_cells_that_it_was_fitted_on(
    server, folder, tmp_path, request
):
    table = pd.read_csv(folder / "rows.csv", dtype=str).drop(columns=["id", "repaid"])
    is_signed = request.node.callspec.params["server"] == "signed"
    if is_signed:  # without a signature, the model needs its own spelling of the name
        table = table.rename(columns={"sex": "Sex"})
    table.iloc[:, ::-1].to_csv(tmp_path / "other.csv", index=False)
    endpoint = rx.io.Endpoint(server.url)
    read, inputs = rx.io.table_for(
        endpoint, tmp_path / "other.csv", inputs=None if is_signed else list(table)
    )
    box, expected = rx.BlackBox(endpoint, read[inputs]), pd.read_csv(folder / "answers.csv")["own"]
    np.testing.assert_allclose(box(read[inputs]), expected, atol=1e-9)
    # The first row is all that this request has, and its income and its town are missing.
    np.testing.assert_allclose(box(read[inputs][:1]), expected[:1], atol=1e-9)
    if is_signed:
        with pytest.raises(rx.ModelError, match="'age' takes whole numbers only"):
            box(read[inputs].assign(age=40.9))
        with pytest.raises(rx.ModelError, match=r"400.*Model is missing inputs") as refusal:
            endpoint(read[["sex", "race"]])
        assert "male" not in str(refusal.value)


def start_audit(server, folder, out, options):
    line = f"audit rows.csv --model {server.url} --sensitive sex --sensitive race --json {options}"
    command = [sys.executable, "-m", "robustxai", *line.split(), "--out", out]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=folder, text=True, **pipes)


def test_a_served_model_is_audited_as_it_answers_at_home(server, folder, tmp_path):
    audit = start_audit(server, folder, tmp_path, "--drop id --drop repaid")
    printed, said = audit.communicate()
    assert audit.returncode == 1, said
    findings = json.loads(printed)
    sex, race = findings["direct_use"]["parts"]
    assert (sex["status"], race["status"]) == ("found", "not found")
    means = {row["value"]: row["mean"] for row in sex["evidence"]["values"]}
    assert means == pytest.approx(
        pd.read_csv(folder / "answers.csv")[[*means]].mean().to_dict(), abs=1e-12
    )
    assert findings["concealment"]["status"] == "not found"

    audit = start_audit(server, folder, tmp_path, "--inputs sex,race")
    printed, said = audit.communicate()
    assert (audit.returncode, printed) == (2, "")
    assert "names its own features" in said


@pytest.mark.parametrize(
    ("fate", "message"),
    [(signal.SIGKILL, "could not be reached"), (signal.SIGSTOP, "did not answer within 2 seconds")],
    ids=["dies", "hangs"],
)
def test_a_server_that_stops_midway_gives_no_verdict(fate, message, server, folder, tmp_path):
    options = "--drop id --drop repaid --timeout 2 --retries 1 --batch-rows 50"
    audit = start_audit(server, folder, tmp_path / "out", options)
    wait_until(lambda: server.log.read_text().count("POST /invocations") >= 20, audit)
    os.killpg(server.pid, fate)
    printed, said = audit.communicate()
    assert (audit.returncode, printed) == (3, "")
    assert message in said
    assert "Traceback" not in said
    assert not list(tmp_path.glob("out/audit.*"))
