"""Working on several images at once. OpenCV lets other threads run while it decodes, resizes and detects."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

T = TypeVar("T")

_MOST_THREADS = 8  # each holds a whole photograph


def in_threads(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, on the cores that torch would use. A loader's worker has one, and so starts no thread."""
    if (threads := min(torch.get_num_threads(), _MOST_THREADS)) == 1:
        return list(map(function, *arguments))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, *arguments))
