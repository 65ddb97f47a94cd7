"""Working on several images at once. OpenCV lets other threads run while it decodes, resizes and detects."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

T = TypeVar("T")

_MOST_THREADS = 8  # each holds a whole photograph
_QUICK = 5e-4  # seconds: in so short a call, such as for an aligned crop, threads mostly wait for each other


def in_threads(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, on the cores that torch would use. A loader's worker has one, and so starts no thread."""
    if (threads := min(torch.get_num_threads(), _MOST_THREADS)) == 1:
        return list(map(function, *arguments))
    results, calls, start = [], zip(*arguments, strict=True), time.perf_counter()
    for call in calls:
        results.append(function(*call))
        if time.perf_counter() - start > _QUICK * (len(results) + 1):
            break
    with ThreadPoolExecutor(threads) as pool:
        return results + list(pool.map(lambda call: function(*call), calls))
