"""Polars, torch and notebooks."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from IPython.core.formatters import DisplayFormatter
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import robustxai as rx
from oracles import gaussian, mixed_table, people

FRAME = pl.from_pandas(mixed_table(120)).with_columns(
    pl.col("joined").cast(pl.Date),
    pl.col("grade").cast(pl.String).cast(pl.Enum(["c", "b", "a"])),
    pl.col("zip").cast(pl.Categorical),
    pl.col("income").fill_null(float("nan")),
    big=pl.Series([None, 2**60 + 1, 2**60 + 2] * 40),
    maybe=pl.Series([None, True, False] * 40),
)


def test_a_model_gets_the_very_polars_rows_that_were_given():
    sent = []

    def model(rows):
        sent.append(rows)
        return rows["age"] + 10 * (rows["grade"] == "a").cast(int)

    result = rx.KernelShap(model, FRAME, generator="marginal")(FRAME.head(20))
    assert all(rows.schema == FRAME.schema for rows in sent)
    assert_frame_equal(next(rows for rows in sent if len(rows) == 20), FRAME.head(20))
    expected = FRAME["age"].head(20) - FRAME["age"].mean()
    assert_allclose(result.to_frame()["age"], expected, atol=1e-9)


def test_the_audit_the_probes_and_the_proofs_take_polars():
    frame = pl.from_pandas(people(400))
    y = frame["income"] > 0

    def model(rows):
        return rows["income"].fill_null(0) + (rows["sex"].fill_null("") == "male")

    assert rx.audit(model, frame, sensitive="sex").direct_use.status == "found"
    log = rx.audit(None, frame.drop("sex"), sensitive=frame["sex"], prediction=model(frame))
    assert (log.proxy_use.status, log.proxy_use.column) == ("found", "sex")
    found = rx.probes.dependence(model, frame, "income", y=y, grid=[0, 1, None])
    assert_allclose(found.average - found.average[0], [0, 1, 0])
    assert rx.probes.probe(model, frame, rows=20, random_rows=400).notes == []
    numbers = frame.select("age", "income")
    trees = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(numbers, y)
    assert rx.verify.monotone(trees, {"income": -1}, numbers).status == "refuted"
    assert (
        rx.Lime(LogisticRegression().fit(numbers, y), numbers)(numbers[:3]).top_rate("income") == 1
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [(FRAME.lazy(), "LazyFrame"), (pl.DataFrame({"a": [None, np.nan, 1]}), "both NaN and null")],
)
def test_polars_input_that_is_unclear_is_named(X, message):
    with pytest.raises(rx.InputError, match=message):
        rx.Schema(X)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, "tensor"])
def test_a_torch_module_is_run_in_eval_mode_and_left_as_it_was(container):
    torch = pytest.importorskip("torch")
    linear, norm = torch.nn.Linear(3, 1), torch.nn.BatchNorm1d(3, eps=1e-12)
    module, Z = torch.nn.Sequential(norm, torch.nn.Dropout(), linear), gaussian(50, 3)
    X = torch.tensor(Z) if container == "tensor" else container(Z)
    result = rx.KernelShap(module, X)(X[:4])
    assert_allclose(
        result.values, (Z[:4] - Z.mean(axis=0)) * linear.weight.detach().numpy(), atol=1e-5
    )
    assert all(part.training for part in module.modules())
    assert not norm.running_mean.any()


def test_gradients_and_a_squeezed_single_row_do_no_harm():
    torch = pytest.importorskip("torch")
    linear, X = torch.nn.Linear(3, 1), torch.randn(40, 3, requires_grad=True)
    expected = ((X[0] - X.mean(dim=0)) * linear.weight).detach()
    for model in (linear.forward, lambda rows: linear(torch.as_tensor(rows)).squeeze()):
        assert_allclose(rx.KernelShap(model, X)(X[0]).values, expected, atol=1e-5)
    assert rx.verify.extremes(linear, X).high >= linear(X).max()


def test_lightgbm_gets_pandas_if_it_was_fitted_on_pandas_categories():
    table = people(200).astype({"sex": "category", "race": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(table, table["race"] == "b")
    frame = pl.from_pandas(table)
    assert_allclose(rx.Lime(model, frame)(frame[:9]).predictions, model.predict(table[:9]))


def test_every_result_shows_in_a_notebook_with_names_as_text():
    name = "<i>$a$"
    X = pd.DataFrame({name: gaussian(400, 1)[:, 0], "sex": np.arange(400) % 2})
    trees = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(
        X, np.sin(3 * X[name]) + X["sex"]
    )

    def model(rows):
        return rows[name].fillna(-99) + rows["sex"].fillna(0.5)

    findings, survey = rx.audit(model, X, sensitive=name), rx.probes.probe(model, X, random_rows=40)
    grid = {"attacks": ["none"], "explainers": [{"name": "lime", "label": name}]}
    results = [
        rx.Lime(model, X)(X[:2]),
        findings,
        findings.direct_use,
        survey,
        survey.concerns[0],
        survey.dependence[name],
        survey.comparisons,
        survey.adversaries,
        rx.verify.monotone(trees, {name: 1}),
        rx.repair.enforce_monotone(trees, {name: 1}, X),
        rx.run({"datasets": ["compas"], "rows": 2, "grid": [grid]}, progress=False),
    ]
    for result in results:
        page = DisplayFormatter().format(result)[0]["text/html"]
        assert "&lt;i&gt;$a$" in page
        assert "<i>" not in page
    assert "<table" in DisplayFormatter().format(survey.random_attack)[0]["text/html"]
