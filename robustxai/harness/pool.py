"""A suite's tasks, with their failures caught and their progress on standard error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from robustxai.core.errors import RobustXAIError
from robustxai.core.parallel import Call, Workers
from robustxai.core.progress import progress_bar
from robustxai.core.redaction import Redactor
from robustxai.harness.split import DataSplit


@dataclass(frozen=True)
class Failure:
    """In place of the result of a task that raised, or that needed the result of one that did."""

    message: str
    error: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.message,)  # an exception of the user's own may not survive pickling


def _attempt(description: str, call: Callable[..., Any], *arguments: Any) -> Any:
    for argument in arguments:
        if isinstance(argument, Failure):
            return argument
    try:
        return call(*arguments)
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, RobustXAIError) else f"{type(error).__name__}: "
        said = str(error)
        for split in (argument for argument in arguments if isinstance(argument, DataSplit)):
            said = Redactor(pd.concat([split.train, split.held_out])).scrub(said)
        return Failure(f"{description} failed. {kind}{said}", error)


class Pool:
    """Runs ``total`` tasks on the ``workers``."""

    def __init__(self, workers: Workers, total: int, shown: bool) -> None:
        self.workers, self._total, self._done = workers, total, 0
        self._bar = progress_bar("Fits and cells", total, shown)
        self._console = self._bar.console

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def finished(self, tasks: list[Call]) -> Iterator[tuple[int, Any]]:
        """Each task's position and its result or ``Failure``, as soon as it is there.

        If a task is to be kept, either is left with the workers, for later tasks to take.
        """
        calls = [Call(_attempt, (t.description, t.function, *t.arguments), t.keep) for t in tasks]
        for position, result in self.workers.run(calls):
            yield position, result
            self._done += 1
            self._bar.advance(self._bar.task_ids[0])
            if isinstance(result, Failure):
                self.say(f"[{self._done}/{self._total}] {result.message}")
            elif self._bar.disable:  # a log cannot show a bar
                self.say(f"[{self._done}/{self._total}] {tasks[position].description}")
