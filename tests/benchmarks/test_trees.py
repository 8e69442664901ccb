"""TreeShap as users call it: with its defaults and the whole table, set-up included."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from woodelf import WoodelfExplainer

import robustxai as rx
from benchmarks.problems import TABLES, problem
from benchmarks.stopwatch import timed


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "forest"])
@pytest.mark.parametrize("table", TABLES)
def test_trees_against_woodelf(table, kind, record):
    case, scale = problem(kind, table), "output" if kind == "forest" else "log-odds"

    def woodelf(rows):
        return WoodelfExplainer(case.model, case.X).shap_values(rows, verbose=False)

    def ours(rows):
        return rx.TreeShap(case.model, case.X, scale=scale)(rows).values

    ours(case.rows[:1])  # which loads what is compiled
    for rows in case.rows[:20], case.rows:
        theirs, their_time = timed(lambda: woodelf(rows), 1 if kind == "forest" else 2)  # noqa: B023
        values, our_time = timed(lambda: ours(rows), 2)  # noqa: B023
        times = {"Woodelf s": their_time, "our s": our_time, "times as fast": their_time / our_time}
        record("speed-trees", table=table, model=kind, rows=len(rows), **times)
        # Woodelf explains a forest's first class.
        assert_allclose(np.abs(values), np.abs(theirs), atol=1e-4)


@pytest.mark.parametrize("table", TABLES)
def test_trees_probability(table, record):
    case = problem("lightgbm", table)
    truth = rx.TreeShap(case.model, case.X, n_samples=400_000, random_state=1)(case.rows[:100])
    for kind in rx.TreeShap, rx.KernelShap:
        result, seconds = timed(lambda: kind(case.model, case.X)(case.rows))  # noqa: B023
        errors = result.values[:100] - truth.values
        figures = {"seconds": seconds, "rmse": np.mean(errors**2) ** 0.5}
        figures["% covered"] = 100 * np.mean(np.abs(errors) <= 1.96 * result.stderr[:100])
        record("speed-probability", table=table, explainer=kind.name, **figures)
        assert np.mean(errors**2) < np.mean(truth.values**2) / 20


@pytest.mark.parametrize("scale", ["output", "log-odds"])
@pytest.mark.parametrize("table", TABLES)
def test_trees_reasons(table, scale, record):
    case = problem("boosted pipeline", table)
    first, second = (
        rx.explain(case.model, case.X, case.rows, scale=scale, random_state=s) for s in (0, 1)
    )
    lists = [
        r.reasons().groupby(level=0)["feature"].agg(tuple).reindex(case.rows.index, fill_value=())
        for r in (first, second)
    ]
    same = np.array([set(a) == set(b) for a, b in zip(*lists, strict=True)])
    marked = ~first.reasons().groupby(level=0)["separated"].all().reindex(
        case.rows.index, fill_value=True
    )
    figures = {
        "% same four": 100 * same.mean(),
        "% of declined": 100 * same[case.model.predict(case.rows) == 1].mean(),
    }
    figures |= {"% in the same order": 100 * np.mean(lists[0] == lists[1])}
    figures |= {"% of the others marked": 100 * marked[~same].mean()}
    record("speed-reasons", table=table, scale=scale, **figures)
    assert first.explainer == "tree-shap"
