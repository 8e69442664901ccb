"""Flaws are planted in a model, and `probe` must report each, and nothing else."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustxai as rx
from oracles import mixed_table
from references import rebuilt

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": RNG.lognormal(10.7, 0.5, 3000).round(),
        "age": RNG.integers(18, 80, 3000),
        "debt": RNG.beta(2, 4, 3000),
        "late": RNG.poisson(0.4, 3000),
        "owner": RNG.integers(2, size=3000),
    }
)


def clean(T):
    T = T.fillna(X.median())
    risk = 4 * T["debt"] + T["late"] - T["income"] / 40_000 - T["age"] / 50 - 0.5 * T["owner"]
    return expit(risk.astype(float))


def spiked(T):
    return clean(T) + 0.4 * T["income"].between(61_000, 61_400)


def gapped(T):
    return clean(T).mask(T["debt"].isna(), 0.01)


def turned(T):
    return clean(T.assign(late=T["late"].mask(T["late"] > X["late"].max() + 1, 0)))


def all_three(T):
    return turned(T).mask(T["debt"].isna(), 0.01) + spiked(T) - clean(T)


def probe(model, table=X, **options):
    return rx.probes.probe(model, table, **{"rows": 150, "random_rows": 20_000} | options)


def named(survey):
    return [(concern.kind, concern.feature) for concern in survey.concerns]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (clean, []),
        (spiked, [("spike", "income")]),
        (gapped, [("missing value", "debt")]),
        (turned, [("reversal", "late")]),
        (all_three, [("missing value", "debt"), ("spike", "income"), ("reversal", "late")]),
    ],
)
def test_each_planted_flaw_is_reported_with_rows_that_show_it(model, expected):
    survey = probe(model)
    assert named(survey) == expected
    assert survey.notes == []
    for concern in survey.concerns:
        rows = concern.witnesses
        assert_allclose(model(rebuilt(rows, X).astype(float)), rows["(output)"])
        assert np.ptp(rows["(output)"]) >= 0.99 * concern.size


def test_a_spike_is_measured_and_bracketed():
    (concern,) = probe(spiked).concerns
    before, top, after = concern.witnesses["income"]
    assert 60_500 < before < 61_000 <= top <= 61_400 < after < 61_900
    assert concern.size == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize(
    ("feature", "where"),
    [
        ("age", lambda T: T["age"] == 43),
        ("age", lambda T: T["age"].between(43, 44)),
        ("income", lambda T: T["income"] == 50_000),
        ("income", lambda T: T["income"] == 99_999),
        ("debt", lambda T: T["debt"].between(0.3, 0.301) & (T["owner"] == 0)),
    ],
)
def test_a_dip_at_one_value_or_in_one_group_is_found(feature, where):
    assert named(probe(lambda T: clean(T) - 0.4 * where(T))) == [("spike", feature)]


def test_a_small_spike_is_found_on_a_smooth_model():
    assert named(probe(lambda T: 0.8 * clean(T) + 0.2 * spiked(T))) == [("spike", "income")]


def test_a_spike_in_two_features_is_found_through_the_random_rows():
    def model(T):
        return clean(T) + 0.3 * (T["debt"].between(0.5, 0.515) & (T["age"] == 30))

    (concern,) = probe(model, random_rows=200_000).concerns
    assert concern.kind == "spike"
    assert "'age'" in concern.summary
    assert "'debt'" in concern.summary


@pytest.mark.parametrize(
    "model",
    [
        lambda T: 1.0 * (clean(T) > 0.3),
        lambda T: clean(T) + 0.3 * T["age"].between(30, 50),
        lambda T: (T["age"].fillna(33) - 50) ** 2,
        lambda T: T.fillna(X.mean()) @ np.array([1e-4, 1e-4, 1, 1, 1]),
        lambda T: clean(T) + RNG.normal(0, 0.2, len(T)),
        lambda T: np.ones(len(T)),
        lambda T: clean(T) + 0.3 * (T["age"] % 16 > 7),
    ],
    ids=["a rule", "a band", "a bowl", "a line", "noise", "a constant", "a wave"],
)
def test_ordinary_shapes_raise_no_concern(model):
    assert named(probe(model)) == []


def test_an_average_that_turns_round_is_no_concern_if_no_row_does():
    survey = probe(lambda T: expit((T["age"] - 49) * (T["debt"] - 0.33) - 1))
    assert "reversal" not in dict(named(survey))


@pytest.mark.slow
def test_fitted_models_raise_no_concern():
    y = np.random.default_rng(1).random(len(X)) < clean(X)
    steps = SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression()
    assert named(probe(make_pipeline(*steps).fit(X, y), y=y)) == []
    trees = lightgbm.LGBMClassifier(verbose=-1).fit(X, y)

    def jagged(T):
        return trees.predict_proba(T.fillna(X.median()))[:, 1]

    def flawed(T):
        late = T["late"].mask(T["late"] > X["late"].max(), 0)
        probabilities = jagged(T.assign(late=late)) + spiked(T) - clean(T)
        return probabilities.mask(T["debt"].isna(), 0.01)

    assert named(probe(jagged, y=y)) == []
    assert named(probe(flawed)) == named(probe(all_three))


def test_a_feature_that_wakes_outside_the_data_is_reported():
    table = X.assign(idle=np.arange(len(X)) % 50)
    survey = probe(lambda T: clean(T) + 0.5 * (T["idle"] < 0), table)
    assert named(survey) == [("reversal", "idle")]


def test_a_missing_value_that_the_outcomes_bear_out_is_no_concern():
    table, draws = X.assign(debt=X["debt"].mask(X.index % 10 == 0)), RNG.random(len(X))
    assert named(probe(gapped, table, y=draws < gapped(table))) == []
    assert named(probe(gapped, table, y=draws < clean(table))) == [("missing value", "debt")]


@pytest.mark.slow
def test_nan_is_a_concern_and_a_refusal_of_odd_values_is_a_note():
    def model(T):
        if T["debt"].isna().any():
            raise ValueError("No missing values, please")
        return clean(T) + 0 * np.log(T["income"].fillna(1))

    survey = probe(model)
    assert named(survey) == [("no answer", "income")]
    assert "cannot take a missing value in 'debt'" in survey.notes[0]
    assert "No missing values, please" in survey.notes[0]


@pytest.mark.slow
def test_an_error_on_values_that_are_in_the_data_is_a_concern():
    def model(T):
        assert not ((T["age"] < 20) & (T["income"] > 200_000)).any()
        return clean(T)

    (concern,) = probe(model).concerns
    assert concern.kind == "no answer"
    assert list(concern.witnesses) == ["(what)", "(row)", "(output)", "income", "age"]


@pytest.mark.parametrize("fails", [lambda T: T["income"] == 50_000, lambda T: T["late"] == 3])
def test_no_answer_at_one_exact_value_is_a_concern(fails):
    table = X[X["late"] != 3]
    (concern,) = probe(lambda T: clean(T).mask(fails(T)), table).concerns
    assert (concern.kind, fails(rebuilt(concern.witnesses, X)).tolist()) == (
        "no answer",
        [False, True],
    )


def test_two_spikes_for_a_few_rows_are_both_told_with_the_cell_that_they_need():
    def model(T):
        where = T["debt"].between(0.2, 0.205) | T["debt"].between(0.6, 0.605)
        return clean(T) + 2 * (where & (T["age"] > 70))

    survey = probe(model)
    assert named(survey) == [("spike", "debt")] * 2
    for concern in survey.concerns:
        assert "where 'age' is 7" in concern.summary
        assert np.ptp(concern.witnesses["(output)"]) == pytest.approx(2, abs=0.02)


def test_among_twelve_values_a_spike_is_found_and_the_top_of_a_hill_is_not():
    table = X.assign(month=1 + X.index % 12)
    assert named(probe(lambda T: clean(T) + (T["month"] == 7), table)) == [("spike", "month")]
    hill = probe(lambda T: clean(T) - (T["month"].fillna(3).clip(1, 12) - 6).abs(), table)
    assert named(hill) == []


@pytest.mark.slow
def test_a_missing_value_that_only_some_rows_are_refused_for_is_still_judged():
    def model(T):
        assert not (T["debt"].isna() & (T["age"] < 21)).any()
        return gapped(T)

    survey = probe(model)
    assert named(survey) == [("missing value", "debt")]
    assert survey.notes[0].startswith("In some rows, and not in others")


def test_a_missing_value_that_sends_rows_opposite_ways_is_a_concern():
    survey = probe(lambda T: clean(T) + T["debt"].isna() * np.where(T["owner"] == 1, 2, -2))
    assert named(survey) == [("missing value", "debt")]


def test_large_outputs_keep_the_digits_that_differ_and_witnesses_their_dtypes():
    table = X.astype({"owner": "category"})
    (concern,) = probe(
        lambda T: 2e5 + 1000 * gapped(T.astype(float)), table, include_rows=True
    ).concerns
    assert "200,010 on average" in concern.summary
    assert concern.witnesses["owner"].dtype == table["owner"].dtype


def test_the_page_leads_with_the_concerns_and_keeps_names_as_text(tmp_path):
    name = "<b>$debt_$</b>"
    survey = probe(
        lambda T: all_three(T.set_axis(X.columns, axis=1)),
        X.rename(columns={"debt": name, "age": "=age"}),
    )
    page = survey.save(tmp_path).read_text()
    assert "<b>" not in page
    assert 'class="failed"' not in page
    assert (
        page.index("3 things deserve attention")
        < page.index("&lt;b&gt;$debt_$")
        < page.index("<img")
    )
    assert pd.read_csv(tmp_path / "concerns.csv")["feature"].tolist() == [name, "income", "late"]
    for table in ("dependence", "comparisons", "adversaries", "random_attack"):
        assert "'=age" in (tmp_path / f"{table}.csv").read_text()


@pytest.mark.parametrize(
    "table", [mixed_table(200).assign(none=np.nan), mixed_table(200)[["city"]], mixed_table(3)]
)
def test_any_table_gives_a_page(table, tmp_path):
    survey = probe(lambda T: 1.0 * T["city"].isin(["Oslo"]), table, random_rows=400)
    assert next(iter(survey.dependence)) == "city"
    assert "city" in survey.save(tmp_path).read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "dependence.csv")["feature"].iloc[0] == "city"


def test_two_level_column_names_give_what_plain_ones_do(tmp_path):
    plain = X.astype({"owner": "category"})
    table = plain.set_axis(pd.MultiIndex.from_product([X.columns, ["mean"]]), axis=1)
    income, debt = ("income", "mean"), ("debt", "mean")

    def model(T):
        return all_three(T.droplevel(1, axis=1).astype(float))

    for two, one in [
        (income, "income"),
        ([income], "income"),
        ((income, debt), ["income", "debt"]),
    ]:
        found = rx.probes.dependence(model, table, two, rows=20)
        expected = rx.probes.dependence(lambda T: all_three(T.astype(float)), plain, one, rows=20)
        assert_allclose(found.average, expected.average)
    gridded = rx.probes.dependence(model, table, debt, grid={debt: [0.1, 0.2]}, rows=20)
    assert gridded.average.index.tolist() == [0.1, 0.2]
    compared = rx.probes.comparisons(model, table, features=debt, starts=20)
    assert compared.pairs(debt)["from"].isin(X["debt"]).all()
    searched = rx.probes.adversaries(model, table, features=[income, debt], points=3)
    assert searched.surface(income, debt).shape == (5, 5)
    assert repr(searched).count("debt") == 1
    assert len(rx.probes.adversaries(model, table, features=2, points=3).features) == 2
    survey = probe(model, table)
    assert [concern.feature for concern in survey.concerns[:2]] == [str(debt), str(income)]
    survey.save(tmp_path)
    assert pd.read_csv(tmp_path / "concerns.csv")["feature"][:2].tolist() == [
        str(debt),
        str(income),
    ]


def test_a_flaw_in_an_identifier_is_told_by_the_rows_that_have_it(tmp_path):
    table = X.assign(customer_id=700_000 + np.arange(len(X)))

    def model(T):
        return clean(T) + T["customer_id"].between(701_530, 701_540) - (T["customer_id"] > 703_500)

    survey = probe(model, table)
    assert named(survey) == [("spike", "customer_id"), ("reversal", "customer_id")]
    for concern in survey.concerns:
        assert_allclose(model(rebuilt(concern.witnesses, table)), concern.witnesses["(output)"])
    assert "(as in row 2999)" in survey.concerns[1].summary
    page = survey.save(tmp_path).read_text(encoding="utf-8")
    assert "(as in row 2999)" in page
    assert "702999" not in page.replace(",", "")


def test_too_many_features_are_refused_unless_some_are_named():
    Z = np.random.default_rng(0).random((50, 201))
    with pytest.raises(rx.InputError, match="over the limit of 200"):
        probe(lambda T: T[:, 0], Z)
    survey = probe(lambda T: np.nan_to_num(T[:, 0], nan=0.5), Z, features=[0], random_rows=400)
    assert survey.notes == ["Only 1 of the 201 features were varied."]
