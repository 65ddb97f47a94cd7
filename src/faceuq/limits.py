"""Sizes past which input is refused before memory is spent on it. docs/data.md lists them."""

from .errors import FaceuqError

PIXELS = 120_000_000
IMAGE_BYTES = 256 * 2**20
LINE_BYTES = 2**20
PAIRS = 200_000_000
GROUPS = 50


def check_pairs(count: int, remedy: str) -> None:
    if count > PAIRS:
        raise FaceuqError(f"That makes {count:,} pairs, and the limit is {PAIRS:,}. {remedy}")
