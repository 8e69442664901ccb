"""The sentences that open a suite's page."""

import pandas as pd

from robustxai.harness.studies.attacks.report.conclusion import conclusion


def summary(*cells, bias="rule"):
    table = pd.DataFrame(cells, columns=["explainer", "attack", "fidelity", "top1", "control_top1"])
    fixed = {"generator": "built-in", "cover_fidelity": 0.5, "threat_model": "row", "bias": bias}
    return table.assign(**fixed, retained=table["top1"] / 2)


def test_each_explainer_is_judged_by_its_worst_attack():
    cells = [
        ("a", "x", 1, 0.9, 1),
        ("a", "y", 1, 0.1, 1),
        ("b", "x", 1, 0.9, 1),
        ("b", "y", 1, 1, 1),
    ]
    assert conclusion(summary(*cells)) == (
        "Fooled: a. At worst, the sensitive feature ranks first in 10% of rows.\n"
        "Not fooled here: b. At worst, the sensitive feature ranks first in 90% of rows."
    )


def test_an_attack_of_low_fidelity_fools_nobody():
    said = conclusion(summary(("a", "x", 0.95, 0.9, 1), ("a", "y", 0.6, 0, 1)))
    assert said.startswith("Not fooled here: a.")
    assert said.endswith("leaves out 1 cell of low fidelity.")
    assert conclusion(summary(("a", "y", 0.6, 0, 1))) == ""


def test_an_explainer_that_fails_with_no_attack_is_neither_fooled_nor_cleared():
    assert conclusion(summary(("a", "x", 1, 0.1, 0.1))).startswith("Unclear: a.")


def test_it_says_when_the_explainers_met_different_attacks():
    assert "same attacks" in conclusion(summary(("a", "x", 1, 1, 1), ("b", "y", 1, 0, 1)))


def test_a_trained_model_is_judged_by_the_attribution_retained():
    said = conclusion(summary(("a", "x", 1, 0.4, 0), bias="trained"))
    assert said == "Fooled: a. At worst, the sensitive feature keeps 20% of its attribution."
