"""KernelShap beside every model-agnostic peer, by time x squared error against the whole table.

The peers are slow, so they explain a few rows, and their time for more is worked out from that.
"""

from functools import cache, partial

import numpy as np
import pytest
import shap
import shapiq

import robustxai as rx
from benchmarks.problems import TABLES, problem
from benchmarks.stopwatch import timed
from oracles import antithetic_walks

ROWS, SEEDS = 8, 4


def kernel(f, X):
    explainer = shap.KernelExplainer(f, shap.sample(X, 100))
    return partial(explainer.shap_values, silent=True, l1_reg=0)  # by default it keeps ten values


def sampling(f, X):
    return partial(shap.SamplingExplainer(f, X).shap_values, silent=True)


def permutation(f, X):
    explainer = shap.Explainer(f, X, seed=0)
    return lambda rows: explainer(rows, silent=True).values


def from_shapiq(approximator, budget=256, sample_size=100, **options):
    def build(f, X):
        method = getattr(shapiq.approximator, approximator)(X.shape[1], random_state=0, **options)
        own = {"index": "SV", "max_order": 1, "sample_size": sample_size, "random_state": 0}
        explainer = shapiq.TabularExplainer(f, X, approximator=method, **own)
        return lambda rows: [
            explainer.explain(r, budget=budget).get_n_order_values(1) for r in rows
        ]

    return build


PEERS = {
    "KernelExplainer": kernel,
    "SamplingExplainer": sampling,
    "shap.Explainer": permutation,
    "LeverageSHAP": from_shapiq("LeverageSHAP"),
    "OddSHAP": from_shapiq("OddSHAP"),
    "RegressionMSR": from_shapiq("RegressionMSR", index="SV"),
    "PolySHAP": from_shapiq("PolySHAP", 512, max_order=2, pairing_trick=True),
    "OddSHAP, 2,000 rows": from_shapiq("OddSHAP", sample_size=2000),
}


@cache
def game(kind, table):
    """The model as a function of encoded rows, which the peers need, and the true values."""
    case = problem(kind, table)
    schema = rx.Schema(case.X)
    X, rows = schema.encode(case.X), schema.encode(case.rows[:ROWS])

    def f(encoded):
        return case.model.predict_proba(schema.decode(np.asarray(encoded, dtype=float)))[:, 1]

    if kind in ("lightgbm", "forest"):
        truth = rx.TreeShap(case.model, case.X, n_samples=2_000_000)(case.rows[:ROWS]).values
    else:
        parts, rng = np.array_split(X, 10), np.random.default_rng(0)
        truth = np.mean([antithetic_walks(f, part, rows, 1, rng) for part in parts], axis=0)
    return f, X, rows, truth


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["lightgbm", "forest", "mlp", "pipeline"])
@pytest.mark.parametrize("table", TABLES)
def test_any_model(table, kind, record):
    case, (f, X, rows, truth) = problem(kind, table), game(kind, table)
    results = (
        rx.KernelShap(case.model, case.X, random_state=s)(case.rows[:ROWS]) for s in range(SEEDS)
    )
    our_error = np.mean([(result.values - truth) ** 2 for result in results])
    our_times = {
        n: timed(lambda: rx.KernelShap(case.model, case.X)(case.rows[:n]))[1]  # noqa: B023
        for n in (20, 1000)
    }
    labels = {"table": table, "model": kind}
    record(
        "speed-any-model",
        **labels,
        rmse=our_error**0.5,
        **{f"s, {n} rows": s for n, s in our_times.items()},
    )
    for name, build in PEERS.items():
        np.random.seed(0)  # noqa: NPY002 - shap draws from it
        if name == "shap.Explainer":
            build(f, X)(rows[:1])  # it compiles on first use
        explain, set_up = timed(partial(build, f, X))
        values, seconds = timed(partial(explain, rows))
        error = np.mean((values - truth) ** 2)
        leads = {
            f"our lead, {n} rows": (set_up + seconds * n / ROWS) * error / (own * our_error)
            for n, own in our_times.items()
        }
        record(
            "speed-any-model-peers",
            **labels,
            peer=name,
            rmse=error**0.5,
            **{"s a row": seconds / ROWS},
            **leads,
        )
        assert error < np.mean(truth**2) / 4  # the peer estimates the same thing
