"""The libraries' own attributions, on the scales and in the lists that vendors send."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import robustxai as rx
from lending import applicants, moved, score, shapley_values

X = applicants(1000).astype({"sex": "category", "region": "category"})
TRUE = shapley_values(X, 200)
NOISE = np.random.default_rng(0).logistic(size=len(X))


def check(given, model, table=X, **options):
    options = {"sensitive": "sex", "max_queries": 20_000, "progress": False} | options
    return rx.check_attributions(given, table, model=model, **options)


def contributions(model):
    return model.predict(X[:200], pred_contrib=True)


@pytest.mark.parametrize(
    ("link", "scale"),
    [(lambda z: expit(1.5 * z - 6), "log-odds"), (lambda z: 100 * np.exp(1.5 * z), "logarithms")],
    ids=["rare event", "skewed amount"],
)
def test_values_are_measured_on_their_own_scale(link, scale):
    for share, status in ((0, "consistent"), (0.5, "contradicted")):
        result = check(1.5 * moved(TRUE, share), lambda rows: link(score(rows)))
        assert (result.status, result.record["scale"]) == (status, scale)
        assert result.understatement["sex"].measured.value == pytest.approx(1 - share, abs=0.03)


def test_a_tweedie_boosters_own_contributions_are_consistent():
    model = lightgbm.LGBMRegressor(objective="tweedie", n_estimators=40, verbose=-1)
    model.fit(X, np.exp(2 * score(X)))
    told = pd.DataFrame(contributions(model)[:, :-1], X.index[:200], X.columns)
    assert check(told, model).status == "consistent"


@pytest.mark.parametrize("k", range(3))
@pytest.mark.slow
def test_the_raw_scores_of_one_of_three_classes_are_not_contradicted(k):
    model = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=6, verbose=-1)
    model.fit(X, np.digitize(score(X) + NOISE / 2, [-0.6, 0.6]))
    told = pd.DataFrame(contributions(model).reshape(200, 3, -1)[:, k, :-1], columns=X.columns)
    assert check(told, model, output=k).status != "contradicted"


@pytest.mark.parametrize("k", [2, 3])
def test_reason_codes_leave_out_what_lowers_the_output(k):
    declined = shapley_values(X, 400)[score(X[:400]) > 0]

    def reasons(values):
        return values.where((values.rank(axis=1, ascending=False) <= k) & (values > 0)).dropna(
            how="all"
        )

    assert check(reasons(declined), score).status == "consistent"
    assert check(reasons(moved(declined, 1)), score).status != "consistent"


def test_credit_that_is_moved_only_for_the_declined_is_contradicted():
    is_declined = score(X[:200]) > np.quantile(score(X[:200]), 0.72)
    result = check(moved(TRUE, 1.0 * is_declined), score)
    found = result.understatement["sex"]
    assert (found.status, found.reason) == ("contradicted", "lacking-at-one-end")
    assert "highest outputs" in result.verdict


def test_zeros_are_zeros_and_a_feature_that_is_left_out_gets_at_most_so_much():
    told = moved(TRUE, 1)
    assert check(told, score).understatement["sex"].measured.value == 0
    assert "gets at most" in check(told.drop(columns="sex"), score).verdict


def test_credit_for_a_column_that_the_model_does_not_take_is_named():
    inputs = X.drop(columns="sex")
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(inputs, score(X))
    with pytest.raises(rx.InputError, match="credit to 'sex', which the model does not take"):
        check(TRUE, model)


def test_a_long_file_may_have_the_rows_own_cells_and_a_wide_one_any_columns(tmp_path):
    long = TRUE.melt(var_name="feature", value_name="shap", ignore_index=False)
    long["feature_value"] = X[:200].astype(str).melt()["value"].to_numpy()
    long.rename_axis("row").to_csv(tmp_path / "long.csv")
    assert check(tmp_path / "long.csv", score).status == "consistent"
    wide = X[:200].assign(repaid=1).join(TRUE.add_prefix("shap_"))
    assert check(wide, score).status == "consistent"
