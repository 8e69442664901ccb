"""Tasks over processes, with progress on standard error."""

import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

import cloudpickle
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from robustxai.core.errors import RobustXAIError, RunError
from robustxai.core.modules import own_modules
from robustxai.core.progress import quiet


@dataclass(frozen=True)
class Failure:
    """In place of the result of a task that raised, or that needed the result of one that did."""

    message: str
    error: BaseException | None = None


@dataclass(frozen=True)
class Task:
    description: str
    call: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        for argument in self.arguments:
            if isinstance(argument, Failure):
                return argument
        try:
            return self.call(*(a.load() if isinstance(a, _OnDisk) else a for a in self.arguments))
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, RobustXAIError) else f"{type(error).__name__}: "
            return Failure(f"{self.description} failed. {kind}{error}", error)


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
        self._run = uuid.uuid4()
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

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def finished(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's position and its result or ``Failure``, as soon as it is there."""
        for position, result in self._finished(tasks):
            yield position, result
            self._done += 1
            self._bar.advance(self._count)
            if isinstance(result, Failure):
                self.say(f"[{self._done}/{self._total}] {result.message}")
            elif self._bar.disable:  # a log cannot show a bar
                self.say(f"[{self._done}/{self._total}] {tasks[position].description}")

    @contextmanager
    def sharing(self) -> Iterator[Callable[[Task], Task]]:
        """Gives a wrapper for tasks whose results later tasks take, for as long as this lasts."""
        if self._jobs == 1:
            yield lambda task: task
            return
        with tempfile.TemporaryDirectory(prefix="robustxai-") as scratch:
            files = (_OnDisk(Path(scratch, str(i))) for i in count())
            yield lambda t: replace(t, call=next(files).save, arguments=(t.call, *t.arguments))

    def _finished(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        if self._jobs == 1:
            for position, task in enumerate(tasks):
                with quiet(self._console.quiet):
                    result = task.run()
                yield position, result
            return
        try:
            packed = [cloudpickle.dumps(task) for task in tasks]
        except (pickle.PicklingError, TypeError) as error:
            raise RunError(f"The suite cannot be pickled ({error}). Use 1 job.") from None
        try:
            yield from Parallel(self._jobs, return_as="generator_unordered", batch_size=1)(
                delayed(_work)(position, self._run, self._folder, task)
                for position, task in enumerate(packed)
            )
        except BrokenExecutor as error:
            raise RunError("A worker died, perhaps for lack of memory. Try fewer jobs.") from error


# A worker outlives its run. It keeps that run's modules until the next one begins.
_SERVING: dict[uuid.UUID, ExitStack] = {}


def _work(position: int, run: uuid.UUID, folder: Path, task: bytes) -> tuple[int, Any]:
    if run not in _SERVING:
        while _SERVING:
            _SERVING.popitem()[1].close()
        _SERVING.setdefault(run, ExitStack()).enter_context(own_modules(folder))
    with quiet(True):  # several workers' bars would garble each other
        result = pickle.loads(task).run()
    # An exception of the user's own may not survive pickling.
    return position, Failure(result.message) if isinstance(result, Failure) else result
