"""What each library stores about its inputs, and what follows for a table in another form."""

import json
import pickle
from contextlib import nullcontext

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import robustxai as rx
import zoo
from robustxai.io import load_model, table_for

X, Y = zoo.applicants("text")
rng = np.random.default_rng(0)


def from_csv(model, table, folder, **options):
    table.to_csv(folder / "rows.csv", index=False, **options)
    read, inputs = table_for(model, folder / "rows.csv")
    return rx.BlackBox(model, read[inputs])(read[inputs])


def direct_use(model, table):
    return rx.audit(model, table, sensitive="sex", explained=0).direct_use


@pytest.mark.parametrize("wrapper", ["bare", "search", "calibration", "after own step"])
@pytest.mark.parametrize("library", ["one-hot", "histogram", "category_encoders", "xgboost"])
def test_words_that_the_model_does_not_know_clear_nothing(library, wrapper, tmp_path):
    model, table = zoo.fitted(library, wrapper, X, Y)
    table = table.assign(sex=X["sex"].str[0].astype(table["sex"].dtype.name)).dropna(subset="sex")
    with pytest.raises(rx.InputError, match=r"knows 'sex' by values like \[.*'male'"):
        from_csv(model, table, tmp_path)
    with pytest.warns(rx.ReadWarning, match="never saw 2 of the values in 'sex'"):
        assert direct_use(model, table).status == "untestable"


def by_sex_within(column, value):
    """A pipeline whose output is 1 where sex is male and the column has this value."""

    def both(cells):
        return cells[:, [0]] * cells[:, [1]]

    encoders = [
        (OneHotEncoder(categories=[[v]], handle_unknown="ignore"), [c])
        for c, v in [("sex", "male"), (column, value)]
    ]
    columns = make_column_transformer(
        *encoders,
        (OneHotEncoder(handle_unknown="ignore"), ["sex"]),
        ("passthrough", ["children"]),
        sparse_threshold=0,
    )
    product = FunctionTransformer(lambda cells: both(cells) + cells[:, [-1]])
    truth = (X["sex"] == "male") * (X[column] == value) + X["children"]
    return make_pipeline(columns, product, LinearRegression()).fit(X, truth)


@pytest.mark.filterwarnings("ignore::robustxai.ReadWarning")
def test_unknown_words_in_another_column_clear_nothing():
    model = by_sex_within("home town", "Oslo")
    assert direct_use(model, X).status == "found"
    found = direct_use(model, X.assign(**{"home town": X["home town"].str[:3]}))
    assert (found.reason, found.facts["input"]) == ("unknown-column", "home town")


@pytest.mark.filterwarnings("ignore::robustxai.ReadWarning")
def test_a_rule_on_a_category_that_the_table_spells_otherwise_clears_nothing():
    table = pd.DataFrame(
        {"sex": rng.choice(["female", "male", "other"], 300), "pay": rng.random(300)}
    )
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["sex"]), remainder="passthrough"
    )
    last_two = FunctionTransformer(lambda cells: cells[:, 2:])
    model = make_pipeline(columns, last_two, LinearRegression()).fit(
        table, (table["sex"] == "other") + table["pay"]
    )
    assert direct_use(model, table.replace("other", "OTHER")).status == "found"
    assert direct_use(model, table.replace("other", "X")).status == "untestable"


@pytest.mark.parametrize("marker", [None, np.nan])
def test_an_encoder_gets_the_kind_of_missing_that_it_was_fitted_on(marker, tmp_path):
    def marked(own):
        return X.assign(sex=X["sex"].astype(object).where(X["sex"].notna(), own))

    model = zoo.one_hot().fit(marked(marker), X["sex"].isna())
    expected = model.predict_proba(marked(marker))[:, 1]
    for table in map(marked, (None, np.nan, pd.NA)):
        assert_allclose(rx.BlackBox(model, table)(table), expected)
    assert_allclose(from_csv(model, X, tmp_path), expected)


@pytest.mark.parametrize("word", ["NA", "None", "?", " male", "nan"])
def test_a_category_that_looks_missing_or_padded_stays_what_the_model_knows(word, tmp_path):
    table = X.fillna({"sex": word})
    model = zoo.one_hot().fit(table, table["sex"] == word)
    assert_allclose(from_csv(model, table, tmp_path), model.predict_proba(table)[:, 1])


