"""Each shipped study in a tiny version, and its measures against closed forms."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustxai as rx
from oracles import BRIEF, GENERATORS, brute_force, gaussian, tangled, walk_variances
from robustxai.harness import load_suite
from robustxai.harness.engine.jobs import split_of
from robustxai.harness.runner import plan
from robustxai.harness.studies.convergence import study as convergence
from robustxai.harness.studies.drift import study as drift
from robustxai.harness.studies.report_card import study as report_card

ROOT = Path(__file__).parents[2]
TABLES = ["compas", "german", "communities", "mvnorm"]
SMALL = {"frame": rx.datasets.load("compas").X.head(400), "sensitive": "race"}


def shipped(name, **changes):
    (path,) = ROOT.glob(f"*/{name}.toml")
    return tomllib.loads(path.read_text(encoding="utf-8")) | {"seeds": [0]} | changes


def run(keys, out):
    results = rx.run(keys, out=out, progress=False)
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/png") >= 1
    assert len(pd.read_csv(out / "results.csv")) == len(results.cells)
    assert results.summary["dataset"][0] in repr(results)
    return results.summary


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.slow
def test_all_nine_generators_run_with_all_three_explainers(table):
    data = rx.datasets.load(table)
    dataset = {"frame": data.X.head(120), "sensitive": data.sensitive}
    explainers = [{"name": name, "n_samples": 900} for name in ("lime", "kernel-shap")]
    # On Communities, 900 queries are too few walks to rank features under a conditional generator.
    explainers.append({"name": "ime", "n_samples": 4000})
    grid = {"attacks": ["none"], "explainers": explainers, "generators": GENERATORS + BRIEF}
    cells = rx.run({"datasets": [dataset], "rows": 1, "grid": [grid]}, progress=False).cells
    assert len(cells) == 27
    assert cells.loc[cells["top1"] < 1, ["explainer", "generator"]].to_numpy().tolist() == []


def test_the_generator_grid_is_full_on_compas_and_mvnorm_and_matched_elsewhere():
    cells = pd.DataFrame([job.labels for job in plan(*load_suite("generator_grid"))])
    attacked = cells[cells["attack"] != "none"].groupby("dataset", sort=False).size()
    assert attacked.tolist() == [3 * 9 * 10] * 2 + [3 * 9 * 2] * 4 + [3 * 9 * 10] * 2


def test_the_threshold_study_has_both_covers_on_every_table():
    suite, folder = load_suite("threshold")
    jobs = plan(suite.model_copy(update={"seeds": [0]}), folder)
    expected = {table + cover for table in TABLES for cover in ("", "-xor")}
    assert {job.labels["dataset"] for job in jobs} == expected


def test_a_tiny_generator_grid(tmp_path):
    keys = shipped("generator_grid", datasets=[SMALL | {"label": "compas"}], rows=10)
    keys["grid"] = [keys["grid"][0] | {"generators": ["noise", "rbf"]}]
    summary = run(keys, tmp_path).set_index(["attack", "generator"])
    published, matched = summary.loc["slack-lime"], summary.loc["slack-lime on rbf"]
    assert published.loc["noise", "top1"] < 0.2 < 0.8 < published.loc["rbf", "top1"]
    # Rows like the real ones cannot be rejected without rejecting real ones too.
    assert matched.loc["rbf", "fidelity"] < published.loc["rbf", "fidelity"]


def test_a_tiny_threshold_study(tmp_path):
    keys = shipped("threshold", datasets=[SMALL], rows=10)
    keys["grid"] = [keys["grid"][2] | {"explainers": ["ime"], "generators": ["marginal"]}]
    curve = run(keys, tmp_path).dropna(subset="threshold")
    assert curve["threshold"].is_monotonic_increasing
    assert curve["fidelity"].is_monotonic_decreasing
    assert curve["top1"].iloc[0] > curve["top1"].iloc[-1]


@pytest.mark.slow
def test_a_tiny_report_card_gives_copying_no_credit(tmp_path):
    dataset = {"frame": rx.datasets.load("mvnorm").X.head(700)}
    keys = shipped("report_card", datasets=[dataset], rows=60)
    card = run(keys | {"generators": ["marginal", "noise", "mice"]}, tmp_path).set_index(
        "generator"
    )
    assert card["copies"].tolist() == [1, 0, 0]
    assert card.loc["marginal", "auc_with_memory"] > 0.99
    assert card.loc["mice", "auc_with_memory"] < 0.62 < 0.8 < card.loc["noise", "auc"]
    assert card.loc["mice", "auc_lime"] < 0.65 < card.loc["noise", "auc_lime"]
    assert card.loc["noise", "pairwise_gap"] > 1.3 * card.loc["mice", "pairwise_gap"]


def test_the_gaps_are_the_distances_of_known_distributions():
    real = np.array([[0, 0], [0, 0], [1, 1], [1, 1.0]])
    independent, shifted = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.zeros((4, 2))
    schema = rx.Schema(real)
    assert report_card.marginal_gap(real, independent, schema) == 0
    assert report_card.pairwise_gap(real, independent, schema) == 0.5
    assert report_card.marginal_gap(real, shifted, schema) == 0.5
    numbers = gaussian(20_000, 1)
    gap = report_card.marginal_gap(numbers, numbers + 1, rx.Schema(numbers))
    assert gap == pytest.approx(0.383, abs=0.01)  # 2 Phi(1/2) - 1


def test_a_tiny_drift_study_shows_credit_for_an_unread_proxy(tmp_path):
    keys = shipped("drift", datasets=["mvnorm"], generators=["marginal", "mice"], rows=5)
    summary = run(keys, tmp_path).set_index(["generator", "explainer"])
    plain, conditional = summary.loc["marginal"], summary.loc["mice"]
    assert_allclose(plain["distance"], plain["sampling_error"], rtol=0.5)
    assert (plain["drift"] < plain["sampling_error"]).all()
    assert (conditional["drift"] > 5 * conditional["sampling_error"]).all()
    assert plain.loc["ime", "unread_share"] == 0
    assert conditional.loc["ime", "unread_share"] > 0.01


def test_the_drift_studys_truth_is_brute_force(mixed):
    table = mixed[["age", "income", "sex", "city"]].assign(y=mixed["age"] * mixed["ratio"] > 20)
    table["age"] += 20_200_600  # past what float32 can tell apart
    dataset = {"frame": table, "sensitive": "sex", "target": "y"}
    suite = {"study": "drift", "datasets": [dataset], "generators": ["kde"], "rows": 8}
    split = split_of(plan(*load_suite(suite))[0])
    model, exact = drift.fit_honest(split, 8)
    background, rows = model[0].transform(split.train), model[0].transform(split.held_out)[:8]
    truth = [brute_force(model[-1].predict, row, background) for row in rows]
    assert_allclose(exact[:, [0, 1, 3]], truth, atol=1e-6)


def test_a_tiny_convergence_study(tmp_path):
    keys = shipped("convergence", datasets=["compas"], errors=[0.02, 0.01], rows=2, background=100)
    del keys["generators"]
    summary = run(keys, tmp_path)
    assert summary["model"].nunique() == 4
    assert set(summary["generator"]) == {"marginal"}
    assert_allclose(summary["formula"][1::2], 4 * summary["formula"][::2])
    assert summary["within"].min() >= 0.93


class FirstRow(rx.generators.Generator):
    def learn(self, matrix, rng):
        assert self.schema.categorical.tolist() == [False, False, True]
        self.row = matrix[0]

    def draw(self, rows, given, seeds):
        return np.broadcast_to(self.row, rows.shape)


def test_each_generators_error_is_taken_from_the_same_interventional_values(tmp_path):
    a, b, c = gaussian(300, 3).T
    city = np.array(["Oslo", "Pune", "Rome"])[np.digitize(c, [-0.5, 0.5])]
    table = pd.DataFrame({"a": a, "b": b, "city": city, "y": a + b + c > 0})
    keys = {
        "study": "convergence",
        "datasets": [{"frame": table, "target": "y"}],
        "models": ["naive-bayes"],
        "generators": ["marginal", {"name": FirstRow, "label": "first"}],
        "errors": [0.005],
        "rows": 3,
        "background": 40,
        "repeats": 2,
    }
    summary = run(keys, tmp_path).set_index("generator")
    solved = convergence.fit_and_solve(split_of(plan(*load_suite(keys))[0]), "naive-bayes", 3, 40)
    # With one donor, IME converges to the Shapley values against that row alone.
    bias = [
        brute_force(solved.model, row, solved.background[:1])
        - brute_force(solved.model, row, solved.background)
        for row in solved.rows
    ]
    expected = np.sqrt(np.mean(np.square(bias)))
    assert summary.loc["first", "rms_error"] == pytest.approx(expected, abs=0.003)
    assert summary.loc["marginal", "rms_error"] < 0.005 < expected / 5


def test_the_convergence_studys_truth_is_brute_force():
    X = gaussian(30, 5)
    values, variances = convergence.exact_moments(tangled, X[0], X)
    assert_allclose(values, brute_force(tangled, X[0], X))
    assert_allclose(variances, walk_variances(tangled, X[0], X))
