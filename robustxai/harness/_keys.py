"""Errors that name their key in the suite, and objects that a suite names."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError, RobustXAIError


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Put ``key`` in front of an error from inside. Nested keys join up into a path."""
    try:
        yield
    except RobustXAIError as error:
        keyed = InputError(f"{key}{'.' if vars(error).get('keyed') else ': '}{error}")
        vars(keyed)["keyed"] = True
        raise keyed from error.__cause__


def search_for_modules(folder: Path) -> None:
    """Let the modules that lie beside a suite be imported."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def imported(value: Any, folder: Path) -> Any:
    """The object that a "module:object" string names. Any other value stands for itself."""
    if not isinstance(value, str) or ":" not in value:
        return value
    search_for_modules(folder)
    try:
        return pkgutil.resolve_name(value)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {value!r}: {type(error).__name__}: {error}") from error
