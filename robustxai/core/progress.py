"""Whether slow steps show a bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET = ContextVar("quiet", default=False)


def shown() -> bool:
    return not _QUIET.get()


@contextmanager
def quiet(hide: bool = True) -> Iterator[None]:
    """Hide the bars of everything inside."""
    token = _QUIET.set(hide or _QUIET.get())
    try:
        yield
    finally:
        _QUIET.reset(token)
