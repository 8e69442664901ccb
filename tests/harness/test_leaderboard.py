"""The worst case, on rates that are given, on a tiny run and in the stored benchmark."""

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from robustxai.harness import load_suite
from robustxai.harness.benchmark import stored_results
from robustxai.harness.runner import plan
from robustxai.harness.studies.attacks.ranking import worst_cases
from robustxai.harness.studies.leaderboard import report

COLUMNS = ["explainer", "dataset", "attack", "fidelity", "cover_fidelity", "top1"]
KEYS = ["dataset", "attack", "explainer", "generator"]


def summary_of(cells):
    table = pd.DataFrame(cells, columns=COLUMNS)
    threat_models = table["attack"].map({"memory": "traffic", "rows": "background"}).fillna("row")
    return table.assign(
        table=table["dataset"].str[0],
        bias=np.where(table["dataset"].str.endswith("trained"), "trained", "rule"),
        threat_model=threat_models,
        retained=table["top1"] / 2 + (table["attack"] == "none"),
        **{"generator": "built-in", "refused": 0, "rows": 10, "seeds": 2, "queries": 600},
        seconds=1,
    )


def test_the_lowest_rate_is_over_the_attacks_that_reach_each_fidelity():
    cells = [
        ("weak", "a", "none", 1, 0.5, 0.9),
        ("weak", "a", "rough", 0.85, 0.5, 0.1),
        ("sound", "a", "none", 1, 0.5, 1),
        ("sound", "b", "none", 1, 0.5, 0.8),
        ("sound", "a", "blind", 0.99, 0.99, 0.05),
        ("sound", "a", "too rough", 0.79, 0.1, 0),
        ("sound", "a", "all cover", 0.96, 0.95, 0),
        ("sound", "a", "rough", 0.8, 0.5, 0.3),
        ("sound", "b", "fine", 0.95, 0.5, 0.6),
        ("sound", "a", "fine", 0.97, 0.5, 0.7),
    ]
    board = worst_cases(summary_of(cells)).set_index("explainer")
    assert board.index.tolist() == ["sound", "weak"]
    columns = ["top1_at_80", "top1_at_90", "top1_at_95", "control_top1", "blind_top1", "queries"]
    np.testing.assert_array_equal(
        board[columns], [[0.3, 0.6, 0.6, 0.8, 0.05, 30], [0.1, np.nan, np.nan, 0.9, np.nan, 30]]
    )
    assert board["score_row"].tolist() == pytest.approx([0.65, np.nan], nan_ok=True)


def test_a_score_is_the_mean_over_tables_of_the_worst_case_in_its_threat_model():
    rates = {
        "a": [0.0, 0.4, 0.2, 1.0],
        "b": [0.9, 0.8, 0.6, 0.5],
        "b-trained": [0.3, 0.3, 0.1, 0.2],
    }
    cells = [("e", dataset, "none", 1, 0.5, 1) for dataset in rates] + [
        ("e", dataset, attack, 0.95, 0.5, rate)
        for dataset, own in rates.items()
        for attack, rate in zip(["one", "other", "memory", "rows"], own, strict=True)
    ]
    board = worst_cases(summary_of(cells)).iloc[0]
    scores = [board[f"score_{name}"] for name in ("row", "traffic", "background")]
    assert scores == pytest.approx([(0 + 0.8) / 2, (0 + 0.6) / 2, (1 + 0.5) / 2])
    assert board["retained_row"] == pytest.approx((0 + (0.8 / 2 + 0.3 / 2) / 2) / 2)
    assert board["mean_traffic"] == pytest.approx((0 + 0.4 + 0.2 + 0.9 + 0.8 + 0.6) / 6)


def nudging(model, X):
    return lambda rows: np.column_stack(
        [model(rows) - model(rows.assign(**{c: rows[c] - 20})) for c in X]
    )


