"""A user's attack, explainer and study, each in a file beside the suite."""

import json
import re
from pathlib import Path
from typing import ClassVar

import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import robustxai as rx
from robustxai.cli import app

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
EXPLAINER = """
import numpy as np

def occlusion(model, X):
    def explain(rows):
        return np.column_stack(
            [model(rows) - model(rows.assign(**{name: X[name].iloc[[0] * len(rows)].array}))
             for name in rows]
        )
    return explain
"""


def block_with(text):
    return next(b for b in re.findall(r"```python.*?\n(.*?)```", MANUAL, re.DOTALL) if text in b)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    attack = block_with("class Wary").partition("check_attack(Wary)")[0]
    Path("wary.py").write_text(f"import numpy as np\n{attack}")
    Path("spread.py").write_text(block_with("class Spread"))
    Path("occluding.py").write_text(EXPLAINER)


def test_an_attack_with_a_state_meets_an_explainer_from_another_file():
    attacks = [{"name": "wary:Wary", "patience": n} for n in (10**6, 0)]
    grid = {"attacks": attacks, "explainers": ["occluding:occlusion"]}
    summary = rx.run({"datasets": ["compas"], "grid": [grid]}, progress=False).summary
    control, patient, wary = summary.itertuples()
    assert patient.top1 == control.top1 > 0.2
    assert (wary.top1, wary.fidelity) == (0, wary.cover_fidelity)


def test_a_study_is_run_stored_and_reported_as_ours_are():
    Path("suite.toml").write_text('study = "spread:Spread"\ndatasets = ["compas"]\nnames = ["sex"]')
    share = rx.datasets.load("compas").X["sex"].eq("Male").mean()
    first, second = (CliRunner().invoke(app, ["run", "suite.toml", "--jobs", j]) for j in "21")
    assert re.search(f"sex +{share:.0%}", first.stdout), first.output
    assert "Reusing 1 of 1" in second.stderr
    assert "The share of the commonest value." in Path("results/report.html").read_text()

    results = rx.run("suite.toml", progress=False)
    (bar,) = results.plot().axes[0].patches
    assert bar.get_width() == pytest.approx(share, abs=0.01)
    assert json.loads(json.dumps(results.to_dict()))["summary"][0]["share"] == bar.get_width()


def test_a_study_may_have_text_counts_and_none_among_its_labels_and_figures(tmp_path):
    class Depths(rx.harness.Study):
        columns: ClassVar = {"n": rx.harness.Column("N", "d", "")}

        def plan(self, folder):
            return [
                rx.harness.cell(split, "", {"depth": depth}, lambda _: {"n": 2, "kind": "tree"})
                for split in self.splits(folder)
                for depth in (3, None)
            ]

        def plot(self, summary):
            return Figure().add_subplot()

    suite = {"study": Depths, "datasets": ["german"], "seeds": [0, 1]}
    results = rx.run(suite, out=tmp_path, progress=False)
    assert results.summary[["seeds", "n", "kind"]].to_numpy().tolist() == [[2, 2, "tree"]] * 2
    assert re.search(r"3\.0 +2\n", repr(results))
    Depths.columns = {"kinds": rx.harness.Column("", "", "")}
    with pytest.raises(rx.InputError, match="Did you mean 'kind'"):
        repr(results)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"study": "spread:Spread", "name": ["sex"]}, "Did you mean 'names'"),
        ({"study": "spread:largest_share"}, "There is no study"),
        ({"study": rx.harness.Study}, "lacks plan and plot"),
        ({"study": "spread:Spread", "names": []}, "no cells"),
    ],
)
def test_a_mistake_about_a_users_study_is_named(keys, message):
    with pytest.raises(rx.InputError, match=message):
        rx.run({"datasets": ["compas"], **keys}, progress=False)
