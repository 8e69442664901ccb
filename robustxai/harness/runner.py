"""Spreading a suite's fits and cells over processes."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from robustxai.core.errors import RobustXAIError, check_count
from robustxai.harness._keys import search_for_modules
from robustxai.harness.measure import Outcome, measure
from robustxai.harness.parts import AttackPart, GeneratorPart
from robustxai.harness.plan import Cell, plan
from robustxai.harness.results import Results, prepare_folder
from robustxai.harness.suite import Suite, load_suite
from robustxai.harness.trial import Trial

Fitted = AttackPart | GeneratorPart
Task = tuple[str, Callable[..., Any], tuple[Any, ...]]  # a description, a function, its arguments


class RunError(RobustXAIError):
    """A fit or a cell failed after the run had started."""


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
    with (
        _Pool(jobs, folder, len(trials) * (len(parts) + len(cells)), progress) as pool,
        tempfile.TemporaryDirectory(prefix="robustxai-") as scratch,
    ):
        # Each attack and generator is fitted once for a trial, and reaches that trial's cells
        # through a file. Forests are large, so only a few trials are under way at a time.
        for start in range(0, len(trials), jobs):
            wave = trials[start : start + jobs]
            files: dict[tuple[Trial, Fitted | None], Path] = {
                (trial, part): Path(scratch, f"{t}-{p}")
                for t, trial in enumerate(wave)
                for p, part in enumerate(parts)
            }
            pool.map(
                (_describe(trial, "fit", part), _fit, (trial, part, file))
                for (trial, part), file in files.items()
            )
            outcomes += pool.map(
                (
                    _describe(trial, "explain", cell.attack, cell.explainer, cell.generator),
                    _measure,
                    (
                        trial,
                        cell,
                        suite.rows,
                        files.get((trial, cell.attack)),
                        files.get((trial, cell.generator)),
                    ),
                )
                for trial in wave
                for cell in cells
            )
    results = Results.gather(suite.title, outcomes)
    if out is not None:
        results.save(out)
    return results


def _describe(trial: Trial, verb: str, *parts: Any) -> str:
    titles = " / ".join(part.title for part in parts if part)
    return f"{trial.dataset}, seed {trial.seed}: {verb} {titles}"


def _fit(trial: Trial, part: Fitted, file: Path) -> None:
    fitted = part.fit(trial)
    with file.open("wb") as stream:
        cloudpickle.dump(fitted, stream)


def _measure(trial: Trial, cell: Cell, rows: int, *files: Path | None) -> Outcome:
    return measure(trial, cell, rows, *map(_load, files))


def _load(file: Path | None) -> Any:
    if file is None:
        return None
    with file.open("rb") as stream:
        return pickle.load(stream)


def _work(position: int, description: str, folder: Path, task: bytes) -> tuple[int, Any]:
    search_for_modules(folder)  # before unpickling, which may import the suite's own modules
    function, arguments = pickle.loads(task)
    try:
        return position, function(*arguments)
    except Exception as error:
        cause = error if isinstance(error, RobustXAIError) else f"{type(error).__name__}: {error}"
        raise RunError(f"{description} failed. {cause}") from error


class _Pool:
    """Runs tasks in ``jobs`` processes, and counts them off on standard error."""

    def __init__(self, jobs: int, folder: Path, total: int, shown: bool) -> None:
        self._parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        self._folder, self._total, self._done = folder, total, 0
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
        self._bar = Progress(
            *Progress.get_default_columns()[:2],
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not shown or not (self._console.is_terminal or self._console.is_jupyter),
        )
        self._count = self._bar.add_task("Fits and cells", total=total)

    def __enter__(self) -> "_Pool":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def map(self, tasks: Iterator[Task]) -> list[Any]:
        """Each task's result, in the order of the tasks."""
        listed = list(tasks)
        results = [None] * len(listed)
        for position, result in self._parallel(
            delayed(_work)(position, description, self._folder, cloudpickle.dumps(call))
            for position, (description, *call) in enumerate(listed)
        ):
            results[position] = result
            self._done += 1
            self._bar.advance(self._count)
            if self._bar.disable:  # a log cannot show a bar
                line = f"[{self._done}/{self._total}] {listed[position][0]}"
                self._console.print(line, soft_wrap=True)
        return results