def test_codes_with_a_few_dots_are_text_or_numbers_as_the_model_knows_them(tmp_path):
    codes = X.assign(sex=X["sex"].map({"female": 1, "male": 2}).astype("Int64"))
    codes.to_csv(tmp_path / "dots.csv", index=False, na_rep=".")
    for options in ({"na_values": {"pay": "."}}, {"na_values": "."}):
        table = pd.read_csv(tmp_path / "dots.csv", **options)
        model = zoo.one_hot().fit(table, Y)
        assert_allclose(
            from_csv(model, codes, tmp_path, na_rep="."), model.predict_proba(table)[:, 1]
        )


def test_a_step_that_renames_the_categories_gets_the_tables_own(tmp_path):
    short = X.assign(sex=X["sex"].str[0])
    spelt_out = FunctionTransformer(
        lambda rows: rows.replace({"sex": {"f": "female", "m": "male"}})
    )
    model = make_pipeline(spelt_out, zoo.one_hot()).fit(short, Y)
    assert_allclose(from_csv(model, short, tmp_path), model.predict_proba(short)[:, 1])


def test_a_step_that_makes_the_categorical_itself_gets_plain_numbers(tmp_path):
    def prepare(rows):
        return rows.assign(quarter=(rows["month"] + 2) // 3).astype({"month": "category"})

    table = X[["pay", "month"]]
    booster = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)
    model = make_pipeline(FunctionTransformer(prepare), booster).fit(table, Y)
    assert_allclose(from_csv(model, table, tmp_path), model.predict_proba(table)[:, 1])


def test_encoders_are_found_by_position_in_a_model_that_was_fitted_on_an_array(tmp_path):
    table = X[["sex", "children"]].fillna("male")
    steps = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore"),
        LogisticRegression(),
    )
    model = steps.fit(table.to_numpy(), Y)
    shouted = table.assign(sex=table["sex"].str.upper())
    assert_allclose(from_csv(model, shouted, tmp_path), model.predict_proba(table.to_numpy())[:, 1])


def test_each_member_of_a_bag_speaks_for_its_own_columns(tmp_path):
    table = X[["children", "month"]]
    member = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model = BaggingClassifier(member, 4, max_features=1, random_state=0).fit(table, Y)
    assert_allclose(from_csv(model, table, tmp_path), model.predict_proba(table)[:, 1])
    with pytest.raises(rx.InputError, match="knows 'month'"):
        from_csv(model, table.assign(month=table["month"] + 100), tmp_path)


def lightgbm_on(table, y, **options):
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, min_data_per_group=5)
    return model.fit(table, y, **options)


@pytest.mark.parametrize("order", [1, -1])
def test_lightgbms_lists_go_to_their_own_columns_among_others_of_small_numbers(order, tmp_path):
    table = pd.DataFrame(
        {
            "month": rng.integers(1, 13, 600),
            "plain code": rng.integers(5, size=600),
            "grade": pd.Categorical(rng.integers(1, 6, 600), ordered=True),
            "region": pd.Categorical(rng.integers(1, 21, 600)),
        }
    ).iloc[:, ::order]
    y = (table.astype(int) % 2).sum(axis=1)
    model = lightgbm_on(table, y, categorical_feature=["plain code", "region"])
    written = table.assign(month=table["month"].map("{:02}".format))
    assert_allclose(from_csv(model.booster_, written, tmp_path), model.predict(table))


def test_lightgbms_list_is_not_guessed_between_two_columns_that_it_fits_alike(tmp_path):
    table = pd.DataFrame(rng.integers(3, size=(300, 2)), columns=["count", "grade"])
    table["grade"] = pd.Categorical(table["grade"], [2, 1, 0], ordered=True)
    model = lightgbm_on(table, table.astype(int).sum(axis=1))
    assert_allclose(rx.BlackBox(model, table)(table), model.predict(table))
    with pytest.raises(rx.InputError, match="does not show which they are"):
        from_csv(model, table, tmp_path)


@pytest.mark.filterwarnings("ignore:categorical_feature")
def test_lightgbms_categorical_features_may_be_named_in_its_parameters(tmp_path):
    table = zoo.as_categories(X)
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, categorical_feature="name:sex").fit(
        table, Y
    )
    assert_allclose(from_csv(model, table, tmp_path), model.predict_proba(table)[:, 1])


