"""Writing results, so that a failure leaves the earlier ones whole."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from robustxai.core.errors import InputError, RunError
from robustxai.report.protection import refuse_overwriting

_LOCK = ".lock"


def prepare_folder(folder: str | Path, names: Iterable[str] = ()) -> Path:
    """Make the folder, and check that it can be written to, and that no input has these names."""
    folder = Path(folder)
    refuse_overwriting(folder / name for name in [*names, _LOCK])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write results to {folder}: {error.strerror}.") from None
    return folder


def write_files(folder: str | Path, files: Mapping[str, bytes], stale: Iterable[str] = ()) -> None:
    """Write all aside, then move them in under a lock, so that two runs leave no mixture.

    The ``stale`` names are removed, unless they are among the files.
    """
    names = [*files, *(set(stale) - set(files))]
    folder = prepare_folder(folder, names)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as aside:
        try:
            for name, content in files.items():
                Path(aside, name).write_bytes(content)
        except OSError as error:
            raise RunError(f"Cannot write results to {folder}: {error.strerror}.") from None

        waiting, interrupt = names, None
        with FileLock(folder / _LOCK) if len(files) > 1 else nullcontext():
            while waiting:
                try:
                    if waiting[0] not in files:
                        (folder / waiting[0]).unlink(missing_ok=True)
                    elif (new := Path(aside, waiting[0])).exists():
                        new.replace(folder / new.name)
                    waiting.pop(0)
                except KeyboardInterrupt as error:  # some are in already, so the rest must follow
                    interrupt = error
        if interrupt:
            raise interrupt


def as_csv(table: pd.DataFrame, digits: int = 6) -> bytes:
    def inert(cell: Any) -> Any:
        # A spreadsheet would run a name that starts like a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    table = table.map(inert).rename(columns=inert)
    return table.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n").encode()
