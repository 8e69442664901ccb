"""Running a suite."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from robustxai.core.errors import check_count
from robustxai.harness.measure import Outcome, measure
from robustxai.harness.parts import AttackPart, GeneratorPart
from robustxai.harness.plan import Cell, plan
from robustxai.harness.pool import Pool, Task
from robustxai.harness.results import Results, prepare_folder
from robustxai.harness.suite import Suite, load_suite
from robustxai.harness.trial import Trial

Fitted = AttackPart | GeneratorPart


def run(
    suite: str | Path | Mapping[str, Any] | Suite | None = None,
    *,
    out: str | Path | None = None,
    jobs: int = 1,
    progress: bool = True,
) -> Results:
    """Run a suite: a TOML file, a shipped suite's name or a dict, or by default the demo.

    The numbers do not depend on ``jobs``. With ``out``, the results are saved to that folder.
    """
    check_count("jobs", jobs)
    suite, folder = load_suite(suite)
    trials, cells = plan(suite, folder)
    if out is not None:
        prepare_folder(out)
    parts = [part for cell in cells for part in (cell.attack, cell.generator) if part]
    parts = list(dict.fromkeys(parts))

    outcomes: list[Outcome] = []
    with Pool(jobs, folder, len(trials) * (len(parts) + len(cells)), progress) as pool:
        # Forests are large, so only a few trials are under way at a time.
        for start in range(0, len(trials), jobs):
            outcomes += _run_wave(pool, trials[start : start + jobs], parts, cells, suite.rows)
    results = Results.gather(suite.title, outcomes, {t.dataset: t.rules for t in trials[::-1]})
    if out is not None:
        results.save(out)
    return results


def _run_wave(
    pool: Pool, trials: list[Trial], parts: list[Fitted], cells: list[Cell], rows: int
) -> list[Outcome]:
    """Fit each attack and generator once for each trial, then run the cells that share them."""
    pairs = [(trial, part) for trial in trials for part in parts]
    with pool.share([_task("fit", [part], part.fit, trial) for trial, part in pairs]) as shared:
        fitted: dict[Any, Any] = dict(zip(pairs, shared, strict=True))
        return pool.map(
            [
                _task(
                    "explain",
                    [cell.attack, cell.explainer, cell.generator],
                    measure,
                    trial,
                    cell,
                    rows,
                    fitted.get((trial, cell.attack)),
                    fitted.get((trial, cell.generator)),
                )
                for trial in trials
                for cell in cells
            ]
        )


def _task(verb: str, parts: list[Any], call: Callable[..., Any], trial: Trial, *rest: Any) -> Task:
    titles = " / ".join(part.title for part in parts if part)
    return Task(f"{trial.dataset}, seed {trial.seed}: {verb} {titles}", call, (trial, *rest))
