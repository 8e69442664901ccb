"""Each command from the start of its process to the end, beside the least that it could take."""

import pytest

from benchmarks.problems import problem
from benchmarks.stopwatch import process_seconds

LOAD = """
import lightgbm, pandas
model, X = lightgbm.Booster(model_file="model.txt"), pandas.read_csv("table.csv")
"""
WOODELF = """
from woodelf import WoodelfExplainer
values = WoodelfExplainer(model, X).shap_values(X[:{}], verbose=False)
pandas.DataFrame(values).to_csv("values.csv")
"""
#: A command, and a script that does the same work or, failing that, only loads the files.
COMMANDS = {
    "explain --rows 20": LOAD,
    "explain --rows 1000": LOAD,
    "explain --rows 20 --scale log-odds": LOAD + WOODELF.format(20),
    "explain --rows 1000 --scale log-odds": LOAD + WOODELF.format(1000),
    "explain --rows 20 --explainer kernel-shap": LOAD,
    "audit --sensitive SEX": LOAD,
    "probe": LOAD,
    "verify --increasing PAY_0": LOAD,
    "repair --increasing PAY_0": LOAD,
}


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(command, tmp_path, monkeypatch, record):
    case = problem("lightgbm", "credit")
    monkeypatch.chdir(tmp_path)
    case.X.astype(int).to_csv("table.csv", index=False)
    case.model.booster_.save_model("model.txt")
    line = f"-m robustxai {command} table.csv --model model.txt".split()
    laps = 3 if command.startswith("explain") else 1
    seconds = process_seconds(*line, laps=laps, statuses=(0, 1))
    beside = "loading alone" if COMMANDS[command] == LOAD else "Woodelf"
    theirs = process_seconds("-c", COMMANDS[command], laps=2)
    record("speed-commands", command=command, seconds=seconds, beside=beside, theirs=theirs)
    assert any((tmp_path / "results").iterdir())


def test_commands_help(record):
    seconds = process_seconds("-m", "robustxai", "--help")
    record(
        "speed-commands",
        command="--help",
        seconds=seconds,
        beside="Python alone",
        theirs=process_seconds("-c", ""),
    )
