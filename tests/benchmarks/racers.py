"""Each explainer as a function of a problem and a background, and the stopwatch."""

import subprocess
import sys
import time
import tracemalloc
from dataclasses import dataclass
from functools import partial

import numpy as np
import shap
import shapiq
from lime.lime_tabular import LimeTabularExplainer
from threadpoolctl import threadpool_limits

from oracles import antithetic_walks


def lime(problem, background, **options):
    explainer = LimeTabularExplainer(background, mode="regression", random_state=0, **options)

    def weights(row):
        found = dict(explainer.explain_instance(row, problem.model).as_map()[1])
        return [found.get(j, 0) for j in range(len(row))]

    return lambda rows: [*map(weights, rows)]


def kernel(problem, background, **options):
    explainer = shap.KernelExplainer(problem.model, background)
    return partial(explainer.shap_values, silent=True, **options)


def sampling(problem, background):
    return partial(shap.SamplingExplainer(problem.model, background).shap_values, silent=True)


def permutation(problem, background):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(problem.model, masker, seed=0)
    return lambda rows: explainer(rows, silent=True).values


def shapiq_kernel(problem, background):
    explainer = shapiq.TabularExplainer(
        problem.model,
        background,
        approximator=shapiq.KernelSHAP(background.shape[1], pairing_trick=True, random_state=0),
        index="SV",
        max_order=1,
        sample_size=len(background),
        random_state=0,
    )
    budget = min(2048, 2 ** background.shape[1])
    return lambda rows: [explainer.explain(r, budget=budget).get_n_order_values(1) for r in rows]


def walks(problem, background):
    rng = np.random.default_rng(0)
    return lambda rows: antithetic_walks(problem.model, background, rows, 3, rng)


def ours(kind, **options):
    def build(problem, background):
        explainer = kind(problem.model, problem.table(background), **options)
        return lambda rows: explainer(problem.table(rows)).values

    return build


@dataclass(frozen=True)
class Lap:
    """Seconds and queries are for one row. Memory is the peak while a few rows are explained."""

    values: np.ndarray
    seconds: float
    queries: float
    in_model: float
    megabytes: float


@threadpool_limits.wrap(1)
def race(build, problem, background, rows, patience=np.inf):
    """Explain the rows on one thread: all at once or, with ``patience``, for about so many seconds.

    A first row is not timed, and nor is building the explainer, which for a peer can include its
    compilation.
    """
    np.random.seed(0)  # noqa: NPY002 - shap draws from it
    explain = build(problem, background)
    explain(rows[-1:])
    start = time.perf_counter()
    explain(rows[-1:])
    each = time.perf_counter() - start
    rows = rows[: int(np.clip(patience / each, 4, len(rows)))]

    problem.queries, problem.seconds, start = 0, 0.0, time.perf_counter()
    values = np.array(explain(rows))
    seconds = time.perf_counter() - start
    lap = values, seconds / len(rows), problem.queries / len(rows), problem.seconds / seconds

    tracemalloc.start()
    explain(rows[: int(np.clip(0.1 / each, 1, len(rows)))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Lap(*lap, peak / 1e6)


# getrusage would give the peak of the process that this one was forked from, if that is higher.
ALONE = """
{}
import pathlib, re, time
start = time.perf_counter()
{}
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def alone(setup, timed):
    """The seconds and the peak memory of some code in a process of its own. It needs Linux."""
    said = subprocess.check_output([sys.executable, "-c", ALONE.format(setup, timed)], text=True)
    seconds, kilobytes = map(float, said.split())
    return {"seconds": seconds, "process MB": kilobytes / 1000}