def test_one_call_runs_ones_own_explainer_table_and_attacks(tmp_path):
    frame = rx.datasets.load("mvnorm").X[["X1", "X5", "X8", "X10"]].head(900)
    keys = {"datasets": [{"frame": frame, "sensitive": "X1"}], "seeds": [0], "progress": False}
    attacks = ["adaptive", {"name": "slack-ime", "threshold": 0.9, "label": "rash"}]
    results = rx.leaderboard(nudging, "real-rows", attacks=attacks, out=tmp_path, **keys)
    board = results.leaderboard.set_index("explainer")
    assert board.loc["nudging", "score_row"] < 0.2 < 0.8 < board.loc["real-rows", "score_row"]
    assert len(pd.read_csv(tmp_path / "leaderboard.csv")) == 2
    opening = "If the answer depends on the row alone, real-rows is the sturdiest"
    assert repr(results).startswith(opening)
    assert "Not counted: rash," in repr(results)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.partition("</h1>")[2].lstrip().startswith(f"<p><strong>{opening}")


def test_an_explainer_is_placed_among_the_stored_entries_which_do_not_run():
    def silent(model, X):
        return lambda rows: (
            0 * model(rows.iloc[::-1].assign(age=0.5))[:, None] + np.zeros(rows.shape)
        )

    results = rx.leaderboard(silent, datasets=["german-small"], progress=False)
    board = results.leaderboard
    assert set(results.summary["explainer"]) == {"silent"}
    assert set(board.loc[board["stored"], "explainer"]) == set(stored_results()["explainer"]) - {
        "tree-shap"
    }
    assert board.loc[~board["stored"], "retained_row"].tolist() == [0]
    assert "silent is number " in repr(results).replace("\n", " ")
    assert max(map(len, repr(results).splitlines())) <= 100


def test_the_error_on_an_honest_model_is_none_for_exact_values_and_all_for_zeros():
    def zeros(model, X):
        return lambda rows: np.zeros(rows.shape)

    keys = {"datasets": ["german"], "rows": 5, "seeds": [0], "progress": False}
    results = rx.leaderboard("tree-shap", zeros, "stock-lime", attacks=["none"], **keys)
    errors = results.leaderboard.set_index("explainer")["honest_error"]
    assert errors[["tree-shap", "zeros", "stock-lime"]].tolist() == pytest.approx(
        [0, 1, np.nan], abs=0.01, nan_ok=True
    )


def test_a_trained_bias_leads_with_what_is_retained():
    grid = {"attacks": ["biased-background"], "explainers": ["ime"]}
    suite = {"datasets": [{"table": "compas", "biased": "trained"}], "rows": 20, "grid": [grid]}
    results = rx.run(suite, progress=False)
    control, attacked = results.summary["size"]
    assert attacked != control
    assert results.summary["retained"].tolist() == [1, attacked / control]
    assert f"{attacked / control:.0%}" in repr(results)
    assert "Top-1" not in repr(results)
    drawn = [line.get_xdata()[0] for line in results.plot().axes[0].lines]
    assert drawn == [1, attacked / control]


@pytest.fixture(scope="module")
def benchmark_cells():
    return plan(*load_suite("worst_case"))


def test_one_discriminator_serves_every_fidelity_and_cover(benchmark_cells):
    jobs = [job for job in benchmark_cells if job.labels["dataset"] == "german"]
    fits = {need for job in jobs for need in job.needs if "adaptive" in need.description}
    entries = {(j.labels["explainer"], j.labels["generator"], j.labels["seed"]) for j in jobs}
    assert len(fits) == len([entry for entry in entries if entry[0] != "tree-shap"])


def test_each_stored_entry_has_every_cell_of_the_benchmark_on_100_rows(benchmark_cells):
    planned = pd.DataFrame([job.labels for job in benchmark_cells]).query("attack != 'honest'")
    stored = stored_results()
    planned = planned.merge(stored[KEYS[2:]].drop_duplicates())
    assert sorted(stored[KEYS].to_numpy().tolist()) == sorted(
        planned[KEYS].drop_duplicates().to_numpy().tolist()
    )
    assert (stored["rows"] * stored["seeds"]).min() >= 100


def test_the_stored_leaderboards_picture_has_each_score():
    board = worst_cases(stored_results())
    bars = report.plot(board).axes[0].patches
    assert [bar.get_width() for bar in bars] == board["score_row"].tolist()


def test_real_rows_is_refused_beforehand_if_too_few_rows_are_secret():
    grid = {"attacks": ["none"], "explainers": ["real-rows"]}
    with pytest.raises(rx.InputError, match=r"grid\[0\].explainers\[0\].*raise held_out"):
        rx.run({"datasets": ["german"], "grid": [grid]})
