"""Finished cells on disk, one JSON file each, named by the hash of all that determines it."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.versions import code_version

FORMAT = 1


class Store:
    """The ``cells`` folder of a results folder.

    A file appears whole or not at all, and two runs that write one name write the same numbers,
    so the store needs no lock.
    """

    def __init__(self, results: str | Path) -> None:
        self._folder = Path(results) / "cells"
        stated = _read(self._folder / "format.json")
        if stated and stated.get("format") != FORMAT:
            raise InputError(
                f"{self._folder} has format {stated.get('format')}, and this robustxai reads "
                f"format {FORMAT}. Upgrade robustxai, or use another folder."
            )

    def get(self, key: str) -> dict[str, Any] | None:
        """What was measured, or ``None`` if the cell is absent or its file was damaged."""
        return _read(self._folder / f"{key}.json").get("measured")

    def put(self, key: str, labels: dict[str, Any], measured: dict[str, Any]) -> None:
        self._folder.mkdir(exist_ok=True)
        if not (self._folder / "format.json").exists():
            self._write("format", {"format": FORMAT})
        self._write(key, {"labels": labels, "measured": measured, "versions": code_version()})

    def read_all(self) -> pd.DataFrame:
        """A row for every stored cell, whichever suite and version made it."""
        records = [_read(path) for path in sorted(self._folder.glob("*.json"))]
        return pd.DataFrame(
            [
                r["labels"] | r["measured"] | {"versions": r["versions"]}
                for r in records
                if "labels" in r
            ]
        )

    def _write(self, name: str, record: dict[str, Any]) -> None:
        aside = self._folder / f".{uuid.uuid4().hex}.tmp"
        try:
            with aside.open("w", encoding="utf-8") as stream:
                json.dump(record, stream, default=lambda number: number.item())
                stream.flush()
                os.fsync(stream.fileno())
            aside.replace(self._folder / f"{name}.json")
        finally:
            aside.unlink(missing_ok=True)


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
