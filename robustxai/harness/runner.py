"""Running a suite: what is stored is reused, and each new cell is stored as it finishes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.core.errors import InputError, RunError, check_count
from robustxai.core.modules import own_modules
from robustxai.core.parallel import Call, Workers, workers
from robustxai.core.progress import quiet
from robustxai.core.text import counted
from robustxai.harness.jobs import Job
from robustxai.harness.loading import Source, read_suite, study_of
from robustxai.harness.pool import Failure, Pool
from robustxai.harness.results import FILES, Results
from robustxai.harness.store import Store
from robustxai.harness.studies.base import Study
from robustxai.report.files import prepare_folder
from robustxai.report.protection import mark_input, protecting_inputs, refuse_overwriting

MAX_CELLS = 100_000
_FAILURES_SHOWN = 10
_MAX_JOBS = 1000
_UNHASHED = "your code holds what cannot be hashed, such as a lock or an open connection"


def run(
    suite: Source = None,
    *,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: bool = True,
) -> Results:
    """Run a suite: a TOML file, a shipped suite's name or a dict, or by default the demo.

    With ``out``, each cell is stored there as it finishes, cells found there are reused unless
    ``fresh`` or their inputs are not all known, and the results are saved, though never over an
    input. Cells run in ``jobs`` processes, or on the Dask cluster at ``scheduler``. The numbers
    depend on none of these.

    If cells fail, the others still run and are saved. Then a ``RunError`` is raised, whose
    ``results`` holds them.
    """
    check_count("jobs", jobs, maximum=_MAX_JOBS)
    with protecting_inputs([] if out is None else [Path(out, name) for name in FILES]):
        keys, folder = read_suite(suite)
        with own_modules(folder):
            study = study_of(keys, folder)
            for path in _tables(study, folder):
                mark_input(path)
            refuse_overwriting()
            with quiet(not progress), workers(jobs, scheduler, folder) as crew:
                return _run(study, folder, out, crew, fresh, progress)


def _tables(suite: Study, folder: Path) -> tuple[Path, ...]:
    return tuple(path for entry in suite.datasets if (path := entry.file(folder)))


def _run(
    suite: Study, folder: Path, out: str | Path | None, crew: Workers, fresh: bool, progress: bool
) -> Results:
    cells = plan(suite, folder)
    store = None if out is None else Store(prepare_folder(out))
    # Hashed before anything runs, because running may change a user's objects.
    keys = {cell: cell.key if store else None for cell in cells}
    outcomes: dict[Job, Any] = dict.fromkeys(cells)
    doubts: Counter[str] = Counter()
    if store and not fresh:
        for cell, key in keys.items():
            if key is None or key.doubt:
                doubts[key.doubt if key else _UNHASHED] += 1
            else:
                outcomes[cell] = store.get(key.digest)
    missing = [cell for cell in cells if outcomes[cell] is None]

    with Pool(crew, len(missing) + len(_fits(missing)), progress) as pool:
        if reused := len(cells) - len(missing):
            pool.say(f"Reusing {reused} of {len(cells)} cells from {out}.")
        if store and store.n_damaged:
            pool.say(
                f"Not reusing {counted(store.n_damaged, 'cell')} whose stored file is damaged."
            )
        for doubt, n in doubts.items():
            pool.say(f"Never reusing {counted(n, 'cell')} with unknown inputs: {doubt}.")
        # Forests are large, so only a few splits are under way at a time.
        pending = list(dict.fromkeys(cell.split for cell in missing))
        for start in range(0, len(pending), crew.size):
            wave = [cell for cell in missing if cell.split in pending[start : start + crew.size]]
            for cell, outcome in _run_wave(pool, wave):
                outcomes[cell] = outcome
                if store and (key := keys[cell]) and not isinstance(outcome, Failure):
                    store.put(key.digest, cell.labels or {}, outcome)

    results = _gather(suite, outcomes)
    if results is not None:
        results = replace(results, inputs=_tables(suite, folder))
        if out is not None:
            results.save(out)
    failures = [outcome for outcome in outcomes.values() if isinstance(outcome, Failure)]
    if failures or results is None:
        causes = list(dict.fromkeys(failure.message for failure in failures))
        lines = [f"{len(failures)} of {len(cells)} cells failed.", *causes[:_FAILURES_SHOWN]]
        raise RunError("\n".join(lines), results) from failures[0].error
    return results


def plan(suite: Study, folder: Path) -> list[Job]:
    """The suite's cells. Every mistake in the suite is found here, before any work."""
    if (n_cells := suite.most_cells() * len(suite.seeds)) > MAX_CELLS:
        raise InputError(
            f"The suite has up to {n_cells:,} cells, and at most {MAX_CELLS:,} can be run. "
            "Use fewer seeds or shorter lists, or divide it into several suites."
        )
    suite.check(folder)
    if not (cells := suite.plan(folder)):
        raise InputError("The study planned no cells.")
    return cells


def _fits(jobs: list[Job]) -> list[Job]:
    needs = [need for job in jobs for need in job.needs]
    return list(dict.fromkeys([*_fits(needs), *needs])) if needs else []


def _run_wave(pool: Pool, cells: list[Job]) -> Iterator[tuple[Job, Any]]:
    fitted: dict[Job, Any] = {}

    def task(job: Job) -> Call:
        arguments = (fitted[a] if isinstance(a, Job) else a for a in job.arguments)
        return Call(job.call, (splits[job.split], *arguments), job in fits, job.description)

    fits = _fits(cells)
    with pool.workers.keeping():
        splits = {split: pool.workers.share(split) for split in {job.split for job in fits + cells}}
        for depth in sorted({fit.depth for fit in fits}):
            ready = [fit for fit in fits if fit.depth == depth]
            for position, outcome in pool.finished([*map(task, ready)]):
                fitted[ready[position]] = outcome
        for position, outcome in pool.finished([task(cell) for cell in cells]):
            yield cells[position], outcome


def _gather(suite: Study, outcomes: dict[Job, Any]) -> Results | None:
    done = [(c.labels or {}) | o for c, o in outcomes.items() if not isinstance(o, Failure)]
    if not done:
        return None
    failures = pd.DataFrame(
        [
            (c.labels or {}) | {"error": o.message}
            for c, o in outcomes.items()
            if isinstance(o, Failure)
        ]
    )
    return suite.gather(done, list(outcomes), failures)
