"""The audit against a real `mlflow models serve`. `make serving` runs these."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

from oracles import people
from servers import wait_until

BIN = Path(__file__).parents[2] / ".venv-mlflow" / "bin"
ENV = os.environ | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, X = tmp_path_factory.mktemp("mlflow"), people(400)
    repaid = (X["sex"] == "male") + X["income"] > people(400, seed=1)["income"]
    X.assign(id=range(len(X)), repaid=repaid).to_csv(folder / "rows.csv", index=False)
    script = Path(__file__).with_name("save_model.py")
    subprocess.run([BIN / "python", script, folder], env=ENV, cwd=folder, check=True)
    return folder


@pytest.fixture
def server(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"models serve -m model --env-manager local --host 127.0.0.1 --port {port}"
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen(
            [BIN / "mlflow", *command.split()],
            env=ENV,
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    process.url, process.log = f"http://127.0.0.1:{port}", tmp_path / "server.log"

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{process.url}/ping", trust_env=False).is_success

    try:
        wait_until(answers, process)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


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
    assert means == pytest.approx(pd.read_csv(folder / "answers.csv").mean().to_dict(), abs=1e-12)
    assert findings["concealment"]["status"] == "not found"

    audit = start_audit(server, folder, tmp_path, "--inputs sex,race")
    printed, said = audit.communicate()
    assert (audit.returncode, printed) == (3, "")
    assert "status 400" in said
    assert "Model is missing inputs ['age', 'income']" in said
    assert "male" not in said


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
