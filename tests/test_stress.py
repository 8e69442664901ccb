"""Odd, wide and long tables, and writes that are cut short. None may give a wrong answer."""

import resource
import signal
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor

import robustxai as rx
from oracles import GENERATORS, Recorder, gaussian, mixed_table
from robustxai.report.files import write_files

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def odd_columns(n, seed):
    return mixed_table(n, seed).assign(
        none=np.nan,
        nothing=None,
        never=pd.NaT,
        word="same",
        number=np.arange(n),
        key=[f"id-{k}" for k in range(n)],
        huge=gaussian(n, 1, seed)[:, 0] * 1e30,
        tiny=gaussian(n, 1, seed + 1)[:, 0] * 1e-30,
        amount=[Decimal(k) / 4 if k % 9 else None for k in range(n)],
        day=[date(2020, 1, 1 + k % 28) if k % 9 else None for k in range(n)],
        wait=pd.to_timedelta(np.arange(n) % 7, "h"),
    )


@st.composite
def tables(draw):
    """Some of the odd columns, in any order, around the one that the model reads."""
    n, seed = draw(st.sampled_from([1, 2, 3, 10, 60, 350])), draw(st.integers(0, 99))
    table = odd_columns(n, seed)
    table = table[draw(st.lists(st.sampled_from(list(table)), max_size=5, unique=True))]
    table.insert(draw(st.integers(0, table.shape[1])), "x", gaussian(n, 1, seed + 2)[:, 0])
    return table.set_axis(draw(st.sampled_from([range(n), [7] * n, [f"r{k}" for k in range(n)]])))


def model(rows):
    return 2 * rows["x"]


@given(tables(), st.sampled_from([rx.KernelShap, rx.Ime]))
def test_only_the_column_that_is_read_gets_credit(X, kind):
    recorder = Recorder(model)
    result = kind(recorder, X)(X.head(2))
    expected = np.outer(2 * (X["x"].head(2) - X["x"].mean()), X.columns == "x")
    assert (np.abs(result.values - expected) <= 5 * result.stderr + 1e-6).all()
    assert all(sent.dtypes.equals(X.dtypes) for sent in recorder.tables)


@given(tables(), st.sampled_from(GENERATORS), st.sampled_from([rx.Lime, rx.KernelShap, rx.Ime]))
def test_every_generator_gives_finite_values_that_add_up(X, generator, kind):
    result = kind(model, X, generator=generator, n_samples=300)(X.head(2))
    assert np.isfinite(result.values).all()
    if result.additive:
        assert_allclose(result.base_values + result.values.sum(axis=1), model(X.head(2)), atol=1e-9)


@settings(max_examples=25)
@given(tables())
@pytest.mark.slow
def test_the_audit_never_accuses_a_column_that_is_not_read_nor_clears_one_that_is(X):
    findings = rx.audit(model, X, sensitive=list(X), explained=0, alpha=0.001)
    statuses = {part.column: part for part in findings.direct_use.parts}
    assert statuses.pop("x").status in (["found"] if len(X) >= 30 else ["found", "untestable"])
    assert all(part.status != "found" or "x" in part.restated_in for part in statuses.values())
    assert findings.concealment.status != "found"
    assert findings.to_json()
    assert findings.to_html()


@settings(max_examples=25)
@given(tables())
def test_the_probes_find_the_slope_and_no_spike_or_reversal(X):
    survey = rx.probes.probe(lambda T: model(T).fillna(0), X, rows=20, random_rows=200)
    assert {concern.kind for concern in survey.concerns} <= {"missing value"}
    table = survey.comparisons.table
    assert_allclose(table.loc["x", "apc"], 2 if len(X) > 1 else np.nan)
    assert not table["impact_abs"].drop("x").any()
    assert rx.repair.Guard(DummyRegressor(), alpha=0).fit(X, X["x"]).review(X)["ok"].all()


@pytest.mark.parametrize("n", [1, 40])
@pytest.mark.slow
def test_every_page_is_written_for_the_oddest_table(n, tmp_path):
    X = odd_columns(n, 0).assign(x=np.arange(n) / 3)
    results = [
        rx.KernelShap(model, X)(X.head(2)),
        rx.audit(model, X, sensitive=["none", "key", "x"]),
        rx.probes.probe(
            model,
            X,
            features=["x", "never", "wait", "key", "tiny", "amount", "day"],
            random_rows=40,
        ),
    ]
    assert all("<h1>" in result.save(tmp_path).read_text() for result in results)


