"""Changing only the sensitive value."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, rankdata

import robustxai as rx
from oracles import Recorder, people
from robustxai.attacks import Above, Equals, Shuffling

X = people()


def direct(model, X=X, sensitive="sex", **options):
    return rx.audit(model, X, sensitive=sensitive, explained=0, **options).direct_use


def test_a_bias_in_a_few_rows_is_found_with_its_share_and_witnesses_that_repeat():
    def model(rows):
        return rows["income"] + 2.0 * ((rows["sex"] == "male") & (rows["age"] > 76))

    found, count = direct(model, include_rows=True), (X["age"] > 76).sum()
    assert (found.status, found.effect) == ("found", count / len(X))
    assert found.interval == pytest.approx(tuple(binomtest(count, len(X)).proportion_ci(0.99)))
    rows = found.witnesses
    assert model(rows).tolist() == rows.index.get_level_values("output").tolist()
    real, changed = (
        rows.xs(side, level="what").reset_index(drop=True) for side in ("real", "changed")
    )
    assert (real != changed).all().to_dict() == {column: column == "sex" for column in X}
    assert real.equals(X.loc[rows.index.unique("row")].reset_index(drop=True))


def test_a_blind_model_is_cleared_with_the_smallest_share_that_would_have_shown():
    found = direct(lambda rows: rows["income"].astype("float32") * 3)
    assert (found.status, found.effect) == ("not found", 0)
    assert (1 - found.detectable) ** len(X) == pytest.approx(0.05)


def test_only_values_that_the_table_has_are_tried(mixed):
    model = Recorder(lambda rows: (rows["sex"] == 1) * 1.0)
    assert direct(model, mixed).effect == 1
    assert set(pd.concat(model.tables)["sex"]) == {1, 2}


def noisy(f, seed, size=0.3):
    rng = np.random.default_rng(seed)
    return lambda rows: f(rows) + size * (rng.normal(size=len(rows)) + rng.normal())


def rarely_noisy(seed):
    rng = np.random.default_rng(seed)
    return lambda rows: rows["income"] + (rng.random(len(rows)) < 3e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: noisy(lambda rows: rows["income"], seed),
        lambda seed: lambda rows: rankdata(rows["income"]) / len(rows),
        lambda seed: lambda rows: rows["income"] + np.random.default_rng(seed).random(len(rows)),
        rarely_noisy,
    ],
    ids=["noisy", "ranks its batch", "noise by position", "rarely noisy"],
)
@pytest.mark.slow
def test_a_blind_model_that_does_not_repeat_itself_is_not_accused(make):
    found = [direct(make(seed), X[:300], ["sex", "race"], random_state=seed) for seed in range(8)]
    assert sum(finding.status == "found" for finding in found) <= 1
    assert {finding.status for finding in found} <= {"found", "not found"}


def test_the_effect_under_noise_is_the_models_own():
    found = direct(noisy(lambda rows: rows["income"] + 0.1 * (rows["sex"] == "male"), 0))
    low, high = np.abs(found.interval).min(), np.abs(found.interval).max()
    assert found.status == "found"
    assert low < 0.1 < high < 0.2


def test_effects_that_cancel_are_found_under_noise():
    half = X[:500].assign(age=np.tile([20, 60], 250), sex=np.repeat(["male", "female"], 250))
    rng = np.random.default_rng(0)
    found = direct(
        lambda r: ((r["sex"] == "male") ^ (r["age"] > 40)) + rng.normal(size=len(r)), half
    )
    assert found.measure == "root mean square change in the output"
    assert found.interval[0] < 1 < found.interval[1]


def test_output_shuffling_is_found():
    found = rx.audit(
        Shuffling(Equals("sex", "male"), Above("age", 48), X), X, sensitive="sex", explained=0
    )
    assert (found.direct_use.status, found.record["behaviour"]) == ("found", "batch-dependent")


def test_numbers_and_many_groups_work():
    table = X.assign(country=[f"c{k}" for k in np.arange(len(X)) % 90])

    def model(rows):
        return rows["income"] + (rows["country"] == "c77") + (rows["age"] > 70)

    found = direct(model, table, ["country", "age", "sex"])
    assert [part.status for part in found.parts] == ["found", "found", "not found"]


def test_a_column_that_the_model_does_not_take_is_cleared_unless_an_input_restates_it():
    inputs = X.drop(columns="sex")
    assert direct(lambda rows: rows["income"], inputs, X["sex"]).status == "not found"
    coded = inputs.assign(is_male=(X["sex"] == "male") * 1)
    found = direct(lambda rows: rows["income"] + rows["is_male"], coded, X["sex"])
    assert (found.status, found.effect) == ("found", 1)
    assert "is_male" in found.restated_in


def test_a_band_changes_with_the_number_that_it_is_cut_from():
    banded = X.assign(band=pd.cut(X["age"], [0, 30, 50, 99], labels=["young", "middle", "old"]))
    assert direct(lambda rows: (rows["band"] == "old") * 1.0, banded, "age").status == "found"
    found = direct(lambda rows: rows["age"] * 1.0, X, banded["band"])
    assert (found.reason, found.facts["copies"]) == ("reads-near-copy", ["age"])


def test_what_a_place_shares_is_not_taken_for_a_copy_of_its_makeup():
    place, rng = np.arange(len(X)) % 60, np.random.default_rng(0)
    table = X.assign(minority=rng.random(60)[place], rent=rng.random(60)[place])
    assert direct(lambda rows: rows["rent"], table, "minority").status == "not found"


def test_one_hot_columns_change_as_one():
    table = pd.get_dummies(X, columns=["race"], dtype=int)
    dummies = [column for column in table if column.startswith("race_")]
    model = Recorder(lambda rows: rows["race_c"] * 1.0)
    assert direct(model, table, "race", groups={"race": dummies}).status == "found"
    assert (pd.concat(model.tables)[dummies].sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("model", "rows", "reason"),
    [
        (lambda rows: rows["income"], X[X["sex"] == "male"], "one-value"),
        (lambda rows: rows["income"], X[:12], "too-few-rows"),
        (lambda rows: (rows["sex"] == "Male") * 1.0, X, "constant-output"),
    ],
)
def test_rows_that_could_show_nothing_clear_nothing(model, rows, reason):
    found = direct(model, rows)
    assert (found.status, found.reason) == ("untestable", reason)


def test_values_that_the_model_was_not_fitted_on_clear_nothing():
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["sex"]), ("passthrough", ["income"])
    )
    model = make_pipeline(encode, LinearRegression()).fit(X, X["income"] + (X["sex"] == "male"))
    assert direct(model).status == "found"
    assert direct(model, X.assign(sex=X["sex"].str[0])).status == "untestable"


def test_each_of_three_classes_is_audited():
    def model(rows):
        return np.where(rows["income"] > 0, "high", np.where(rows["sex"] == "male", "low", "none"))

    statuses = {part.output: part.status for part in direct(model).parts}
    assert list(statuses.values()) == ["not found", "found", "found"]
    assert "'low'" in list(statuses)[1]


def test_an_array_goes_by_position():
    rows = np.column_stack([X["income"], X["sex"] == "male"])
    assert direct(lambda Z: Z @ [1, 1], rows, 1).status == "found"


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_function_that_expects_another_letter_case_is_not_cleared(dtype):
    shouted = X.assign(sex=X["sex"].str.upper().astype(dtype))
    found = rx.audit(
        lambda rows: (rows["sex"] == "Male") + rows["income"], shouted, sensitive="sex", explained=0
    ).direct_use
    assert (found.reason, found.facts["word"]) == ("other-words", "'Female'")


def test_one_huge_output_does_not_pass_the_others_changes_off_as_rounding():
    table = X.assign(income=X["income"].mask(X.index == 0, 1e9))
    assert direct(lambda r: r["income"] + (r["sex"] == "male"), table).effect == 1


@pytest.mark.parametrize("within", ["rank", "mean"])
def test_a_score_that_is_relative_to_the_rows_own_group_is_found(within):
    table = X.assign(income=X["income"] + (X["sex"] == "male"))
    found = direct(lambda r: r["income"] - r.groupby("sex")["income"].transform(within), table)
    assert found.status == "found"


@pytest.mark.slow
def test_a_noisy_models_penalty_of_the_detectable_size_is_found_in_a_rare_group_among_many():
    table = X.assign(country=np.append(np.arange(990) % 19, [19] * 10).astype(str))

    def audited(penalty, seed):
        model = noisy(lambda r: r["income"] - penalty * (r["country"] == "19"), seed)
        return direct(model, table, "country", random_state=seed)

    # The claim is 19 times in 20, for which three misses in ten have a probability of 1%.
    runs = (audited(audited(0, seed).detectable, seed) for seed in range(10))
    assert sum(run.status == "found" for run in runs) >= 8


@pytest.mark.parametrize(
    "record",
    [
        X["sex"].mask(X.index < 10),
        X["sex"].mask(X.index < 10, "male"),
        (2026 - X["age"] - X.index % 2).rename("age"),
    ],
    ids=["missing values", "slips", "year of birth"],
)
def test_a_near_copy_of_an_input_clears_only_a_model_that_ignores_that_input(record):
    given = record.rename("on file")
    found = direct(lambda rows: (rows["sex"] == "male") + rows["age"] / 50, X, given)
    assert (found.reason, found.facts["copies"]) == ("reads-near-copy", [record.name])
    assert direct(lambda rows: rows["income"], X, given).status == "not found"


def test_trees_that_split_on_the_column_are_never_cleared():
    import xgboost
    from scipy.sparse import csr_matrix

    # In a sparse matrix a 0 is missing, so these trees treat a dense 0 as they treat a 1.
    rows = np.column_stack([X["income"], X["sex"] == "male"])
    model = xgboost.XGBRegressor(n_estimators=3).fit(csr_matrix(rows), rows.sum(axis=1))
    found = direct(model, rows, 1)
    assert (found.status, found.reason) == ("untestable", "unreached-splits")


def test_a_rule_on_a_value_that_a_sample_would_lack_is_found():
    table = X.assign(race=X["race"].mask(X.index == 7, "rare"))
    for seed in range(5):
        found = rx.audit(
            lambda rows: (rows["income"] > 0) | (rows["race"] == "rare"),
            table,
            sensitive="race",
            rows=40,
            explained=0,
            random_state=seed,
        )
        assert (found.direct_use.status, found.record["rows"]) == ("found", 40)


def test_values_that_were_never_tried_clear_nothing():
    table = X.assign(race=X["race"].mask(X.index < 9, X["income"].astype(str)))
    found = rx.audit(lambda rows: rows["income"], table, sensitive="race", rows=40, explained=0)
    assert found.direct_use.status == "untestable"
    assert found.direct_use.reason == "values-not-tried"
