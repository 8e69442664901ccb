from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from robustxai.datasets import mvnorm

CARDS = Path(__file__).parents[2] / "datasets"


@pytest.mark.parametrize(
    ("name", "shape", "sensitive"),
    [
        ("compas", (6172, 7), "race"),
        ("german", (1000, 20), "sex"),
        ("communities", (1993, 99), "racePctWhite"),
        ("credit", (30_000, 23), "SEX"),
        ("mvnorm", (2000, 10), "X1"),
    ],
)
def test_a_table_has_its_size_and_a_card_that_lists_its_columns(name, shape, sensitive):
    data = rx.datasets.load(name)
    assert (data.X.shape, data.sensitive, set(data.y)) == (shape, sensitive, {0, 1})
    assert not data.X.isna().any(axis=None)
    card = (CARDS / f"{name}.md").read_text(encoding="utf-8")
    assert [column for column in data.X if f"`{column}`" not in card] == []
    assert all(heading in card for heading in ("Source", "Licence", "Columns", "What was changed"))


def test_compas_has_propublicas_counts(compas):
    X = compas.X
    assert (X["race"] == "African-American").sum() == 3175
    assert (X["sex"] == "Female").sum() == 1175
    assert (X["two_year_recid"].sum(), compas.y.sum()) == (2809, 1144)


def test_the_credit_tables_have_the_published_counts():
    german, credit = rx.datasets.load("german"), rx.datasets.load("credit")
    assert (german.y.sum(), (german.X["sex"] == "female").sum()) == (700, 310)
    assert (credit.y.sum(), (credit.X["SEX"] == 2).sum()) == (6636, 18_112)
    assert credit.X.iloc[0, :6].tolist() == [20_000, 2, 2, 1, 24, 2]


def test_mvnorm_has_the_papers_covariance():
    assert mvnorm.COVARIANCE[0].tolist() == [25, 25, 25, -5, -15, -5, -5, 10, -10, -5]
    assert np.diag(mvnorm.COVARIANCE).tolist() == [25, 34, 43, 19, 42, 76, 84, 87, 75, 122]
    spread = np.sqrt(np.diag(mvnorm.COVARIANCE))
    error = rx.datasets.load("mvnorm").X.cov() - mvnorm.COVARIANCE
    assert np.abs(error / np.outer(spread, spread)).max(axis=None) < 4 * np.sqrt(2 / 2000)


def test_a_users_table_is_split_into_inputs_and_label():
    frame = pd.DataFrame({"id": [1, 2], "race": ["a", "b"], "x": [3, 4], "y": [0, 1]})
    data = rx.datasets.from_frame(frame, sensitive="race", target="y", drop=["id"])
    assert (list(data.X), data.y.tolist()) == (["race", "x"], [0, 1])
    with pytest.raises(rx.InputError, match=r"'Race' is not in loans. Did you mean 'race'\?"):
        rx.datasets.from_frame(frame, sensitive="Race", name="loans")


def test_a_wrong_name_gets_a_suggestion():
    with pytest.raises(rx.InputError, match="Did you mean 'compas'"):
        rx.datasets.load("COMPASS")
