"""From errors to one message and an exit status."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

import robustxai

BAD_INPUT, UNFINISHED = 2, 3


@contextmanager
def handled() -> Iterator[None]:
    try:
        yield
    except typer.Exit:
        raise
    except (robustxai.InputError, robustxai.CannotRank) as error:
        fail(error, BAD_INPUT)
    except (robustxai.RobustXAIError, OSError) as error:
        fail(error, UNFINISHED)
    except Exception as error:  # Python's own status for this is 1, which would accuse the model
        traceback.print_exc()
        fail(error, UNFINISHED)


def fail(error: Exception, status: int) -> NoReturn:
    from robustxai.core.text import printable

    typer.echo("\n".join(map(printable, f"Error: {error}".splitlines())), err=True)
    raise typer.Exit(status)
