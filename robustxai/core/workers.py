"""Where calls run: in this process, in others on this machine, or on a Dask cluster."""

import atexit
import pickle
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError, RunError, check_count
from robustxai.core.modules import own_modules
from robustxai.core.progress import quiet


@dataclass(frozen=True)
class Call:
    """``function(*arguments)``, where an argument that is ``Kept`` stands for its value."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    #: The result is for later calls, so give a ``Kept`` and leave the value with the workers.
    keep: bool = False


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


@contextmanager
def workers(jobs: int, scheduler: str | None, folder: Path) -> Iterator[Workers]:
    """``jobs`` processes, or the cluster at ``scheduler``. Both can import from ``folder``."""
    if check_count("jobs", jobs) > 1 and scheduler is not None:
        raise InputError("Give either jobs or a scheduler. A cluster uses all of its workers.")
    if scheduler is None:
        yield Workers() if jobs == 1 else _Processes(jobs, folder)
        return
    from robustxai.core.cluster import connect

    with connect(scheduler, folder) as cluster:
        yield cluster


class _Processes(Workers):
    """Kept values go from one process to the next through files, and not through the parent."""

    def __init__(self, jobs: int, folder: Path) -> None:
        self.size, self._errand = jobs, Errand(uuid.uuid4(), folder)

    def run(self, calls: Sequence[Call]) -> Iterator[tuple[int, Any]]:
        from joblib import Parallel, delayed

        errands = [
            delayed(_through_files)(position, self._file() if call.keep else None, *packed)
            for position, call in enumerate(calls)
            for packed in [self._errand.pack(call)]
        ]
        # joblib replaces a worker that has grown, and loses nothing by it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        try:
            # joblib shares the cores out among the processes' thread pools.
            yield from Parallel(self.size, return_as="generator_unordered", batch_size=1)(errands)
        except BrokenExecutor as error:
            raise RunError("A worker died, perhaps for lack of memory. Try fewer jobs.") from error

    def share(self, value: Any) -> Kept:
        (file := self._file()).write_bytes(pickled(value))
        return Kept(file)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="robustxai-") as self._scratch:
            yield

    def _file(self) -> Path:
        return Path(self._scratch, uuid.uuid4().hex)


def _through_files(
    position: int, file: Path | None, errand: "Errand", *kept: Path
) -> tuple[int, Any]:
    result = errand.carry_out(*(each.read_bytes() for each in kept))
    if file is None:
        return position, pickle.loads(result)
    file.write_bytes(result)
    return position, Kept(file)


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
class Errand:
    """A call on its way to a worker, which can unpickle it only once it has the user's modules."""

    run: uuid.UUID
    folder: Path
    call: bytes = b""

    def pack(self, call: Call) -> tuple[Any, ...]:
        """The errand for this call, and then the place of each of its kept arguments."""
        blanked = tuple(Kept(None) if isinstance(a, Kept) else a for a in call.arguments)
        places = [a.place for a in call.arguments if isinstance(a, Kept)]
        return replace(self, call=pickled(replace(call, arguments=blanked))), *places

    def carry_out(self, *kept: bytes) -> bytes:
        with _TURN, quiet(True):  # several workers' bars would garble each other
            if self.run not in _SERVING:
                while _SERVING:
                    _SERVING.popitem()[1].close()
                _SERVING.setdefault(self.run, ExitStack()).enter_context(own_modules(self.folder))
                atexit.register(_SERVING[self.run].close)
            call, values = pickle.loads(self.call), map(pickle.loads, kept)
            arguments = [next(values) if isinstance(a, Kept) else a for a in call.arguments]
            return pickled(call.function(*arguments))
