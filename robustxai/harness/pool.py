"""Tasks over processes, with progress on standard error."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cloudpickle
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from robustxai.core.errors import RobustXAIError, RunError
from robustxai.harness._keys import search_for_modules


@dataclass(frozen=True)
class Task:
    description: str
    call: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        try:
            return self.call(*(a.load() if isinstance(a, _OnDisk) else a for a in self.arguments))
        except RobustXAIError as error:
            raise RunError(f"{self.description} failed. {error}") from error
        except (Exception, SystemExit) as error:
            raise RunError(f"{self.description} failed. {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class _OnDisk:
    """A large result that goes from one worker to the next without passing through the parent."""

    file: Path

    def save(self, call: Callable[..., Any], *arguments: Any) -> Self:
        with self.file.open("wb") as stream:
            cloudpickle.dump(call(*arguments), stream)
        return self

    def load(self) -> Any:
        with self.file.open("rb") as stream:
            return pickle.load(stream)


class Pool:
    """Runs ``total`` tasks in ``jobs`` processes. With one job, nothing is pickled."""

    def __init__(self, jobs: int, folder: Path, total: int, shown: bool) -> None:
        self._jobs, self._folder, self._total, self._done = jobs, folder, total, 0
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
        self._bar = Progress(
            "Fits and cells",
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not shown or not (self._console.is_terminal or self._console.is_jupyter),
        )
        self._count = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def map(self, tasks: list[Task]) -> list[Any]:
        """Each task's result, in the order of the tasks."""
        results = [None] * len(tasks)
        for position, result in self._finished(tasks):
            results[position] = result
            self._done += 1
            self._bar.advance(self._count)
            if self._bar.disable:  # a log cannot show a bar
                line = f"[{self._done}/{self._total}] {tasks[position].description}"
                self._console.print(line, soft_wrap=True)
        return results

    @contextmanager
    def share(self, tasks: list[Task]) -> Iterator[list[Any]]:
        """Run the tasks, and give what to pass to later tasks in place of each result."""
        if self._jobs == 1:
            yield self.map(tasks)
            return
        with tempfile.TemporaryDirectory(prefix="robustxai-") as scratch:
            savers = (_OnDisk(Path(scratch, str(i))).save for i in range(len(tasks)))
            yield self.map(
                [
                    replace(task, call=save, arguments=(task.call, *task.arguments))
                    for task, save in zip(tasks, savers, strict=True)
                ]
            )

    def _finished(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        if self._jobs == 1:
            yield from enumerate(task.run() for task in tasks)
            return
        try:
            packed = [cloudpickle.dumps(task) for task in tasks]
        except (pickle.PicklingError, TypeError) as error:
            raise RunError(f"The suite cannot be pickled ({error}). Use 1 job.") from None
        try:
            yield from Parallel(self._jobs, return_as="generator_unordered", batch_size=1)(
                delayed(_work)(position, self._folder, task) for position, task in enumerate(packed)
            )
        except BrokenExecutor as error:
            raise RunError("A worker died, perhaps for lack of memory. Try fewer jobs.") from error


def _work(position: int, folder: Path, task: bytes) -> tuple[int, Any]:
    search_for_modules(folder)  # before unpickling, which may import the suite's own modules
    return position, pickle.loads(task).run()