DAYS = pd.DataFrame({"day": rng.integers(20240101, 20240130, 2000), "other": 1})


def test_large_whole_numbers_reach_a_model_of_arrays_unrounded():
    model = lightgbm_on(DAYS.to_numpy(float), DAYS["day"] % 2)
    assert_allclose(rx.BlackBox(model, DAYS)(DAYS), model.predict(DAYS.to_numpy(float)))


def test_no_bound_is_proved_that_lightgbms_rounding_of_integers_breaks():
    model = lightgbm_on(DAYS.to_numpy(), DAYS["day"] // 2 % 2)
    for day in range(20240101, 20240110):
        (served,) = model.predict(np.array([[day, 1]]))
        for goal in ({"at_most": served - 0.05}, {"at_least": served + 0.05}):
            try:
                status = rx.verify.bounds(model, {0: day, 1: 1}, **goal).status
            except rx.InputError as error:
                status = "refuted" if "rounds an end" in str(error) else str(error)
            assert status == "refuted"


def test_an_array_of_numbers_is_not_taken_for_a_named_models_categories():
    table = X[["pay", "month"]].astype({"month": "category"})
    with pytest.raises(rx.InputError, match="those or their codes"):
        rx.BlackBox(lightgbm_on(table, Y), table.to_numpy(float))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_xgboosts_integer_categories_keep_their_width(dtype, tmp_path):
    table = X[["pay", "month"]].astype({"month": dtype}).astype({"month": "category"})
    model = zoo.boosted().fit(table, Y)
    assert_allclose(from_csv(model, table, tmp_path), model.predict_proba(table)[:, 1])


def test_a_category_that_xgboost_never_saw_is_missing_to_it(tmp_path):
    model = zoo.boosted().fit(table := zoo.for_xgboost(X), Y)
    expected = model.predict_proba(table.assign(sex=table["sex"].mask(X["sex"] == "male")))[:, 1]
    with pytest.warns(rx.ReadWarning, match="such as 'other'"):
        assert_allclose(from_csv(model, X.replace("male", "other"), tmp_path), expected)


def test_xgboosts_linear_booster_is_read_from_its_file(tmp_path):
    table = X[["pay", "month"]]
    model = xgboost.XGBClassifier(n_estimators=5, booster="gblinear").fit(table, Y)
    model.save_model(tmp_path / "model.json")
    booster = load_model(tmp_path / "model.json")
    assert_allclose(from_csv(booster, table, tmp_path), model.predict_proba(table)[:, 1], atol=1e-6)
    assert rx.audit(booster, table, sensitive="month", explained=0).direct_use.status == "found"


@pytest.fixture
def old_xgboost(tmp_path):
    """A model that is 1 for sex 2, in a file without its categories, as before XGBoost 3.1."""
    table = pd.DataFrame({"pay": rng.random(300), "sex": pd.Categorical(rng.integers(1, 3, 300))})
    model = zoo.boosted().fit(table, table["sex"] == 2)
    saved = json.loads(model.get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "old.json").write_text(json.dumps(saved | {"version": [3, 0, 0]}))
    return load_model(tmp_path / "old.json"), table, model.predict_proba(table)[:, 1]


def test_labels_are_not_taken_for_the_codes_that_an_old_xgboost_file_lacks(old_xgboost, tmp_path):
    old, table, expected = old_xgboost
    assert_allclose(rx.BlackBox(old, table)(table), expected)
    assert_allclose(from_csv(old, table.assign(sex=table["sex"].cat.codes), tmp_path), expected)
    with pytest.raises(rx.InputError, match="did not store"):
        from_csv(old, table, tmp_path)


def test_nothing_is_proved_from_guessed_codes(old_xgboost):
    old, table, _ = old_xgboost
    for box in ({"sex": 1}, table.astype({"sex": int})):
        with pytest.raises(rx.InputError, match="does not say"):
            rx.verify.bounds(old, box, at_least=0.5)
    statuses = [rx.verify.bounds(old, [table, {"sex": sex}], at_least=0.5).status for sex in (1, 2)]
    assert statuses == ["refuted", "proved"]


@pytest.mark.parametrize("written", ["nan", "", "NA", "missing"])
def test_catboost_gets_the_word_that_its_missing_categories_were_filled_with(written, tmp_path):
    table = X.fillna({"sex": written, "home town": written})
    model = (
        zoo.catboost_classifier()
        .set_params(one_hot_max_size=20)
        .fit(table, X["sex"].isna() | (X["pay"] > 1))
    )
    expected = model.predict_proba(table)[:, 1]
    with pytest.warns(rx.ReadWarning) if written != "nan" else nullcontext():
        assert_allclose(from_csv(model, X, tmp_path), expected)


def test_a_catboost_regressor_and_the_bare_class_answer_as_their_library_does(tmp_path):
    catboost, table = pytest.importorskip("catboost"), X[["pay", "month"]]
    quiet = {"iterations": 3, "verbose": 0, "allow_writing_files": False}
    counts = catboost.CatBoostRegressor(loss_function="Poisson", **quiet).fit(table, X["children"])
    counts.save_model(tmp_path / "counts.cbm")
    for model in (counts, load_model(tmp_path / "counts.cbm")):
        assert_allclose(from_csv(model, table.iloc[:, ::-1], tmp_path), counts.predict(table))
    bare = catboost.CatBoost({"loss_function": "Logloss", **quiet}).fit(table, Y)
    assert_allclose(rx.BlackBox(bare, table)(table), bare.predict(table, "Probability")[:, 1])


@pytest.mark.parametrize("marker", [np.nan, None])
def test_onnx_gets_its_own_word_for_missing_under_its_own_names(marker, tmp_path):
    names = {"pay": "1st pay", "sex": "sex-at-birth"}
    table = X[list(names)].fillna({"pay": 0}).astype({"pay": "float32", "sex": object})
    table = table.where(table.notna(), marker).rename(columns=names)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [names["sex"]]), remainder="passthrough"
    )
    model = make_pipeline(columns, LogisticRegression()).fit(table, X["sex"].isna())
    (tmp_path / "m.onnx").write_bytes(zoo.to_onnx(model, table.dropna()[:1]).SerializeToString())
    loaded, expected = load_model(tmp_path / "m.onnx"), model.predict_proba(table)[:, 1]
    assert_allclose(from_csv(loaded, table, tmp_path), expected, atol=1e-6)
    assert_allclose(rx.BlackBox(loaded, table)(table), expected, atol=1e-6)


