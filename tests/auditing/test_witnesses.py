"""Witnesses without their rows: a reader who has the table can still send them to the model."""

import json

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from oracles import people
from references import row_of

X = people().assign(
    coin=lambda t: np.random.default_rng(2).integers(2, size=len(t)),
    email=lambda t: [f"p{k}@mail.example" for k in range(len(t))],
    account=lambda t: np.random.default_rng(1).integers(10**9, 10**10, len(t)),
)


def rebuilt(witness, table, background=None):
    return row_of(table, witness["row"], witness["cells"], background)


def witnesses(findings, key):
    return json.loads(findings.to_json())[key]["parts"][0]["witnesses"]


def biased(rows):
    return rows["income"] + (rows["sex"] == "male")


def hides_from_noise(rows):
    return np.where(rows["age"] % 1 == 0, rows["sex"] == "male", rows["coin"]) * 1.0


def hides_from_mixes(rows):
    real = rows["email"].map(X.set_index("email")["income"]) == rows["income"]
    return np.where(real, rows["sex"] == "male", rows["coin"]) * 1.0


@pytest.mark.parametrize("with_background", [False, True])
@pytest.mark.parametrize("model", [hides_from_noise, hides_from_mixes])
def test_the_row_numbers_and_changed_cells_give_the_whole_witnesses(model, with_background):
    table, background = (X[::2], X[1::2]) if with_background else (X, None)
    brief, whole = (
        rx.audit(model, table, sensitive="sex", background=background, explained=0, include_rows=i)
        for i in (False, True)
    )
    for key in ("direct_use", "proxy_use", "concealment"):
        rows = pd.DataFrame([rebuilt(w, table, background) for w in witnesses(brief, key)])
        expected = pd.DataFrame([w["cells"] for w in witnesses(whole, key)])
        pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, check_dtype=False)
        assert model(rows).tolist() == [w["output"] for w in witnesses(brief, key)]
    assert {tuple(w["cells"]) for w in witnesses(brief, "direct_use")} == {("sex",)}
    assert not any(w["cells"] for w in witnesses(brief, "proxy_use"))
    assert "@mail" not in brief.to_json()
    assert not {w["cells"].get("income") for w in witnesses(brief, "concealment")} & {*X["income"]}


def test_a_sensitive_identifier_is_named_by_the_rows_that_hold_it():
    table = X.assign(email=[f"p{k % 4}@mail.example" for k in range(len(X))])

    def model(rows):
        return rows["income"] + (rows["email"] == "p2@mail.example")

    found = rx.audit(model, table, sensitive="email", explained=0)
    assert "@mail" not in found.to_json() + found.to_html()
    assert found.direct_use.evidence["values"]["mean"].idxmax() == "as in row 2"
    assert "where 'email' is as in row 2," in found.proxy_use.summary
    shown = witnesses(found, "direct_use")
    rows = pd.DataFrame([rebuilt(w, table) for w in shown])
    assert model(rows).tolist() == [w["output"] for w in shown]


@pytest.mark.parametrize("index", [X["email"], np.arange(len(X)) // 2])
def test_rows_go_by_position_where_the_index_cannot_name_them(index):
    found = rx.audit(biased, X.set_axis(index), sensitive="sex", explained=0, rows=200)
    shown = witnesses(found, "direct_use")
    assert biased(pd.DataFrame([rebuilt(w, X) for w in shown])).tolist() == [
        w["output"] for w in shown
    ]
    assert "by position" in repr(found)


def test_the_error_of_a_model_does_not_repeat_an_identifier():
    def model(rows):
        raise KeyError(rows["account"].tolist()[0])

    with pytest.raises(rx.ModelError, match=r"raised KeyError: \(hidden\)$"):
        rx.audit(model, X, sensitive="sex")
    with pytest.raises(rx.ModelError, match=str(X["account"][0])):
        rx.audit(model, X, sensitive="sex", include_rows=True)