@pytest.mark.parametrize("generator", ["kde", "forest", "rbf"])
def test_an_id_does_not_tell_a_generator_the_rows_other_cells(generator):
    X = pd.DataFrame({"x": gaussian(1000, 1)[:, 0], "key": [f"id-{k:04}" for k in range(1000)]})
    values = rx.KernelShap(model, X, generator=generator)(X.head(20)).to_frame()
    assert values["key"].abs().mean() < 0.1


@pytest.mark.parametrize(
    "cells", [[np.inf, 1, 1], [-np.inf, 1, 2], [1e200, 1, 2], [1e-200, 2e-200, 0]]
)
def test_infinity_and_numbers_that_cannot_be_squared_are_refused_by_name(cells):
    X = pd.DataFrame({"x": [1.0, 2, 3], "odd": cells})
    for call in (rx.Lime, rx.probes.comparisons, lambda *a: rx.audit(*a, sensitive="x")):
        with pytest.raises(rx.InputError, match="Column 'odd' holds"):
            call(model, X)


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pyarrow.decimal128(9, 2))])
def test_decimals_and_date_objects_are_on_a_scale(dtype, tmp_path):
    X = odd_columns(400, 0)[["amount", "day", "seven"]].dropna().astype({"amount": dtype})

    def linear(rows):
        return rows["amount"].map(float) + rows["day"].map(lambda day: day.day)

    assert_allclose(rx.probes.comparisons(linear, X).table["apc"][:2], 1)
    result = rx.Lime(linear, X)(X.head(3))
    assert_allclose(result.values[:, 0], X["amount"].map(float).std(ddof=0), rtol=0.01)
    assert "No row differs in 'seven'" in repr(result)
    result.save(tmp_path)
    assert_allclose(pd.read_csv(tmp_path / "attributions.csv")[list(X)], result.values, rtol=1e-8)
    for feature, grid in [
        ("amount", [Decimal("0.5"), 2.5]),
        ("day", [date(2020, 1, 1), "2020-01-03"]),
    ]:
        assert np.diff(
            rx.probes.dependence(linear, X, feature, grid=grid).average
        ) == pytest.approx(2)


def test_a_thousand_columns():
    Z = gaussian(200, 1000)
    result = rx.Ime(lambda T: 2 * T[:, 7] + T[:, 500], Z)(Z[0])
    expected = (Z[0] - Z.mean(axis=0)) * np.bincount([7, 7, 500], minlength=1000)
    assert (np.abs(result.values - expected) <= 5 * result.stderr + 1e-9).all()
    assert rx.probes.dependence(lambda T: T[:, 7], Z, 7, grid=[3]).average[3] == 3


def test_a_million_rows():
    X = pd.DataFrame({"x": gaussian(1_000_000, 1)[:, 0], "sex": np.arange(1_000_000) % 2})
    result = rx.KernelShap(model, X)(X.head(3))
    assert_allclose(result.values[:, 0], 2 * (X["x"].head(3) - X["x"].mean()), atol=1e-3)
    assert rx.audit(model, X, sensitive="sex", explained=0).direct_use.status == "not found"


def test_past_the_limits_the_model_is_never_called():
    def never(rows):
        raise AssertionError

    for shape in [(5, 2001), (100_000_001, 2)]:
        with pytest.raises(rx.InputError, match="The limits are"):
            rx.KernelShap(never, np.broadcast_to(0.0, shape))
    with pytest.raises(rx.InputError, match="at most 300 features"):
        rx.generators.get("mice").fit(gaussian(20, 301))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.mark.slow
def test_a_full_disk_gives_one_message_and_leaves_the_earlier_results(tmp_path):
    (tmp_path / "rule.py").write_text("def model(rows):\n    return rows['age']\n")
    line = [
        sys.executable,
        "-m",
        "robustxai",
        "explain",
        "compas",
        "--model",
        "rule:model",
        "--rows",
    ]
    subprocess.run([*line, "2"], cwd=tmp_path, check=True)
    before = contents(tmp_path / "results")

    def little_room():  # for the CSV files, and not for the page
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(
        [*line, "3"], cwd=tmp_path, preexec_fn=little_room, capture_output=True, text=True
    )
    assert done.returncode == 3
    assert done.stderr.splitlines() == ["Error: Cannot write results to results: File too large."]
    assert contents(tmp_path / "results") == before


@pytest.mark.parametrize(("step", "kept"), [("write_bytes", b"old"), ("replace", b"new")])
def test_ctrl_c_while_writing_leaves_all_the_old_files_or_all_the_new(
    step, kept, tmp_path, monkeypatch, request
):
    # A shell's background job starts with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    write_files(tmp_path, dict.fromkeys("abc", b"old"))
    real = getattr(Path, step)

    def interrupted(*arguments):
        real(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, dict.fromkeys("abc", b"new"))
    assert contents(tmp_path) == dict.fromkeys("abc", kept)
