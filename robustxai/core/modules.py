"""The user's own modules: finding those beside a suite, and telling them from libraries."""

import importlib
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from robustxai.core.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = [Path(sysconfig.get_path(k)).resolve() for k in ("stdlib", "purelib", "platlib")]


@contextmanager
def own_modules(folder: Path) -> Iterator[None]:
    """Let the modules in ``folder`` be imported, and forget them afterwards.

    The next run then reads them again, and not an older version or another folder's namesake.
    """
    before = set(sys.modules)
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        tops = {name: name.partition(".")[0] for name in set(sys.modules) - before}
        # Libraries have thousands of modules, and looking at each one's path is slow.
        libraries = {top for top in set(tops.values()) if _is_library_package(top)}
        for name in sorted((n for n, top in tops.items() if top not in libraries), reverse=True):
            module = sys.modules[name]
            if _lies_in(module, folder) and not is_library(module):
                del sys.modules[name]
        del sys.path[~sys.path[::-1].index(str(folder))]


def imported(value: Any, folder: Path) -> Any:
    """The object that a "module:object" string names. Any other value stands for itself."""
    if not isinstance(value, str) or ":" not in value:
        return value
    try:
        found = pkgutil.resolve_name(value)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {value!r}: {type(error).__name__}: {error}") from error
    top = value.partition(":")[0].partition(".")[0]
    beside = PathFinder.find_spec(top, [str(folder)])
    if beside and beside.origin and not _lies_in(sys.modules[top], folder):
        raise InputError(f"Another module called {top!r} hides {beside.origin}. Rename yours.")
    return found


def is_library(module: ModuleType) -> bool:
    """Whether the module is ours, Python's or an installed package's."""
    if places := _places(module):
        return _is_installed(places[0])
    return module.__name__ != "__main__"


def _is_library_package(name: str) -> bool:
    places = _places(sys.modules.get(name))
    return bool(places) and all(map(_is_installed, places))


def _places(module: Any) -> list[str]:
    known = getattr(module, "__dict__", {})
    return [known["__file__"]] if known.get("__file__") else list(known.get("__path__", ()))


def _lies_in(module: Any, folder: Path) -> bool:
    return any(Path(place).resolve().is_relative_to(folder) for place in _places(module))


@cache
def _is_installed(file: str) -> bool:
    return any(Path(file).resolve().is_relative_to(root) for root in (PACKAGE, *_INSTALLED))
