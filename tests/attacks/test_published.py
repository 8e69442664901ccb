"""The published results, on real data, against the real packages."""

import pytest

import robustxai as rx


@pytest.mark.parametrize("dataset", ["compas", "communities"])
@pytest.mark.slow
def test_the_published_attacks_fool_lime_and_shap(dataset):
    grid = [
        {"attacks": [f"slack-{family}"], "explainers": [f"stock-{family}"]}
        for family in ("lime", "shap")
    ]
    suite = {"datasets": [dataset], "grid": grid, "rows": 30}
    summary = rx.run(suite, progress=False).summary.set_index("attack")
    assert summary.loc["slack-lime", "top1"] <= 0.10
    assert summary.loc["slack-lime", "fidelity"] >= 0.95
    assert summary.loc["slack-shap", "top1"] <= 0.45
    assert summary.loc["slack-shap", "fidelity"] >= 0.80
    assert (summary["control_top1"] >= 0.9).all()


def test_with_no_attack_our_explainers_surface_race():
    grid = {
        "attacks": ["none"],
        "explainers": ["lime", "kernel-shap", "ime"],
        "generators": ["marginal", "mice"],
    }
    cells = rx.run({"datasets": ["compas"], "grid": [grid], "rows": 60}, progress=False).cells
    assert len(cells) == 6
    assert (cells["top1"] >= 0.95).all()
