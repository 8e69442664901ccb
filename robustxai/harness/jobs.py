"""The work of a suite: cells, and the fits that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from robustxai.core.versions import code_version
from robustxai.harness.fingerprint import Fingerprint, fingerprint
from robustxai.harness.split import DataSplit


@dataclass(frozen=True, eq=False)
class Job:
    """``call(split, *arguments)``, where an argument that is a job stands for its result.

    ``labels`` name a cell in the results, and must not change what it measures. A job that other
    jobs take as an argument is a fit: it runs once, and only if one of them has to.
    """

    split: DataSplit
    title: str
    call: Callable[..., Any]
    arguments: tuple[Any, ...]
    labels: dict[str, Any] | None = None

    @property
    def description(self) -> str:
        return f"{self.split.dataset}, seed {self.split.seed}: {self.title}"

    @property
    def needs(self) -> list["Job"]:
        return [argument for argument in self.arguments if isinstance(argument, Job)]

    @property
    def depth(self) -> int:
        return max((1 + need.depth for need in self.needs), default=0)

    @cached_property
    def key(self) -> Fingerprint | None:
        """The hash of all that determines the result, if all of it can be hashed."""
        keys = [self.split.key, *(need.key for need in self.needs)]
        if None in keys:
            return None
        arguments = [a.key if isinstance(a, Job) else a for a in self.arguments]
        return fingerprint([code_version(), keys[0], self.call, arguments])


def cell(
    split: DataSplit, title: str, labels: dict[str, Any], call: Callable[..., Any], *arguments: Any
) -> Job:
    """A job whose result is a row of the results."""
    labels = {"dataset": split.dataset, **labels, "seed": split.seed}
    return Job(split, title, call, arguments, labels)
