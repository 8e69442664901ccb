"""Text files, compressed or not, read a block at a time."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from robustxai.core.errors import InputError
from robustxai.io._columns import check_compression

_BLOCK = 2**18
_DAMAGED = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def _only_member(file: Any) -> Any:
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
    if len(names) != 1:
        raise InputError(f"it holds {len(names)} files. Unpack it, and name the table.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise InputError("it needs a password or another unzip program. Unpack it.") from None


_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}


class TextFile:
    """A file that can be passed over several times, so that it is measured before it is held."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self._piped = None if path.is_file() else path.read_bytes()  # a pipe gives its bytes once

    @contextmanager
    def open(self) -> Iterator[tuple[Any, Any]]:
        """The file as stored, and a stream of its unpacked bytes."""
        unpack = _UNPACKERS.get(self.path.suffix.lower())
        try:
            with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as file:
                yield file, unpack(file) if unpack else file
        except _DAMAGED as error:
            raise InputError(f"it cannot be unpacked ({error}).") from None

    def blocks(self) -> Iterator[str]:
        with self.open() as (file, stream), io.TextIOWrapper(stream, self.encoding) as text:
            size = 0
            while block := text.read(_BLOCK):
                size += len(block)
                check_compression(file.tell(), size)
                if "\0" in block:
                    raise InputError("it is not text. Give a CSV, TSV, .parquet or .xlsx file.")
                yield block.removeprefix("\ufeff")
