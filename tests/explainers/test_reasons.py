"""Reasons, importance by group, and slices of a result."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustxai as rx
from oracles import gaussian
from tree_models import fitted

ROWS = pd.DataFrame(
    [[4, 3, -9, 1, 2], [-1, -2, 5, 0, -3], [2.5, 2, 1, -4, 0]],
    ["ann", "bo", "cy"],
    [*"abcde"],
    dtype=float,
)


@pytest.fixture(scope="module")
def result():
    """Each value is the cell itself, and exact."""
    return rx.KernelShap(lambda X: X.sum(axis=1), ROWS[:1] * 0)(ROWS)


def named(reasons):
    return reasons.groupby(level=0)["feature"].agg("".join).to_dict()


@pytest.mark.parametrize(
    ("label", "way"),
    [
        ("Approved", "high"),
        ("denied", "low"),
        ("not hired", "low"),
        ("no fraud", "high"),
        (1, "low"),
    ],
)
def test_a_class_whose_name_says_that_people_want_it_has_the_reasons_against_it(result, label, way):
    of_class = replace(result, classes=[label] * 3)
    assert named(of_class.reasons()) == named(result.reasons(favourable=way))
    verb = {"low": "raises", "high": "lowers"}[way]
    assert set(of_class.reasons()["direction"]) == {f"{verb}: {result.output}"}


def test_reasons_are_the_greatest_adverse_values_and_never_favourable_ones(result):
    assert named(result.reasons(3)) == {"ann": "abe", "bo": "c", "cy": "abc"}
    assert named(result.reasons(2, favourable="high")) == {"ann": "c", "bo": "eb", "cy": "d"}
    first = result.reasons(favourable="high").loc["bo"]
    assert first["rank"].tolist() == [1, 2, 3]
    assert first["cell"].tolist() == [-3, -2, -1]
    assert_allclose(first["effect"], [-3, -2, -1])


def test_reasons_that_the_error_bars_cannot_separate_are_marked(result):
    assert result.reasons()["separated"].all()
    assert not replace(result, values=np.ones((3, 5))).reasons()["separated"].any()
    stderr = np.zeros((3, 5))
    stderr[0, 3], stderr[1, 2] = 0.6, 3
    reasons = replace(result, stderr=stderr).reasons(3)
    assert reasons.loc["ann", "separated"].tolist() == [True, True, False]
    assert reasons.loc["ann", "tied_with"].tolist() == [(), (), ("d",)]  # which is left out
    assert not reasons.loc["bo", "separated"]  # it may be 0
    assert not replace(result, stderr=stderr * np.nan).reasons()["separated"].any()


def test_a_slope_is_a_reason_only_where_the_cell_is_on_its_adverse_side():
    X = gaussian(2000, 3)
    rows = np.array([[2.0, 1, -1], [-2, -1, 1]])
    reasons = rx.Lime(lambda Z: Z @ [1, -3, -1], X)(rows).reasons()
    assert named(reasons) == {0: "x0x2", 1: "x1"}
    assert_allclose(reasons["effect"], [2, 1, 3], atol=0.15)


def test_importance_by_groups_of_rows_or_of_features(result):
    by_rows = result.importance(by=["p", None, "p"])
    assert_allclose(by_rows.loc[[*"abcde"]].to_numpy().T, [[3.25, 2.5, 5, 2.5, 1], [1, 2, 5, 0, 3]])
    assert list(result.importance(by="e").columns) == [-3, 0, 2]
    joined = result.importance(by={"ac": ["a", "c"]})
    assert joined.round(9).to_dict() == pytest.approx(
        {"ac": 12.5 / 3, "b": 7 / 3, "d": 5 / 3, "e": 5 / 3}
    )


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("f", "no feature 'f'"),
        ([1, 2], "one group label for each"),
        (pd.Series([1, 2, 3]), "another index"),
        ({"g": ["a"], "h": ["a"]}, "two groups"),
        ({"a": ["b", "c"]}, "name of a feature"),
    ],
)
def test_bad_groups_are_refused(result, by, message):
    with pytest.raises(rx.InputError, match=message):
        result.importance(by=by)


@pytest.mark.parametrize("rows", [slice(2, 9, 3), [2, 5, 8], np.arange(10) % 3 == 2])
def test_a_slice_is_the_explanation_of_those_rows(rows):
    model, X = fitted("lightgbm classes")
    explainer = rx.Ime(model, X, n_samples=200)
    part, alone = explainer(X[:10])[rows], explainer(X[2:9:3])
    for member in (
        "values",
        "stderr",
        "background_stderr",
        "base_values",
        "predictions",
        "samples",
    ):
        assert_allclose(getattr(part, member), getattr(alone, member))
    assert part.classes == alone.classes
    pd.testing.assert_frame_equal(part.data, alone.data)


def test_one_row_keeps_its_shape_and_rows_can_be_looped_over(result):
    assert result[-1].values.shape == (1, 5)
    assert [one.data.index[0] for one in result] == ["ann", "bo", "cy"]
    with pytest.raises(rx.InputError, match="to_frame"):
        result[:, "a"]


def test_a_mask_with_missing_values_leaves_those_rows_out(result):
    assert list(result[pd.Series([True, None, False], ROWS.index, "boolean")].data.index) == ["ann"]


def test_with_each_rows_own_class_no_direction_suits_every_row():
    model, X = fitted("forest classes")
    result = rx.explain(model, X, X[:9])
    assert result.reasons(1)["class"].tolist() == model.predict(X[:9]).tolist()
    with pytest.raises(rx.InputError, match="output="):
        result.reasons(favourable="high")


def test_classes_are_not_mixed_in_a_summary():
    model, X = fitted("forest classes")
    result = rx.explain(model, X, X[:60])
    ax, classes = result.plot(), np.array(result.classes)
    for k, bars in enumerate(ax.containers):
        sizes = pd.Series(np.abs(result.values[classes == k]).mean(axis=0), result.feature_names)
        names = [label.get_text() for label in ax.get_yticklabels()]
        assert_allclose(bars.datavalues, sizes[names])
    assert len(ax.containers) == 3
