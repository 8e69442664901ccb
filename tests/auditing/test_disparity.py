"""Disparities, and what carries them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import robustxai as rx
from oracles import people

X = people(2000)
MALE = X["sex"] == "male"


def test_a_blind_linear_models_difference_is_carried_by_slope_times_difference_in_means():
    table = X.assign(height=X["income"].to_numpy()[::-1] + 2 * MALE, hours=X["age"] + 10 * MALE)
    slopes = pd.Series({"height": 0.5, "hours": 0.03, "income": 1})
    found = rx.audit(lambda r: r[slopes.index] @ slopes, table, sensitive="sex", explained=1)
    side = MALE if "is male" in found.proxy_use.measure else ~MALE
    truth = slopes * (table.loc[side, slopes.index].mean() - table.loc[~side, slopes.index].mean())
    carriers = found.proxy_use.evidence["carriers"]
    assert (found.direct_use.status, found.proxy_use.status) == ("not found", "found")
    assert found.proxy_use.effect == pytest.approx(truth.sum())
    assert carriers["gap"].to_dict() == pytest.approx(
        truth.reindex(table.columns, fill_value=0).to_dict(), abs=0.04
    )
    assert "height" in found.proxy_use.facts["carriers"]
    assert (found.exit_status(), found.exit_status(proxy=True)) == (0, 1)


def logged(table, scores, sensitive, **options):
    return rx.audit(None, table, sensitive=sensitive, prediction=scores, explained=0, **options)


def test_with_no_difference_the_interval_is_welchs():
    found = logged(X, X["income"].to_numpy(), "sex").proxy_use
    side = MALE if "is male" in found.measure else ~MALE
    welch = ttest_ind(X["income"][side], X["income"][~side], equal_var=False)
    assert found.status == "not found"
    assert found.interval == pytest.approx(tuple(welch.confidence_interval(0.99)), abs=1e-3)


@pytest.mark.slow
def test_false_alarms_are_held_over_many_columns_and_groups_with_a_rare_output():
    def alarmed(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"a": rng.zipf(1.5, 500).astype(str), "b": rng.normal(size=500)})
        scores = (rng.random(500) < 0.04) * 1.0
        return logged(table, scores, ["a", "b"], alpha=0.1).proxy_use.status == "found"

    assert sum(map(alarmed, range(100))) <= 10


def test_a_difference_of_the_detectable_size_is_nearly_always_found():
    def finding(seed, difference):
        scores = np.random.default_rng(seed).normal(size=400) + difference * MALE[:400].to_numpy()
        return logged(X[:400], scores, "sex").proxy_use

    difference = finding(0, 0).detectable
    found = [
        sum(finding(s, g).status == "found" for s in range(40))
        for g in (difference, difference / 2)
    ]
    assert found[0] >= 34
    assert found[1] <= 25


def test_copies_of_rows_do_not_make_a_difference_significant():
    table = X[:100].loc[np.arange(100).repeat(50)].reset_index(drop=True)
    assert logged(table, table["income"].to_numpy(), "race").proxy_use.status == "not found"


def test_numbers_are_compared_by_quarter_and_missing_is_a_group():
    table = X.assign(age=X["age"].mask(X.index < 100))
    groups = logged(table, table["age"].isna().to_numpy(), "age").proxy_use.evidence["groups"]
    assert groups["rows"].tolist() == pytest.approx([475] * 4 + [100], abs=25)
    assert groups.loc["missing", "gap"] == pytest.approx(1)
    assert groups.index[0].startswith("18 to ")


def test_a_log_shows_a_disparity_and_a_lead_but_no_direct_use():
    table = X.assign(verdict=np.where(MALE & (X["income"] > -1), "yes", "no"))
    found = rx.audit(None, table, sensitive="sex", prediction="Verdict")
    assert [found.direct_use.status, found.concealment.status] == ["untestable"] * 2
    assert found.direct_use.facts["lead"] > 0
    assert found.proxy_use.evidence["carriers"].index[0] == "sex"
    assert (found.exit_status(), found.record["inputs"]) == (4, list(X))
    blind = rx.audit(None, X[:500], sensitive="sex", prediction=X["income"][:500] * 2)
    assert "lead" not in blind.direct_use.facts


def test_a_group_is_one_group_in_any_letter_case():
    X = people()
    decisions = (X["sex"] == "male") + X["income"]
    typed = X.assign(sex=X["sex"].mask(X.index % 3 == 0, X["sex"].str.upper()))
    found = rx.audit(None, typed, sensitive="sex", prediction=decisions, explained=0).proxy_use
    means = decisions.groupby(X["sex"]).mean().to_dict()
    assert found.evidence["groups"]["mean"].to_dict() == pytest.approx(means)


@pytest.mark.slow
def test_a_small_groups_interval_and_detectable_difference_hold_for_a_rare_output():
    table = X[:1000].assign(small=np.arange(1000) < 40)

    def findings(difference):
        draws = np.random.default_rng(0).random((100, 1000))
        probability = 0.02 + difference * table["small"].to_numpy()
        return [logged(table, (draw < probability) * 1.0, "small").proxy_use for draw in draws]

    assert sum(f.interval[0] < 0.12 < f.interval[1] for f in findings(0.12)) >= 98
    difference = np.median([f.detectable for f in findings(0)])
    assert sum(f.status == "found" for f in findings(difference)) >= 92
