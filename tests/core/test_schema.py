import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from robustxai import InputError, Schema

DAYS = pd.to_datetime(["2020-01-01", "2021-06-30", None, "1969-07-20"])
COLUMNS = {
    "float": pd.Series([0.1, np.nan, 2.5, -1e100]),
    "float32": pd.Series([0.1, 0.2, np.nan, 7], dtype="float32"),
    "uint8": pd.Series([0, 255, 3, 4], dtype="uint8"),
    "Int64": pd.Series([1, None, 3, 4], dtype="Int64"),
    "Float64": pd.Series([1.5, None, 3, 4], dtype="Float64"),
    "bool": pd.Series([True, False, True, True]),
    "boolean": pd.Series([True, None, False, True], dtype="boolean"),
    "text": pd.Series(["007", None, "b", ""]),
    "string": pd.Series(["a", None, "b", "a"], dtype="string"),
    "object text": pd.Series(["a", None, np.nan, pd.NA], dtype=object),
    "object numbers": pd.Series([1, 2, 3, np.nan], dtype=object),
    "object mix": pd.Series([1, "1", 2.5, None], dtype=object),
    "decimal": pd.Series([Decimal("0.1"), Decimal(2), Decimal(3), None]),
    "category": pd.Series(pd.Categorical(["z", "a", None, "z"], ["z", "unused", "a"], True)),
    "integer category": pd.Series([3, 1, 2, 3], dtype="category"),
    "intervals": pd.Series(pd.cut([1, 5, 9, np.nan], [0, 3, 6, 10])),
    "datetime": pd.Series(DAYS),
    "seconds": pd.Series(DAYS).astype("datetime64[s]"),
    "zoned": pd.Series(DAYS).dt.tz_localize("Europe/Oslo"),
    "nanoseconds": pd.Series(pd.to_datetime([1_700_000_000_000_000_001 + k for k in range(4)])),
    "duration": pd.Series(pd.to_timedelta([1, 2.5, None, 4], "h")),
    "date": pd.Series([datetime.date(2020, 1, k) for k in range(1, 5)]),
    "period": pd.Series(pd.period_range("2020-01", periods=4, freq="M")),
    "huge integers": pd.Series([2**62 + k for k in range(4)]),
    "constant": pd.Series([7] * 4),
    "all missing": pd.Series([np.nan] * 4),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_comes_back_with_its_values_and_dtype(kind):
    frame = pd.DataFrame({"b": COLUMNS[kind], "a": [1.0, 2, 3, 4]})
    schema = Schema(frame)
    back = schema.decode(schema.encode(frame))
    assert_frame_equal(back, frame, check_exact=True)
    assert list(map(repr, back["b"])) == list(map(repr, frame["b"]))


@given(
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True),
    st.lists(st.integers(0, 3), min_size=1, max_size=8),
    st.lists(st.integers(0, 3), min_size=1, max_size=8),
)
def test_any_rows_survive_a_schema_fitted_on_any_others(kinds, fitted, later):
    frame = pd.DataFrame({kind: COLUMNS[kind] for kind in kinds if kind != "object mix"} | {0: 1})
    rows = frame.iloc[later].reset_index(drop=True)
    schema = Schema(frame.iloc[fitted]).admit(rows)
    assert_frame_equal(schema.decode(schema.encode(rows)), rows, check_exact=True)


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.5, 1], [1.5, 0], [np.nan, 1], [3, 1]], dtype="float32"),
        np.arange(12).reshape(4, 3),
        np.eye(3, dtype=bool),
        np.array([["a", 1], ["b", 2], [None, 3]], dtype=object),
    ],
)
def test_an_array_comes_back_as_the_same_array(array):
    schema = Schema(array)
    np.testing.assert_array_equal(schema.decode(schema.encode(array)), array, strict=True)


def test_text_flags_and_two_valued_numbers_are_categorical(mixed):
    schema = Schema(mixed)
    categorical = {
        name for name, is_so in zip(schema.names, schema.categorical, strict=True) if is_so
    }
    assert categorical == {"city", "zip", "grade", "member", "sex", "seven"}
    assert Schema(mixed, categorical=["children"]).n_levels[3] == 6  # five counts, and missing


def test_columns_are_matched_by_name(mixed):
    schema = Schema(mixed)
    shuffled = mixed[mixed.columns[::-1]].assign(extra=1)
    np.testing.assert_array_equal(schema.encode(shuffled), schema.encode(mixed))


def test_a_series_is_one_row(mixed):
    schema = Schema(mixed)
    for i in range(30):
        np.testing.assert_array_equal(schema.encode(mixed.iloc[i]), schema.encode(mixed.iloc[[i]]))


def test_one_hot_columns_become_one_feature():
    frame = pd.get_dummies(pd.DataFrame({"n": [1, 2, 3, 4], "c": list("rgbr")}))
    schema = Schema(frame, groups={"c": ["c_r", "c_g", "c_b"]})
    matrix = schema.encode(frame)
    assert (schema.names, schema.n_levels.tolist()) == (["n", "c"], [0, 3])
    assert_frame_equal(schema.decode(matrix), frame)
    assert schema.display(matrix)["c"].tolist() == ["c_r", "c_g", "c_b", "c_r"]


@pytest.mark.parametrize("background", [[0, 0, 0], [0, 1, 2]])
@pytest.mark.parametrize("value", [0.9, -3, np.nan])
def test_a_value_is_never_changed_to_fit_an_integer_dtype(background, value):
    rows = pd.DataFrame({"a": [value]})
    schema = Schema(pd.DataFrame({"a": background}, dtype="uint8")).admit(rows)
    np.testing.assert_equal(schema.decode(schema.encode(rows))["a"][0], value)


def test_a_new_category_keeps_the_old_codes():
    schema = Schema(pd.DataFrame({"c": pd.Categorical(["m", "z"])}))
    rows = pd.DataFrame({"c": ["a", "z"]})
    back = schema.admit(rows).decode(schema.admit(rows).encode(rows))["c"]
    assert (back.tolist(), back.cat.categories.tolist()) == (["a", "z"], ["m", "z", "a"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda X: X.rename(columns={"age": "Age"}),
            "'age' is not in these rows. Did you mean 'Age'",
        ),
        (lambda X: X.assign(zip=2134), "'zip' held values like '00501'.*2134"),
        (lambda X: X.assign(age="41"), "'age' held int64 values.*'41'"),
        (lambda X: X.assign(joined="2020-01-01"), "'joined' held datetime"),
        (lambda X: X.assign(joined=X["joined"].dt.tz_localize("UTC")), "'joined' was datetime"),
        (lambda X: X.assign(income=np.inf), "'income' holds infinity"),
        (lambda X: X.iloc[:0], "empty"),
        (lambda X: np.zeros((2, 3)), "3 columns, X had 11"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(mixed, change, message):
    rows = change(mixed)
    with pytest.raises(InputError, match=message):
        Schema(mixed).admit(rows).encode(rows)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "several columns named 'a'"),
        (pd.DataFrame({"a": [[1], [2]]}), {}, "one value a cell"),
        (np.zeros(3), {}, "2-D"),
        ("loans.csv", {}, "DataFrame or a 2-D array"),
        (pd.DataFrame({"age": [1]}), {"categorical": ["agee"]}, "Did you mean 'age'"),
        (pd.DataFrame({"a": [1]}), {"groups": {"g": ["a"], "h": ["a"]}}, "twice"),
        (pd.DataFrame({"a": [1], "b": [1]}), {"groups": {"a": ["b"]}}, "named 'a'"),
    ],
)
def test_a_table_that_cannot_be_encoded_is_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        Schema(X, **options)
