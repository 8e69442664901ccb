"""Decisions that flip, and rates by group."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.metrics import zero_one_loss

import robustxai as rx
from oracles import people

X = people(2000)
Y = (X["income"] + np.random.default_rng(1).normal(size=len(X)) > 0).astype(int)


def model(rows):
    return 1 / (1 + np.exp(-rows["income"] - 0.5 * (rows["sex"] == "male")))


def audit(model=model, sensitive="sex", **options):
    return rx.audit(model, X, sensitive=sensitive, explained=0, **options)


@pytest.mark.parametrize("columns", [["sex"], ["race"], ["sex", "race"]])
def test_the_figures_by_group_are_fairlearns(columns):
    decided = (model(X) >= 0.6).astype(int)
    theirs = metrics.MetricFrame(
        metrics={
            "approval_rate": metrics.selection_rate,
            "error_rate": zero_one_loss,
            "false_positive_rate": metrics.false_positive_rate,
            "false_negative_rate": metrics.false_negative_rate,
        },
        y_true=Y,
        y_pred=decided,
        sensitive_features=X[columns].agg(" & ".join, axis=1),
    ).by_group
    findings = audit(sensitive=["sex", "race"], threshold=0.6, favourable="high", y=Y)
    ours = findings.decisions.loc[" & ".join(columns)]
    assert_allclose(ours.loc[theirs.index, theirs.columns], theirs)
    ratio = metrics.demographic_parity_ratio(Y, decided, sensitive_features=X[columns])
    assert ours["impact_ratio"].min() == pytest.approx(ratio)


def test_a_rates_interval_is_clopper_and_pearsons():
    row, own = audit().decisions.loc["sex", "male"], model(X)[X["sex"] == "male"] > 0.5
    exact = binomtest(int(own.sum()), len(own)).proportion_ci(0.99)
    assert (row["positive_rate_low"], row["positive_rate_high"]) == pytest.approx(tuple(exact))


def test_the_impact_ratios_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(60):
        log = rng.random(300) < np.where(X["sex"][:300] == "male", 0.6, 0.3)
        findings = rx.audit(None, X[:300], sensitive="sex", prediction=log, alpha=0.1, explained=0)
        row = findings.decisions.loc["sex", "female"]
        covered += row["positive_ratio_low"] <= 0.5 <= row["positive_ratio_high"]
        assert row["positive_ratio_high"] - row["positive_ratio_low"] < 0.4
    assert covered >= 51


def test_a_low_output_can_be_the_favourable_one():
    high, low = (audit(favourable=which).decisions["approval_rate"] for which in ("high", "low"))
    assert_allclose(high + low, 1)


def test_if_nothing_says_which_decision_people_want_no_group_is_called_the_less_approved():
    findings, is_positive = audit(), model(X) >= 0.5
    rates = findings.decisions.loc["sex"]
    assert not {"approval_rate", "impact_ratio"} & set(rates)
    for name, counted in (("positive_ratio", is_positive), ("negative_ratio", ~is_positive)):
        shares = counted.groupby(X["sex"]).mean()[rates.index]
        assert_allclose(rates[name], shares / shares.max())
    assert f"{rates['positive_ratio'].min():.2f}" in repr(findings)
    page = findings.to_html()
    assert "impact ratio for female (sex), if people want a positive decision" in page
    assert "impact ratio for male (sex), if people want a negative decision" in page


@pytest.mark.parametrize("threshold", [None, 0.8])
def test_the_flips_and_the_shift_are_those_of_brute_force(threshold):
    men, women = (model(X.assign(sex=sex)) for sex in ("male", "female"))
    found, cut = audit(threshold=threshold).direct_use, threshold or 0.5
    assert found.decisions_flipped.value == np.mean((men >= cut) != (women >= cut))
    assert found.mean_shift.value == pytest.approx((men - women).mean())


def test_an_amount_has_no_decisions_until_it_has_a_threshold():
    def amount(rows):
        return 1000 * model(rows)

    findings = audit(amount)
    assert findings.decisions.empty
    assert findings.direct_use.decisions_flipped is None
    assert len(audit(amount, threshold=600).decisions) == 2
    with pytest.raises(rx.InputError, match="threshold"):
        audit(amount, y=Y)


def test_a_disparity_between_intersections_alone_is_found():
    groups = pd.DataFrame({"sex": ["f", "f", "m", "m"] * 150, "race": ["p", "q"] * 300})
    rows = pd.DataFrame({"score": 1.0 * ((groups["sex"] == "f") == (groups["race"] == "p"))})
    found = rx.audit(lambda r: r["score"], rows, sensitive=groups, explained=0).proxy_use
    assert {part.column: part.status for part in found.parts} == {
        "sex": "not found",
        "race": "not found",
        "sex & race": "found",
    }


@pytest.mark.parametrize("words", [("approve", "deny"), ("Granted", "REFUSED"), ("pass", "fail")])
def test_a_label_that_says_whether_it_is_wanted_is_counted_so(words):
    is_approved = model(X) > 0.5
    rates = audit(None, prediction=np.where(is_approved, *words)).decisions.loc["sex"]
    assert_allclose(rates["approval_rate"], is_approved.groupby(X["sex"]).mean()[rates.index])


def test_a_threshold_that_no_probability_can_reach_is_refused(compas):
    def model(rows):
        return np.column_stack([1 - rows["age"] / 100, rows["age"] / 100])

    with pytest.raises(rx.InputError, match="probability, so a threshold of 7"):
        rx.audit(model, compas.X[:100], sensitive="sex", threshold=7)
