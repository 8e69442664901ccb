"""The package, installed with no extras and used outside the checkout: `make wheel`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # The wheel is built from the source archive, so that is tried too.
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    install = ["-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([folder / "env/bin/python", *install, *folder.glob("*.whl")], check=True)
    return folder / "env/bin"


@pytest.fixture
def run(programs, tmp_path):
    def running(program, *words):
        command = [programs / program, *words]
        return subprocess.run(command, cwd=tmp_path, env=ENV, capture_output=True, text=True)

    return running


def test_the_demo_runs_by_name_and_the_attacks_work(run, tmp_path):
    done = run("robustxai", "run", "demo", "--jobs", "2")
    assert done.returncode == 0, done.stderr
    cells = pd.read_csv(tmp_path / "results/results.csv").query("dataset == 'compas'")
    rates = cells[cells["attack"] == "slack-lime"].set_index("explainer")["top1"]
    assert rates["stock-lime"] < 0.1 < 0.9 < rates[["lime"]].min()
    assert (tmp_path / "results/report.html").exists()


def test_every_shipped_suite_is_found_by_name_in_the_installed_package(run, programs):
    names = [
        path.stem for folder in ("attacks", "generators") for path in ROOT.glob(f"{folder}/*.toml")
    ]
    code = f"from robustxai.harness import load_suite\nfor n in {names}: print(load_suite(n)[1])"
    folders = run("python", "-c", code).stdout.split()
    assert len(folders) == len(names) > 5
    assert all(Path(folder).is_relative_to(programs.parent.resolve()) for folder in folders)


def test_a_model_is_audited_probed_and_verified(run):
    code = """
import lightgbm, robustxai as rx
data = rx.datasets.load("compas")
lightgbm.LGBMClassifier(n_estimators=10).fit(data.X, data.y).booster_.save_model("m.txt")
"""
    assert run("python", "-c", code).returncode == 0
    done = run("robustxai", "audit", "compas", "--model", "m.txt", "--sensitive", "race", "--json")
    assert (done.returncode, json.loads(done.stdout)["direct_use"]["status"]) == (1, "found")
    assert run("robustxai", "probe", "compas", "--model", "m.txt").returncode == 0
    assert run("robustxai", "verify", "--model", "m.txt", "--increasing", "age").returncode == 1


def test_a_missing_extra_is_named_with_its_install_command(run, tmp_path):
    (tmp_path / "m.json").write_text("{}")
    done = run("robustxai", "explain", "compas", "--model", "m.json")
    assert (done.returncode, 'pip install ".[xgboost]"' in done.stderr) == (2, True)


def test_a_git_url_gives_the_same_files_as_the_wheel_and_runs_a_suite(run, programs, tmp_path):
    def installed():
        package = next(programs.parent.glob("lib/*/site-packages/robustxai"))
        files = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
        return {path.relative_to(package) for path in files}

    # The working tree is committed elsewhere, so that this tests it and not the last commit.
    git = ["git", "--git-dir", tmp_path / "repository/.git", "--work-tree", ROOT]
    subprocess.run(["git", "init", "--quiet", tmp_path / "repository"], check=True)
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, *author, "commit", "--quiet", "--message", "All"], cwd=ROOT, check=True)
    from_wheel, url = installed(), f"git+{(tmp_path / 'repository').as_uri()}"
    done = run("python", "-m", "pip", "install", "--force-reinstall", "--no-deps", url)
    assert done.returncode == 0, done.stderr
    assert installed() == from_wheel

    suite = 'datasets = ["compas"]\n[[grid]]\nattacks = ["slack-lime"]\nexplainers = ["stock-lime"]'
    (tmp_path / "mine.toml").write_text(suite)
    assert run("robustxai", "run", "mine.toml").returncode == 0
    rates = pd.read_csv(tmp_path / "results/summary.csv").set_index("attack")["top1"]
    assert rates["slack-lime"] < 0.1 < 0.9 < rates["none"]
