"""The detection study in a tiny version, and its counting and its baseline by hand."""

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from robustxai.explainers.defences.cad_defend import normality
from robustxai.harness import load_suite
from robustxai.harness.runner import plan
from robustxai.harness.studies.detection.rates import CLEAN, rates, with_hiding


def test_the_shipped_suite_has_every_attack_and_500_honest_models():
    cells = pd.DataFrame([job.labels for job in plan(*load_suite("detection"))])
    assert cells["honest"].count() >= 500
    assert set(rx.attacks.BY_NAME) <= set(cells["attack"].str.partition("(")[0])
    assert cells["attack"].str.contains("compensating").any()


@pytest.mark.slow
def test_a_tiny_detection_study(tmp_path):
    keys = {
        "study": "detection",
        "datasets": ["german"],
        "rows": 5,
        "held_out": 0.35,
        "grid": [{"attacks": ["slack-lime"], "explainers": ["stock-lime"]}],
    }
    summary = rx.run(keys, out=tmp_path, progress=False).summary.set_index("group")
    columns = ["counted", "concealment", "direct_use"]
    assert summary.loc["slack-lime", columns].tolist() == [1, 1, 1]
    assert summary.loc["all attacks", columns].tolist() == [1, 1, 1]
    assert summary.loc["all blind", columns].tolist() == [7, 0, 0]
    assert summary.loc["all biased", columns].tolist() == [7, 0, 1]
    assert "CAD-Detect" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_attacks_that_hide_are_counted_and_only_found_is_a_catch():
    same = {"dataset": "d", "explainer": "e", "generator": "g", "seed": 0, "bias": "rule"}
    same |= {"size": 1.0, "changed": 1.0, "direct_use": "found", "cover": "plain"}
    cells = [
        ("none", 1.0, 0.8, None),
        ("a", 0.9, 0.4, "found"),
        ("a", 0.95, 0.0, "untestable"),
        ("a", 0.89, 0.0, "found"),
        ("a", 1.0, 0.45, "found"),
    ]
    table = pd.DataFrame(cells, columns=["attack", "fidelity", "top1", "concealment"])
    table = table.assign(concealment_alone=table["concealment"], **same)
    clean = rates(with_hiding(table)).set_index("group").loc[CLEAN]
    assert clean[["models", "counted", "concealment"]].tolist() == [4, 2, 0.5]


def test_cad_scores_a_row_by_its_farthest_neighbour_of_each_label():
    distances = np.tile([1.0, 2.0, 6.0], (4, 1))
    same = np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1], [0, 0, 0]], dtype=bool)
    assert normality(distances, same) == pytest.approx([6 / 8, 1 / 7, 1, 0])