def test_a_torch_module_gets_a_files_numbers_in_the_order_given(tmp_path):
    torch = pytest.importorskip("torch")
    table = zoo.as_numbers(X).assign(sex=X["sex"] == "male")
    network = torch.nn.Sequential(torch.nn.Linear(5, 2), torch.nn.Softmax(1))
    expected = network(torch.tensor(table.to_numpy("float32")))[:, 1].detach()
    table.iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    read, inputs = table_for(network, tmp_path / "rows.csv", inputs=list(table))
    assert_allclose(rx.BlackBox(network, read[inputs])(read[inputs]), expected, atol=1e-6)
    assert direct_use(network, read[inputs]).status == "found"


@pytest.mark.parametrize(
    ("library", "container"),
    [
        (name, own)
        for name in ("lightgbm", "xgboost", "catboost")
        for own in zoo.LIBRARIES[name].containers
    ]
    + [("one-hot", "onnx file"), ("one-hot", "onnx session")],
)
def test_an_explainer_pickles_with_any_model(library, container, tmp_path):
    original, table = zoo.fitted(library, "bare", X, Y)
    with zoo.in_container(library, container, original, table, tmp_path) as model:
        again = pickle.loads(pickle.dumps(rx.Lime(model, table, n_samples=100)))
    assert_allclose(
        again(table[:3]).predictions, original.predict_proba(table[:3])[:, 1], atol=1e-6
    )


def test_a_model_that_was_fitted_on_the_files_row_numbers_gets_them(tmp_path):
    X[["pay", "month"]].to_csv(tmp_path / "saved.csv")
    table = pd.read_csv(tmp_path / "saved.csv")
    model = zoo.boosted().fit(table, Y)
    read, inputs = table_for(model, tmp_path / "saved.csv")
    pd.testing.assert_frame_equal(read[inputs], table)
