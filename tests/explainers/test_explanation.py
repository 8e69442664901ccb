from dataclasses import replace
from datetime import date
from decimal import Decimal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose

import robustxai as rx
from oracles import gaussian

X = pd.DataFrame(gaussian(60, 4), columns=["a", "b", "c", r"$\pay$"], index=range(100, 160))


def model(rows):
    return rows @ [1, -2, 3, 0.5]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("values", "top1", "top3"),
    [
        ([-3, 2, 1, 0], 1, 1),
        ([2, -2, 1, 0], 0, 1),
        ([2, 2 - 1e-14, 1, 0], 0, 1),
        ([1, 3, 2, 1], 0, 0),
        ([0, 1, 0, 0], 0, 0),
        ([0, 0, 0, 0], 0, 0),
        ([1e-17, 0, 0, 0], 0, 0),
    ],
)
def test_ties_and_zeros_are_not_surfaced(values, top1, top3):
    result = replace(rx.KernelShap(model, X)(X.head(1)), values=np.array([values], dtype=float))
    assert (result.top_rate("a"), result.top_rate("a", k=3)) == (top1, top3)


def test_the_frame_has_the_rows_index_and_a_wrong_name_gets_a_suggestion():
    result = rx.KernelShap(model, X)(X.iloc[[5, 2]])
    pd.testing.assert_frame_equal(result.to_frame(), (X.iloc[[5, 2]] - X.mean()) * [1, -2, 3, 0.5])
    with pytest.raises(rx.InputError, match="Did you mean 'a'"):
        result.top_rate("A")


def test_shaps_plots_take_shapley_values_on_a_messy_table(mixed):
    result = rx.KernelShap(lambda rows: rows["age"] * rows["sex"], mixed)(mixed.head(20))
    converted = result.to_shap()
    expected = (mixed["age"] * mixed["sex"]).head(20)
    assert_allclose(converted.base_values + converted.values.sum(axis=1), expected)
    for draw in (
        shap.plots.beeswarm,
        shap.plots.bar,
        lambda e, show: shap.plots.waterfall(e[0], show=show),
    ):
        plt.figure()
        draw(converted, show=False)
        assert any("age" in label.get_text() for label in plt.gcf().axes[0].get_yticklabels())


def test_shaps_plots_take_times_decimals_and_categories(mixed):
    table = mixed.head(30).assign(
        opened=pd.date_range("2021-01-01", periods=30, tz="Europe/Oslo"),
        day=[date(2020, 7, 2), date(2021, 1, 1), None] * 10,
        wait=pd.to_timedelta([36, 12, None, 48, 6] * 6, "h"),
        fee=[Decimal("1.25"), None, Decimal(7), Decimal(3), Decimal(9)] * 6,
        band=pd.cut(mixed["age"].head(30), 3),
    )
    explain = rx.KernelShap(lambda t: t["age"] * t["opened"].dt.day, table, n_samples=200)
    converted = explain(table).to_shap()
    first = dict(zip(table, converted.data[0], strict=True))
    assert (first["day"], first["wait"], first["fee"]) == (2020.5, 1.5, 1.25)
    for name in table:
        shap.plots.scatter(converted[:, name], color=converted[:, "city"], show=False)
        assert plt.gcf().axes[0].get_xlabel() == name
        shap.plots.scatter(converted[:, "age"], color=converted[:, name], show=False)
        plt.close("all")
    shap.plots.scatter(converted[:, "city"], color=converted, show=False)
    ticks = {label.get_text() for label in plt.gcf().axes[0].get_xticklabels()}
    assert ticks == {*table["city"].fillna("missing")}
    for draw in (shap.plots.beeswarm, shap.plots.violin, shap.plots.heatmap):
        plt.figure()
        draw(converted, show=False)
    assert "opened" in shap.plots.force(converted[0]).html()
    plt.figure()
    shap.plots.bar(converted[0], show=False)
    plt.figure()
    shap.plots.waterfall(converted[0], max_display=20, show=False)
    assert "2020-07-02 = day" in [tick.get_text() for tick in plt.gcf().axes[0].get_yticklabels()]


def test_slopes_cannot_be_stacked_into_a_prediction():
    converted = rx.Lime(model, X)(X.head(3)).to_shap()
    assert converted.base_values is None
    with pytest.raises(TypeError):
        shap.plots.waterfall(converted[0], show=False)


@pytest.mark.parametrize("kind", [rx.Lime, rx.Ime, rx.explainers.StockShap])
def test_plots_show_magnitudes_or_one_row_from_zero(kind):
    result = kind(model, X)(X.head(10))
    summary, single = result.plot(), result.plot(3)
    assert_allclose(
        [bar.get_width() for bar in summary.patches], sorted(np.abs(result.values).mean(0))[::-1]
    )
    assert_allclose(sorted(bar.get_width() for bar in single.patches), sorted(result.values[3]))
    assert {bar.get_x() for bar in single.patches} == {0}
    single.figure.canvas.draw()  # the dollar signs would fail as mathematics
