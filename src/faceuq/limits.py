"""Sizes past which input is refused before memory is spent on it. docs/data.md lists them."""

import logging
import math
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import FaceuqError

log = logging.getLogger(__name__)

PIXELS = 120_000_000
IMAGE_BYTES = 256 * 2**20
LINE_BYTES = 2**20
TEXT_BYTES = 2**32
PAIRS = 200_000_000
GROUPS = 50
SET_IMAGES = 5_000

_LEAST_PAIR_BYTES, _MOST_PAIR_BYTES = 60, 120  # of memory at an evaluation's peak, by how much is measured
_NOTABLE_BYTES = 4e9
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory() -> float:
    """The bytes that this process may use: the machine's, its container's, or its own limit."""
    bounds = [psutil.virtual_memory().total + psutil.swap_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            bounds.append(int(Path(file).read_text()))
    if psutil.LINUX:
        bounds += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min((bound for bound in bounds if bound > 0), default=math.inf)


def check_pairs(count: int, remedy: str) -> None:
    """Refuse more pairs than the limit, or than memory can hold, and announce a great many."""
    if count > PAIRS:
        raise FaceuqError(f"That makes {count:,} pairs, and the limit is {PAIRS:,}. {remedy}")
    least, most = count * _LEAST_PAIR_BYTES, count * _MOST_PAIR_BYTES
    if most < _NOTABLE_BYTES:
        return
    need = f"{count:,} pairs take {least / 1e9:.0f} to {most / 1e9:.0f} GB of memory"
    if least > memory():
        raise FaceuqError(f"{need}, and this process can have {memory() / 1e9:.0f} GB. {remedy}")
    log.warning("%s.", need)
