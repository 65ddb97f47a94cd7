"""Fingerprints for caches and reports."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

if TYPE_CHECKING:
    from torch import Tensor


def fingerprint(*parts: object) -> str:
    """A digest of values whose `repr` says everything about them."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


def short_hash(data: bytes) -> int:
    """A digest that fits a signed 64-bit integer."""
    return xxhash.xxh3_64_intdigest(data) >> 1


def tensors_fingerprint(tensors: Mapping[str, "Tensor"]) -> str:
    """A digest of the tensors' names, shapes and values, on whichever device they are."""
    digest = xxhash.xxh3_128()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def file_stamp(path: str | Path) -> str:
    """Text that changes whenever the file does, even in an edit that restores its modification time."""
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def file_sha256(path: Path) -> str:
    """The file's SHA-256 in hexadecimal, as publishers state it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    """A digest that is many times as fast as SHA-256, and enough to show that a file is unchanged."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
