"""Suites and explanations on a real Dask cluster, and over processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info

import robustxai as rx
from oracles import gaussian, mixed_table
from robustxai.core.parallel import Job, executor_for
from robustxai.core.parallel import _cluster as cluster
from servers import wait_until

SUITE = """
datasets = [{ path = "loans.csv", sensitive = "sex" }]
rows = 10
seeds = [0, 1, 2]

[[grid]]
attacks = ["slack-ime", "slack-shap"]
explainers = ["stock-shap", "ime", "mine:gated"]
"""
MINE = """
import os, pathlib, time
import robustxai as rx

def gated(model, X, random_state):
    gate = pathlib.Path(__file__).with_name("gate")
    while gate.exists():
        gate.with_name(f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return rx.Lime(model, X, n_samples=200, random_state=random_state)
"""


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's address, and its two workers by process ID."""
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(line):
            command = [sys.executable, "-m", "dask", *line.split(), "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder))
            stack.callback(process.kill)
            return process

        start("scheduler --port 0 --scheduler-file at.json")
        wait_until(lambda: (folder / "at.json").exists() and (folder / "at.json").read_text())
        address = json.loads((folder / "at.json").read_text())["address"]
        line = f"worker {address} --no-nanny --nthreads 2 --local-directory ."
        yield address, {process.pid: process for process in (start(line), start(line))}


@pytest.mark.slow
def test_a_suite_that_loses_a_worker_gets_the_serial_runs_numbers(dask, tmp_path):
    address, processes = dask
    mixed_table(200).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "suite.toml").write_text(SUITE)
    (tmp_path / "mine.py").write_text(MINE)
    (gate := tmp_path / "gate").touch()
    command = [sys.executable, "-m", "robustxai", "run", "suite.toml", "--scheduler", address]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        try:
            # Both are then in the middle of a cell, and hold fits that other cells need.
            wait_until(lambda: len([*tmp_path.glob("waiting-*")]) == 2, run)
            assert {path.name for path in tmp_path.glob("waiting-*")} == {
                f"waiting-{pid}" for pid in processes
            }
            processes[min(processes)].kill()
        finally:
            gate.unlink()
    assert run.returncode == 0

    rx.run(tmp_path / "suite.toml", out=tmp_path / "serial", progress=False)
    spread, serial = (pd.read_csv(tmp_path / f"{out}/results.csv") for out in ("results", "serial"))
    assert len(serial) == 27
    assert_frame_equal(spread.drop(columns="seconds"), serial.drop(columns="seconds"))


@pytest.mark.parametrize("kind", [rx.Lime, rx.KernelShap, rx.Ime])
def test_an_explanation_is_the_same_wherever_it_is_made(kind, dask):
    X = mixed_table(200)
    rows = X.head(30).assign(sex=lambda rows: rows["sex"].mask(rows.index == 3))
    explainer = kind(lambda Z: (Z["sex"] == 1) * Z["age"].fillna(0), X, n_samples=400)
    serial = explainer(rows)
    for where in ({"jobs": 2}, {"scheduler": dask[0]}):
        spread = explainer(rows, **where)
        assert_allclose(spread.values, serial.values, atol=1e-9)
        assert_allclose(spread.stderr, serial.stderr, atol=1e-9)
        assert spread.n_queries == serial.n_queries


def test_a_models_error_comes_back_from_a_worker_as_itself(dask):
    home, X = os.getpid(), gaussian(20, 3)
    explainer = rx.Lime(lambda Z: Z[:, 0] * (1 // (os.getpid() == home)), X)
    for where in ({"jobs": 2}, {"scheduler": dask[0]}):
        with pytest.raises(rx.ModelError, match="ZeroDivisionError"):
            explainer(X, **where)


def test_a_tasks_own_missing_file_is_not_a_lost_cluster(dask, tmp_path):
    with (
        executor_for(1, dask[0], tmp_path) as executor,
        pytest.raises(FileNotFoundError, match="absent"),
    ):
        list(executor.run([Job(open, (tmp_path / "absent",))]))


def test_workers_do_not_take_more_threads_than_there_are_cores(dask, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for jobs, scheduler, most in [(2, None, max(os.cpu_count() // 2, 1)), (1, dask[0], 1)]:
        with executor_for(jobs, scheduler, tmp_path) as executor:
            ((_, pools),) = executor.run([Job(lambda _: threadpool_info(), (gaussian(1, 1),))])
        assert 1 <= max(pool["num_threads"] for pool in pools) <= most


def test_a_worker_with_other_versions_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "code_version", lambda: {"numpy": "0.1"})
    with pytest.raises(rx.RunError, match="another version of numpy"):
        rx.Lime(lambda Z: Z[:, 0], X := gaussian(20, 3))(X, scheduler=dask[0])


def test_jobs_and_a_scheduler_together_are_refused(dask):
    with pytest.raises(rx.InputError, match="either jobs or a scheduler"):
        rx.run(jobs=2, scheduler=dask[0])
