"""Sizes past which input is refused before memory is spent on it. docs/data.md lists them."""

import logging
import math
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import FaceuqError

log = logging.getLogger(__name__)

PIXELS = 120_000_000  # of one image
IMAGE_BYTES = 256 * 2**20  # of one image, as a file or a record
LINE_BYTES = 2**20  # of one line of text, counted in characters
TEXT_BYTES = 2**32  # of a text file, once it is unpacked
PAIRS = 200_000_000  # listed or made
GROUPS = 50  # of one attribute
SET_IMAGES = 5_000  # on one side of a comparison
GALLERY_PEOPLE = 10_000_000
SURVEYED_IMAGES = 2_000  # that are used to check or to adapt a verifier; of more, so many are drawn

# The memory that a pair takes at an evaluation's peak depends on how much is measured.
_LEAST_PAIR_BYTES = 60
_MOST_PAIR_BYTES = 120
_GIGABYTE = 1e9
_NOTABLE_BYTES = 4 * _GIGABYTE  # a need for more than this is announced

# Where versions 2 and 1 of Linux's control groups state a container's memory.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory() -> float:
    """The bytes that this process may use: the least of the machine's, its container's, and its own limits."""
    bounds = [psutil.virtual_memory().total + psutil.swap_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            bounds.append(int(Path(file).read_text()))
    if psutil.LINUX:
        for resource in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA):
            soft_limit, _ = psutil.Process().rlimit(resource)
            bounds.append(soft_limit)
    real_bounds = [bound for bound in bounds if bound > 0]  # -1 means that there is no limit
    return min(real_bounds, default=math.inf)


def check_pairs(count: int, remedy: str) -> None:
    """Refuse more pairs than the limit, or than memory can hold, and announce a great many."""
    if count > PAIRS:
        raise FaceuqError(f"That makes {count:,} pairs, and the limit is {PAIRS:,}. {remedy}")
    least = count * _LEAST_PAIR_BYTES
    most = count * _MOST_PAIR_BYTES
    if most < _NOTABLE_BYTES:
        return
    need = f"{count:,} pairs take {least / _GIGABYTE:.0f} to {most / _GIGABYTE:.0f} GB of memory"
    if least > memory():
        raise FaceuqError(f"{need}, and this process can have {memory() / _GIGABYTE:.0f} GB. {remedy}")
    log.warning("%s.", need)
