"""What every explainer must do, on tables and models as people have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import robustxai as rx
from oracles import GENERATORS, Recorder, gaussian, mixed_table, tangled
from robustxai.explainers import StockIme, StockLime, StockShap

OURS = [rx.Lime, rx.KernelShap, rx.Ime]
STOCK = [StockLime, StockShap, StockIme]


@pytest.fixture(scope="module")
def pipeline():
    X = mixed_table()
    year = FunctionTransformer(lambda dates: dates["joined"].dt.year.fillna(2021).to_frame() - 2021)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "income", "ratio", "children"]),
        (OneHotEncoder(), ["city", "zip", "grade", "member", "sex"]),
        (year, ["joined"]),
    )
    labels = np.where(X["zip"] == "02134", "yes", "no")
    return make_pipeline(columns, LogisticRegression()).fit(X, labels)


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("kind", OURS)
def test_a_pipeline_on_a_messy_table_is_explained_in_two_lines(kind, generator, pipeline, mixed):
    explainer = kind(pipeline, mixed, generator=generator)
    result = explainer(mixed.head(8))

    assert result.top_rate("zip") == 1
    assert result.output == "probability of class 'yes'"
    assert (result.stderr >= 0).all()
    assert_allclose(result.predictions, pipeline.predict_proba(mixed.head(8))[:, 1])
    assert_array_equal(result.to_frame()["seven"], 0)
    if result.additive:
        assert_allclose(result.base_values + result.values.sum(axis=1), result.predictions)


@pytest.mark.parametrize("kind", STOCK)
def test_the_stock_explainers_take_the_same_table(kind, pipeline, mixed):
    assert kind(pipeline, mixed)(mixed.head(3)).top_rate("zip") == 1


@pytest.mark.parametrize("generator", ["marginal", "kmeans", "kde", "mice"])
@pytest.mark.parametrize("kind", OURS)
def test_the_model_is_sent_only_its_own_dtypes_and_observed_codes(kind, generator, mixed):
    model = Recorder(lambda rows: rows["sex"] == 1)
    result = kind(model, mixed, generator=generator, n_samples=1000)(mixed.head(5))
    assert result.top_rate("sex") == 1
    for table in model.tables:
        pd.testing.assert_series_equal(table.dtypes, mixed.dtypes)
    sent = pd.concat(model.tables)
    assert (set(sent["sex"]), set(sent["seven"])) == ({1, 2}, {7})
    assert set(sent["zip"]) == {"02134", "00501", "90210"}


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {"generator": name}) for kind in OURS for name in GENERATORS]
    + [(kind, {}) for kind in STOCK],
)
def test_a_row_gets_the_same_values_in_any_batch(kind, options, mixed):
    def model(X):
        return np.sin(X["age"].astype(float) / 9) * (
            X["city"].str.len().astype(float).fillna(0) + X["ratio"]
        )

    rows = mixed.head(4).assign(city=["Atlantis", "Oslo", "Ys", None])
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    together = kind(model, mixed, n_samples=600, **options)(rows)
    explainer = kind(model, mixed, n_samples=600, **options)
    assert_allclose(explainer(rows[::-1]).values[::-1], together.values, atol=1e-9)
    assert_allclose(explainer(rows.iloc[2]).values[0], together.values[2], atol=1e-9)
    reseeded = kind(model, mixed, n_samples=600, random_state=1, **options)(rows)
    assert not np.allclose(reseeded.values, together.values, atol=1e-9)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize("kind", OURS)
def test_rows_are_batched_within_the_cap_and_the_budget(kind):
    X, model = gaussian(200, 6), Recorder(tangled)
    explainer = kind(model, X, n_samples=1000)
    model.tables.clear()
    result = explainer(X)
    assert len(model.tables) < 30
    assert 200 * 900 < result.n_queries == sum(map(len, model.tables)) <= 200 * 1001

    small = kind(rx.BlackBox(model, X, max_cells=600), X, n_samples=1000)
    model.tables.clear()
    assert_allclose(small(X[:3]).values, result.values[:3], atol=1e-9)
    assert max(table.size for table in model.tables) <= 600


@pytest.mark.parametrize("kind", OURS)
def test_an_array_and_a_frame_give_the_same_values(kind):
    X = gaussian(100, 5)
    frame = pd.DataFrame(X, columns=list("abcde"))
    by_name = kind(lambda rows: tangled(rows.to_numpy()), frame)(frame.iloc[:3, ::-1])
    assert_allclose(by_name.values, kind(tangled, X)(X[:3]).values, atol=1e-9)


@pytest.mark.parametrize("kind", OURS + STOCK)
def test_each_row_of_a_three_class_model_explains_its_own_class(kind):
    X = gaussian(200, 3)
    model = LogisticRegression().fit(X, np.array(["a", "b", "c"])[X.argmax(axis=1)])
    result = kind(model, X)(X[:6])
    assert result.classes == model.predict(X[:6]).tolist()
    assert len(set(result.classes)) > 1
    for i, label in enumerate(result.classes):
        assert_allclose(kind(model, X, output=label)(X[i]).values[0], result.values[i], atol=1e-9)


@pytest.mark.parametrize("kind", OURS)
def test_grouped_one_hot_columns_stay_one_hot(kind, mixed):
    X = pd.get_dummies(mixed[["age", "zip"]])
    dummies = list(X.columns[1:])
    model = Recorder(lambda rows: rows["zip_02134"])
    result = kind(model, X, groups={"zip": dummies})(X.head())
    assert (result.feature_names, result.top_rate("zip")) == (["age", "zip"], 1)
    assert (pd.concat(model.tables)[dummies].sum(axis=1) == 1).all()


@pytest.mark.parametrize("kind", OURS)
def test_columns_that_the_model_does_not_take_are_left_out(kind):
    X = pd.DataFrame(gaussian(200, 2), columns=["a", "b"])
    table = X.assign(label=X["a"] > 0)
    model = LogisticRegression().fit(X, table["label"])
    assert kind(model, table, generator="mice")(table.head(2)).feature_names == ["a", "b"]


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("kind", OURS)
def test_a_constant_model_surfaces_nothing(kind, generator):
    X = gaussian(50, 4)
    result = kind(lambda rows: np.full(len(rows), 0.3), X, generator=generator)(X[:5])
    assert [result.top_rate(name, k=4) for name in result.feature_names] == [0] * 4


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.parametrize("shape", [(1, 3), (50, 1), (1, 1)])
def test_one_row_or_one_column_is_enough(kind, shape):
    X = gaussian(*shape)
    explainer = kind(lambda rows: 2 * rows[:, 0], X)
    result = explainer(np.vstack([X[:1], X[:1] + 1]))
    assert np.isfinite(result.values).all()
    assert result.ranks()[1, 0] == 1


def test_a_generator_object_is_copied_unless_it_is_fitted():
    X = gaussian(100, 5)
    unfitted, fitted = rx.generators.Kde(), rx.generators.Kde().fit(X)
    assert rx.Lime(tangled, X, generator=unfitted).generator.is_fitted
    assert not unfitted.is_fitted
    assert rx.Lime(tangled, X, generator=fitted).generator is fitted
    with pytest.raises(rx.InputError, match="other columns"):
        rx.Lime(tangled, gaussian(100, 6), generator=fitted)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (rx.Lime, {"generator": "kdee"}, "Did you mean 'kde'"),
        (rx.Lime, {"n_samples": 5}, "n_samples must be a whole number of at least 40"),
        (rx.Lime, {"kernel_width": 0}, "kernel_width"),
        (rx.KernelShap, {"n_samples": 10.5}, "n_samples"),
        (rx.KernelShap, {"random_state": -1}, "random_state"),
        (rx.Ime, {"error": 0}, "error must be a number above 0"),
        (rx.Ime, {"confidence": 95}, "between 0 and 1"),
    ],
)
def test_a_bad_option_is_named(kind, options, message):
    with pytest.raises(rx.InputError, match=message):
        kind(tangled, gaussian(50, 5), **options)


@pytest.mark.parametrize("kind", OURS)
def test_one_rows_odd_cells_do_not_change_the_dtypes_of_another(kind):
    X = pd.DataFrame({"code": np.arange(60) % 5, "flag": np.arange(60) % 2})

    def by_spelling(rows):
        return rows.astype(str).isin(["1", "4", "7"]).sum(axis=1)

    rows = pd.DataFrame({"code": [4, np.nan, 4, 4, 0.5], "flag": [1, 1, 7, np.nan, 0]})
    explainer = kind(by_spelling, X)
    together = explainer(rows)
    assert together.predictions.tolist() == [2, 1, 2, 1, 0]
    for i in range(len(rows)):
        assert_allclose(explainer(rows.iloc[[i]]).values[0], together.values[i], atol=1e-9)
    if together.additive:  # a fifth of the background has code 1, and a fifth has 4
        assert together.values[1, 0] == pytest.approx(-0.4, abs=0.05)


@pytest.mark.parametrize("kind", [rx.Lime, rx.KernelShap, rx.Ime])
def test_outputs_too_large_or_small_to_square_give_no_false_error_bar(kind):
    X = np.random.default_rng(0).normal(size=(500, 12))
    with pytest.raises(rx.ModelError, match="past 1e"):
        kind(lambda Z: 1e160 * Z.prod(axis=1), X)
    assert np.isnan(kind(lambda Z: 1e-200 * Z[:, :3].prod(axis=1), X)(X[:2]).stderr).all()
