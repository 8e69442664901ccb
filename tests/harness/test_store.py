"""Runs that are killed, changed, partly failing or simultaneous."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import robustxai as rx
from oracles import mixed_table
from robustxai.core import versions
from robustxai.harness import Store
from robustxai.harness.engine.fingerprint import fingerprint
from servers import wait_until

SUITE = """
datasets = [{ path = "loans.csv", sensitive = "sex" }]
rows = 10
seeds = [0, 1, 2]

[[grid]]
attacks = ["slack-ime", "mine:always_cover"]
explainers = ["ime", "mine:gated"]
generators = ["kmeans", "mine:Shuffled"]
"""
MINE = """
import os, pathlib, time
import robustxai as rx

class Shuffled(rx.generators.Marginal):
    pass

def always_cover(biased, cover, X):
    return cover

def gated(model, X, random_state):
    while pathlib.Path(os.getenv("GATE", "/nowhere")).exists():
        time.sleep(0.05)
    return rx.Lime(model, X, n_samples=200, random_state=random_state)
"""


@pytest.fixture
def command(tmp_path):
    mixed_table(200).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "suite.toml").write_text(SUITE)
    (tmp_path / "mine.py").write_text(MINE)
    return [sys.executable, "-m", "robustxai", "run", tmp_path / "suite.toml", "--out"]


def numbers(folder):
    return pd.read_csv(folder / "results.csv").drop(columns="seconds")


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_unbroken_runs_numbers(command, tmp_path):
    (gate := tmp_path / "gate").touch()
    out = tmp_path / "broken"
    run = subprocess.Popen([*command, out], env=os.environ | {"GATE": str(gate)})
    try:
        wait_until(lambda: len(Store(out).read_all()) >= 6, run)  # then it is stuck at the gate
    finally:
        run.kill()
    assert run.wait() == -signal.SIGKILL
    assert not (out / "results.csv").exists()

    resumed = subprocess.run([*command, out, "--jobs", "2"], capture_output=True, text=True)
    assert "Reusing 6 of 27 cells" in resumed.stderr
    unbroken = rx.run(tmp_path / "suite.toml", out=tmp_path / "whole", progress=False)
    assert_frame_equal(numbers(out), numbers(tmp_path / "whole"))
    own = unbroken.cells[unbroken.cells["attack"] == "mine:always_cover"]
    assert (own["fidelity"] == own["cover_fidelity"]).all()


@pytest.mark.slow
def test_two_runs_at_once_leave_a_whole_store(command, tmp_path):
    out = tmp_path / "shared"
    runs = [subprocess.Popen([*command, out]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    stored = Store(out).read_all().sort_values(keys := ["seed", "attack", "explainer", "generator"])
    assert len(stored) == 27
    assert stored["top1"].tolist() == numbers(out).sort_values(keys)["top1"].tolist()
    assert not [*out.glob(".writing*"), *out.glob("cells/.*")]


TABLE = mixed_table(200)


def run(out, capsys, *, table=TABLE, fresh=False, dataset=(), suite=(), **grid):
    """The results, and the lines that the run printed."""
    grid = {"attacks": ["slack-ime"], "explainers": ["lime"], "generators": ["kmeans"]} | grid
    datasets = [{"frame": table, "sensitive": "sex", **dict(dataset)}]
    keys = {"datasets": datasets, "rows": 3, "grid": [grid], **dict(suite)}
    results = rx.run(keys, out=out, fresh=fresh)
    return results, [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()]


@pytest.mark.slow
def test_a_changed_suite_runs_only_what_changed(tmp_path, capsys):
    def work(**changes):
        return [line for line in run(tmp_path, capsys, **changes)[1] if line]

    everything = work()
    assert len(everything) == 4
    assert work() == []
    assert work(dataset={"label": "new"}, attacks=[{"name": "slack-ime", "label": "x"}]) == []
    assert work(attacks=["slack-ime", "slack-lime"]) == [
        "fit slack-lime",
        "fit kmeans",
        "explain slack-lime / lime / kmeans",
    ]
    assert len(work(attacks=[{"name": "slack-ime", "threshold": 0.4}])) == 3
    one_cell_off = TABLE.assign(age=TABLE["age"].mask(TABLE.index == 7, 99))
    for change in [
        {"fresh": True},
        {"table": one_cell_off},
        {"suite": {"rows": 4}},
        {"suite": {"seeds": [1]}},
        {"suite": {"held_out": 0.2}},
        {"dataset": {"cover": "xor"}},
        {"dataset": {"biased": {"equals": 1}}},
        {"explainers": [{"name": "lime", "n_samples": 999, "label": "lime"}]},
        {"generators": [{"name": "kmeans", "n_centres": 3, "label": "kmeans"}]},
    ]:
        assert work(**change) == everything, change


def test_each_generator_and_discriminator_is_fitted_once_for_a_split(tmp_path, capsys):
    results, lines = run(
        None,
        capsys,
        explainers=["lime", "ime"],
        attack_generators=["same", "marginal"],
        thresholds=[0.2, 0.8],
    )
    assert sorted(line for line in lines if line.startswith("fit")) == [
        "fit kmeans",
        "fit marginal",
        "fit slack-ime on kmeans",
        "fit slack-ime on marginal",
    ]
    fidelity = results.cells.groupby("threshold")["fidelity"].mean()
    assert fidelity[0.2] > fidelity[0.8]


def test_failed_cells_are_reported_beside_the_others_and_tried_again(tmp_path, capsys):
    class Flaky(rx.generators.Marginal):
        def learn(self, matrix, rng):
            if os.path.exists(outage):  # noqa: PTH110
                raise OSError("no power")
            super().learn(matrix, rng)

    outage = str(tmp_path / "outage")
    (tmp_path / "outage").touch()
    with pytest.raises(rx.RunError, match=r"2 of 4 cells failed.\n.*fit Flaky.*no power") as caught:
        run(tmp_path, capsys, generators=["kmeans", Flaky])
    assert caught.value.results.cells["generator"].tolist() == ["kmeans"] * 2
    assert pd.read_csv(tmp_path / "failures.csv")["generator"].tolist() == ["Flaky"] * 2
    assert "no power" in (tmp_path / "report.html").read_text(encoding="utf-8")

    (tmp_path / "outage").unlink()
    capsys.readouterr()
    results, lines = run(tmp_path, capsys, generators=["kmeans", Flaky])
    assert (len(results.cells), sum("explain" in line for line in lines)) == (4, 2)
    assert not (tmp_path / "failures.csv").exists()


def test_a_damaged_cell_is_run_again_and_a_newer_format_is_refused(tmp_path, capsys):
    first, _ = run(tmp_path, capsys)
    next(p for p in (tmp_path / "cells").iterdir() if p.stem != "format").write_text('{"meas')
    again, lines = run(tmp_path, capsys)
    assert sum("explain" in line for line in lines) == 1
    assert_frame_equal(again.cells.drop(columns="seconds"), first.cells.drop(columns="seconds"))

    (tmp_path / "cells" / "format.json").write_text('{"format": 2}')
    with pytest.raises(rx.InputError, match="has format 2"):
        run(tmp_path, capsys)


def test_a_store_in_format_1_opens(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells" / "format.json").write_text('{"format": 1}')
    record = {"labels": {"dataset": "d", "seed": 0}, "measured": {"top1": 0.5}, "versions": {}}
    (tmp_path / "cells" / "00ff.json").write_text(json.dumps(record))
    assert Store(tmp_path).read_all().to_dict("records") == [
        {"dataset": "d", "seed": 0, "top1": 0.5, "versions": {}}
    ]


def compiled(source):
    names = {"__name__": "scratch"}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize(
    "template",
    [
        "def f(X): return X > {}",
        "LIMIT = {}\ndef f(X): return [x > LIMIT for x in X]",
        "def g(): return {}\ndef f(X): return X > g()",
        "def f(X, limit={}): return X > limit",
        "def make(n): return lambda X: X > n\nf = make({})",
        "class A:\n  def predict(self, X): return X > {}\nf = A()",
        "class A: pass\nf = A()\nf.limit = {}",
        "def f(X): return X > f.limit\nf.limit = {}",
        "import functools\nN = {}\n@functools.cache\ndef g(): return N\ndef f(X): return X > g()",
        "import functools\nclass A:\n  @functools.cached_property\n  def n(s): return {}\nf = A()",
        "import functools, operator\nf = functools.partial(operator.lt, {})",
    ],
)
def test_a_users_code_is_hashed_by_what_it_does(template):
    one, same, other = (fingerprint(compiled(template.format(n))) for n in (1, 1, 2))
    assert None is not one == same != other


def test_a_fitted_model_counts_and_a_lock_cannot_be_hashed():
    fits = [DecisionTreeClassifier().fit([[0], [n]], [0, 1]) for n in (1, 1, 2)]
    one, same, other = map(fingerprint, fits)
    assert None is not one == same != other
    assert fingerprint([threading.Lock()]) is None


POINTER = """
def make(model, X):
    from helpers import settings
    return lambda rows: [list(X.columns == settings.COLUMN)] * len(rows)
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_edited_module_or_a_namesake_is_read_anew(tmp_path, jobs):
    def top1(folder, column):
        (folder / "helpers").mkdir(parents=True, exist_ok=True)
        (folder / "helpers" / "settings.py").write_text(f"COLUMN = {column!r}")
        (folder / "pointer.py").write_text(POINTER)
        grid = '[[grid]]\nattacks = ["none"]\nexplainers = ["pointer:make"]'
        (folder / "s.toml").write_text(f'datasets = ["german"]\nrows = 2\n{grid}')
        return rx.run(folder / "s.toml", out=tmp_path, jobs=jobs, progress=False).cells["top1"][0]

    steps = [("a", "sex"), ("a", "no such"), ("b", "sex")]
    assert [top1(tmp_path / name, column) for name, column in steps] == [1, 0, 1]
    assert len(Store(tmp_path).read_all()) == 2


