"""Our explainers beside their peers: `make bench`. Times are printed, and never asserted.

In the headline cells every peer explains all 200 rows. Elsewhere it gets a few seconds.
"""

import subprocess
import sys
import time
from functools import cache, partial

import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose

import robustxai as rx
from benchmarks import racers
from benchmarks.problems import problem
from benchmarks.racers import alone, ours, race
from oracles import brute_force

MATRIX = [(kind, width) for kind in ("logistic", "lightgbm", "pipeline") for width in (10, 30, 100)]
PATIENCE = 3


def figures(peer, own):
    return {
        "rows": len(peer.values),
        "peer ms": 1000 * peer.seconds,
        "our ms": 1000 * own.seconds,
        "times as fast": peer.seconds / own.seconds,
        "peer queries": peer.queries,
        "our queries": own.queries,
        "peer % in model": 100 * peer.in_model,
        "our % in model": 100 * own.in_model,
        "peer MB": peer.megabytes,
        "our MB": own.megabytes,
    }


#: The peer, its background's rows, and our explainer that is given as many queries.
EQUALS = {
    "lime": (racers.lime, None, rx.Lime),
    "lime, unbinned": (partial(racers.lime, discretize_continuous=False), None, rx.Lime),
    "shap Kernel": (racers.kernel, 10, rx.KernelShap),
    "shap Sampling": (racers.sampling, None, rx.Ime),
    "shap Permutation": (racers.permutation, 100, rx.KernelShap),
    "shapiq": (racers.shapiq_kernel, 10, rx.KernelShap),
}


@pytest.mark.parametrize("name", EQUALS)
@pytest.mark.parametrize(("kind", "width"), MATRIX)
def test_equal_queries(kind, width, name, report):
    (build, size, ours_kind), case = EQUALS[name], problem(kind, width)
    patience = np.inf if (kind, width) == ("logistic", 30) else PATIENCE
    peer = race(build, case, case.X[:size], case.rows, patience)
    own = race(
        ours(ours_kind, n_samples=int(peer.queries)), case, case.X[:size], case.rows, patience
    )
    report("At equal queries", model=kind, features=width, peer=name, **figures(peer, own))
    assert own.queries <= peer.queries + 1
    sizes = [np.abs(lap.values[:4]).mean(axis=0) for lap in (peer, own)]
    assert np.corrcoef(*sizes)[0, 1] > (0.3 if ours_kind is rx.Lime else 0.8)


def test_the_closed_form_for_a_logistic_model_is_exact():
    case = problem("pipeline", 10)
    truth = brute_force(case.model, case.rows[0], case.X[:20])
    assert_allclose(case.exact(case.X[:20], case.rows[:1])[0], truth, atol=1e-8)


PEERS = {
    "shap Kernel": partial(racers.kernel, l1_reg=0),  # its default sets all but ten values to 0
    "shap Sampling": racers.sampling,
    "shap Permutation": racers.permutation,
    "shapiq": racers.shapiq_kernel,
    "antithetic walks": racers.walks,
}


@pytest.mark.parametrize(("kind", "width"), [*MATRIX, ("lightgbm", "credit")])
def test_equal_error(kind, width, report):
    case = problem(kind, width)
    background, headline = case.X[:100], kind == "lightgbm" and width in (30, "credit")
    rows = case.rows if headline else case.rows[:20]
    truth = case.exact(background, rows)

    def error(lap, n=None):
        return np.sqrt(np.mean((lap.values[:n] - truth[: len(lap.values)][:n]) ** 2))

    @cache
    def own(budget):
        return race(ours(rx.KernelShap, n_samples=budget), case, background, rows)

    for name, build in PEERS.items():
        peer = race(build, case, background, rows, np.inf if headline else PATIENCE)
        # From the default budget, go down or up in steps of a fifth to the least that is enough.
        budget, n = rx.KernelShap(case.model, case.table(background)).n_samples, len(peer.values)
        wanted = max(error(peer), 1e-7)
        ladder = [int(budget * 1.2**k) for k in range(-8, 30)]
        k = 8
        while k and error(own(ladder[k]), n) <= wanted >= error(own(ladder[k - 1]), n):
            k -= 1
        while error(own(ladder[k]), n) > wanted:
            k += 1
        errors = {"peer error": error(peer), "our error": error(own(ladder[k]), n)}
        labels = {"model": kind, "features": width, "peer": name}
        report("At equal error", **labels, **errors, **figures(peer, own(ladder[k])))
        assert error(peer) < np.sqrt(np.mean(truth**2)) / 3  # the peer estimates the same thing


@pytest.mark.parametrize("generator", ["kde", "mice", "forest"])
def test_generators(generator, report):
    case = problem("logistic", 30)
    peer = race(racers.kernel, case, shap.kmeans(case.X, 10), case.rows)
    own = race(ours(rx.KernelShap, generator=generator, n_samples=2048), case, case.X, case.rows)
    report("Against shap Kernel on 10 centres", generator=generator, **figures(peer, own))
    assert own.queries == 2049


LARGE = """
import robustxai as rx
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

X, y = make_classification(100_000, 30, n_informative=10, random_state=0)
explain = rx.KernelShap(LogisticRegression().fit(X, y), X)
explain(X[:1])
threadpool_limits(1)
"""


@pytest.mark.parametrize(("rows", "jobs"), [(1000, 1), (10_000, 1), (100_000, 1), (100_000, 2)])
def test_large_tables(rows, jobs, report):
    figures = alone(LARGE, f"assert len(explain(X[:{rows}], jobs={jobs})) == {rows}")
    report("KernelShap on many rows", rows=rows, jobs=jobs, **figures)


def test_help(report):
    laps = []
    for _ in range(5):
        start = time.perf_counter()
        said = subprocess.check_output([sys.executable, "-m", "robustxai", "--help"], text=True)
        laps.append(time.perf_counter() - start)
    report("robustxai --help", seconds=np.median(laps))
    assert "audit" in said
