import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import chisquare, kstest

import robustxai as rx
from oracles import Recorder, mixed_table
from robustxai.probes import random_attack
from servers import serving

X = pd.DataFrame({"a": np.linspace(0, 1, 301) ** 3, "b": np.linspace(0, 1, 301) ** 5})
X["n"] = np.arange(301) % 4


def total(T):
    return T.fillna(0).sum(axis=1)


def test_cells_are_even_and_independent_in_and_past_the_range():
    model = Recorder(total)
    random_attack(model, X, random_rows=40_000)
    inside, past, incomplete, _ = [table for table in model.tables if len(table) == 10_000]
    assert kstest(inside["a"], "uniform").pvalue > 0.01
    assert kstest(past["b"], "uniform", (-0.33, 1.66)).pvalue > 0.01
    assert kstest(incomplete["a"].dropna(), "uniform").pvalue > 0.01
    assert chisquare(np.bincount(inside["n"])).pvalue > 0.01
    assert (past["n"].dtype, past["n"].min(), past["n"].max()) == (X["n"].dtype, -1, 4)
    for table in (inside, past, incomplete.isna()):
        assert_allclose(table.corr(), np.eye(3), atol=0.04)
    assert_allclose(incomplete.isna().mean(), 0.15, atol=0.015)


def test_the_ranked_rows_are_the_most_extreme_of_all_that_were_sent():
    model = Recorder(total)
    found = random_attack(model, X, random_rows=4002, keep=7)
    sent = np.sort(total(pd.concat(model.tables[2:])))
    assert len(sent) == 4002
    assert_allclose(found.highest["(output)"], sent[:-8:-1])
    assert_allclose(found.lowest["(output)"], sent[:7])
    assert_allclose(total(found.highest[X.columns]), found.highest["(output)"])
    synthetic = [outputs for kind, outputs in found.predictions.items() if kind != "real"]
    assert_allclose(np.sort(np.concatenate(synthetic)), sent)
    assert len(found.plot().lines) == 5


def test_rows_that_get_nan_are_counted_and_kept():
    found = random_attack(lambda T: np.sqrt(T["a"]), X, random_rows=80_000)
    shares = found.summary["nan"] / found.summary["tried"]
    past = 0.33 / 1.66
    assert_allclose(shares, [0, 0, past, 0.15, 0.15 + 0.85 * past], atol=0.01)
    assert len(found.failures) == 300
    assert not (found.failures["a"] >= 0).any()


def test_each_row_that_makes_the_model_raise_is_found_and_no_other():
    def brittle(T):
        if T["a"].between(0.5, 0.5005).any():
            raise KeyError("band")
        return total(T)

    found = random_attack(brittle, X, random_rows=40_000)
    twin = random_attack(
        lambda T: total(T).mask(T["a"].between(0.5, 0.5005)), X, random_rows=40_000
    )
    assert len(found.failures) > 5
    assert_frame_equal(found.failures[X.columns], twin.failures[X.columns])
    assert found.summary["refused"].tolist() == twin.summary["nan"].tolist()
    assert set(found.failures["(problem)"]) == {"The model raised KeyError: 'band'"}


@pytest.mark.slow
def test_a_model_that_refuses_missing_values_still_gets_every_whole_row():
    def strict(T):
        assert T.notna().all(axis=None)
        return total(T)

    summary = random_attack(strict, X, random_rows=40_000).summary
    assert summary["answered"].tolist()[1:3] == [10_000, 10_000]
    incomplete = summary.loc["in range, with gaps"]
    assert incomplete["refused"] == 500
    assert incomplete["refused"] / incomplete["tried"] == pytest.approx(1 - 0.85**3, abs=0.05)


def test_a_million_rows_are_streamed():
    Z = np.random.default_rng(0).random((100, 40))
    tracemalloc.start()
    found = random_attack(lambda T: np.nan_to_num(T[:, 0]), Z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.summary["answered"].sum() == 1_000_100
    assert peak < 8 * 40 * 1_000_000 / 8


def test_any_table_is_taken_and_whole_rows_keep_its_dtypes():
    table, model = mixed_table(200), Recorder(lambda T: T["age"].fillna(0))
    found = random_attack(model, table, random_rows=4000)
    inside, past, incomplete, _ = model.tables[2:]
    assert inside.dtypes.equals(table.dtypes)
    assert past.dtypes.equals(table.dtypes)
    assert inside.notna().all(axis=None)
    assert set(past["sex"]) == {1, 2}
    assert_allclose(incomplete.isna().mean(), 0.15, atol=0.05)
    assert found.highest["age"].iloc[0] > table["age"].max()


def test_labels_that_are_missing_are_no_answer():
    found = random_attack(
        lambda T: np.where(T["a"] > 0.5, "yes", np.where(T["a"] >= 0, "no", None)),
        X,
        random_rows=4000,
    )
    assert found.summary["nan"].gt(0).tolist() == [False, False, True, True, True]


def test_a_servers_null_is_no_answer_but_its_death_is_an_error():
    def answer(request):
        request.send({"predictions": [a if a >= 0 else None for a in request.rows["a"].fillna(0)]})

    with serving(answer) as server:
        endpoint = rx.io.Endpoint(server.url, retries=0)
        found = random_attack(endpoint, X, random_rows=400)
        assert (found.failures["a"] < 0).all()
        assert len(found.failures) > 10
        with pytest.raises(rx.ModelUnavailable, match="budget"):
            random_attack(rx.io.Endpoint(server.url, max_queries=500), X, random_rows=4000)