def test_a_module_that_another_hides_is_refused(tmp_path):
    (tmp_path / "json.py").write_text(POINTER)
    grid = '[[grid]]\nattacks = ["none"]\nexplainers = ["json:dump"]'
    (tmp_path / "s.toml").write_text(f'datasets = ["german"]\n{grid}')
    with pytest.raises(rx.InputError, match="Another module called 'json' hides"):
        rx.run(tmp_path / "s.toml")


def test_an_attack_that_returns_nothing_does_not_pass_for_no_attack(capsys):
    with pytest.raises(rx.RunError, match="must return the model"):
        run(None, capsys, attacks=[lambda biased, cover, X: None])


@pytest.mark.parametrize("key", ["generators", "attack_generators"])
def test_a_reserved_word_is_no_label(key, capsys):
    with pytest.raises(rx.InputError, match="reserved word"):
        run(None, capsys, **{key: [{"name": "noise", "label": "same"}]})


@pytest.mark.parametrize(
    ("file", "is_in_the_key"),
    [("drift/report.py", False), ("attacks/report/plots.py", False), ("drift/study.py", True)],
)
def test_only_code_that_computes_is_part_of_the_key(file, is_in_the_key, tmp_path, monkeypatch):
    (path := tmp_path / file).parent.mkdir(parents=True)
    monkeypatch.setattr(versions, "PACKAGE", tmp_path)
    hashes = set()
    for text in ("before", "after"):
        path.write_text(text)
        hashes.add(versions.code_version.__wrapped__()["robustxai"])
    assert len(hashes) == 1 + is_in_the_key


def test_a_store_that_the_first_release_wrote_opens_whole(tmp_path):
    """It has cells of five studies. Beside them is what that release read from it."""
    saved = Path(__file__).parent / "saved/store-1"
    folder = shutil.copytree(saved, tmp_path / "results")
    expected = json.loads((saved / "read_all.json").read_text())

    def read():
        return json.loads(Store(folder).read_all().to_json(orient="records", double_precision=15))

    assert len(expected) == len(list(saved.glob("cells/*.json"))) - 1 == 9
    assert read() == expected
    grid = {"attacks": ["none"], "explainers": [{"name": "ime", "n_samples": 200}]}
    rx.run({"datasets": ["compas"], "rows": 2, "grid": [grid]}, out=folder, progress=False)
    assert len(read()) == 10
    for cell in saved.glob("cells/*.json"):
        assert (folder / "cells" / cell.name).read_bytes() == cell.read_bytes()
