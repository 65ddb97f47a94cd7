"""Writes that leave either the whole result or what was there before."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PARTIAL_PREFIX = ".partial-"
_RANDOM_DIGITS = 12  # in a partial result's name, so that two writers never choose the same
PARTIAL_NAMES = _PARTIAL_PREFIX + "[0-9a-f]" * _RANDOM_DIGITS  # a glob pattern for all such names


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a hidden path beside `path`. The file or folder made there replaces `path` when the block ends.

    A `durable` file reaches the disk before it takes its name, and so survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_PARTIAL_PREFIX + uuid.uuid4().hex[:_RANDOM_DIGITS])
    try:
        yield partial
        if durable and partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        _put_in_place(partial, path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def _put_in_place(partial: Path, path: Path) -> None:
    """Rename, and raise the same error on every system if a folder is in the way."""
    try:
        partial.replace(path)
    except OSError as error:
        if partial.is_dir() and path.is_dir():
            raise FileExistsError(error.errno, "The folder already exists", str(path)) from error
        raise


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file whole, or not at all."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_bytes(path: Path, data: bytes) -> None:
    """Write a binary file whole, or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(data)
