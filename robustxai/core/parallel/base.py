"""Calls, how they are packed for a worker, and the workers that run them in this process."""

import atexit
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robustxai.core.errors import RunError
from robustxai.core.modules import own_modules
from robustxai.core.progress import quiet


@dataclass(frozen=True)
class Call:
    """``function(*arguments)``, where an argument that is ``Kept`` stands for its value."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    #: The result is for later calls, so give a ``Kept`` and leave the value with the workers.
    keep: bool = False
    #: What it is, for a log.
    description: str = ""


@dataclass(frozen=True)
class Kept:
    """A value, or the file or the future that holds its pickle."""

    place: Any


class Workers:
    """Runs calls in this process, so nothing is pickled."""

    #: How many calls can run at once.
    size = 1

    def run(self, calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
        """Each call's position and result, as soon as it is there."""
        for position, call in enumerate(calls):
            result = call.function(*(a.place if isinstance(a, Kept) else a for a in call.arguments))
            yield position, Kept(result) if call.keep else result

    def share(self, value: Any) -> Kept:
        """Hand over a value that many calls take, once."""
        return Kept(value)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """What is shared or kept inside lasts as long as this does."""
        yield


def pickled(value: Any) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise RunError(f"The work cannot be pickled ({error}). Use 1 job.") from None


# A worker outlives its run. It keeps that run's modules until the next one begins.
_SERVING: dict[uuid.UUID, ExitStack] = {}
# lime and shap draw from NumPy's global state, so a worker's threads must take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class PackedCall:
    """A call on its way to a worker, which can unpickle it only once it has the user's modules."""

    run: uuid.UUID
    folder: Path
    call: bytes = b""

    def pack(self, call: Call) -> tuple[Any, ...]:
        """This call packed, and then the place of each of its kept arguments."""
        blanked = tuple(Kept(None) if isinstance(a, Kept) else a for a in call.arguments)
        places = [a.place for a in call.arguments if isinstance(a, Kept)]
        return replace(self, call=pickled(replace(call, arguments=blanked))), *places

    def unpack_and_run(self, *kept: bytes) -> bytes:
        with _TURN, quiet(True):  # several workers' bars would garble each other
            if self.run not in _SERVING:
                while _SERVING:
                    _SERVING.popitem()[1].close()
                _SERVING.setdefault(self.run, ExitStack()).enter_context(own_modules(self.folder))
                atexit.register(_SERVING[self.run].close)
            call, values = pickle.loads(self.call), map(pickle.loads, kept)
            arguments = [next(values) if isinstance(a, Kept) else a for a in call.arguments]
            return pickled(call.function(*arguments))
