"""Keeping a command's results off the files that it read."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError


@dataclass
class _Work:
    """The files that one command or run will write, and those that it has read."""

    outputs: list[Path]
    inputs: set[Path]


_WORK: ContextVar[_Work | None] = ContextVar("work", default=None)


@contextmanager
def protecting_inputs(outputs: Iterable[Path] = ()) -> Iterator[None]:
    """Inside, no result may replace a module, a file that Python reads, or one that is marked.

    Name the ``outputs`` that are to come, and a clash is refused before the work and not after.
    """
    _watch_reads()
    outer = _WORK.get()
    token = _WORK.set(_Work(list(outputs), outer.inputs if outer else set()))
    try:
        yield
    finally:
        _WORK.reset(token)


def mark_input(source: str | Path) -> None:
    """Protect a file, or all in a folder. Python does not see what a library's C code reads."""
    if work := _WORK.get():
        inside = [Path(folder, name) for folder, _, names in os.walk(source) for name in names]
        work.inputs.update(path.absolute() for path in [Path(source), *inside])


def refuse_overwriting(outputs: Iterable[Path] = ()) -> None:
    """Raise if one of these, or of the outputs to come, is an input under any name."""
    if (work := _WORK.get()) is None:
        return
    existing = {file: path for path in [*work.outputs, *outputs] if (file := _identity(path))}
    if not existing:
        return
    modules = [
        getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()]
    ]
    for source in [*work.inputs, *filter(None, modules)]:
        if (file := _identity(source)) in existing:
            raise InputError(
                f"Writing {existing[file]} would overwrite {source}, which is an input. "
                "Give another folder with --out (out= in Python)."
            )


def _identity(path: str | Path) -> tuple[int, int] | None:
    """What every path and link to one file share. ``..`` may follow a folder yet to be made."""
    try:
        status = os.stat(os.path.realpath(path) if ".." in str(path) else path)  # noqa: PTH116 - Path is slower
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@cache
def _watch_reads() -> None:
    """The user's own code may read any file. A hook cannot be removed, so it is added once."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (work := _WORK.get()):
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                with suppress(OSError):  # the current folder may be gone
                    work.inputs.add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)
