"""Where the cache is, how large it may grow, and how it is emptied."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ..errors import FaceuqError, user_path

KEPT_DAYS = 30  # since a part was last used

_DEFAULT_GB = 20
_GIGABYTE = 1e9
_SECONDS_PER_DAY = 24 * 3600
_OWNER_ONLY = 0o700
_HASH = "[0-9a-f]" * 32  # a glob pattern for 128 bits in hexadecimal
# The folder may be one that the user shares with other things, so only names of these forms are ever removed.
_PARTS = (
    f"faces/{_HASH}/{_HASH}.safetensors",
    f"faces/{_HASH}/.partial-*",
    f"indexes/{_HASH}.arrow",
    "indexes/.partial-*",
)


class Part(NamedTuple):
    """One file in the cache, and the time at which it was last used."""

    used: float
    size: int
    path: Path


def cache_root() -> Path:
    """The cache's folder: `$FACEUQ_CACHE`, or else one in the user's cache folder."""
    return user_path(os.environ.get("FACEUQ_CACHE") or platformdirs.user_cache_dir("faceuq"))


def cache_folder(name: str) -> Path:
    """Make a folder in the cache that only its owner can open, since what is cached is biometric data."""
    root = cache_root()
    root.mkdir(parents=True, exist_ok=True)
    folder = root / name
    folder.mkdir(mode=_OWNER_ONLY, exist_ok=True)
    return folder


def limit_in_bytes() -> float:
    """The size to which the cache may grow, which `$FACEUQ_CACHE_GB` sets."""
    given = os.environ.get("FACEUQ_CACHE_GB") or _DEFAULT_GB
    try:
        return float(given) * _GIGABYTE
    except ValueError:
        raise FaceuqError(f"FACEUQ_CACHE_GB must be a number of gigabytes, not {given!r}.") from None


def parts() -> list[Part]:
    """All that was measured or indexed, the longest unused first. Downloads and generated faces are not among them."""
    found = []
    for pattern in _PARTS:
        for path in cache_root().glob(pattern):
            with suppress(FileNotFoundError):  # another run has just removed it
                status = path.stat()
                found.append(Part(used=status.st_mtime, size=status.st_size, path=path))
    return sorted(found, key=lambda part: (part.used, part.size, part.path))


def mark_used(path: Path) -> None:
    """Note that a part was used now, which puts off its removal. A read-only cache is left as it is."""
    with suppress(OSError):
        os.utime(path)


def trim(most_bytes: float) -> int:
    """Remove the longest unused parts down to this size, and any past their time. Returns the bytes freed."""
    stored = parts()
    total = sum(part.size for part in stored)
    oldest_kept = time.time() - KEPT_DAYS * _SECONDS_PER_DAY
    freed = 0
    for part in stored:
        if total - freed <= most_bytes and part.used >= oldest_kept:
            break
        part.path.unlink(missing_ok=True)
        freed += part.size
    return freed
