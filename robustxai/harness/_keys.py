"""Errors that name their key in the suite."""

from collections.abc import Iterator
from contextlib import contextmanager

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
