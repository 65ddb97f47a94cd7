"""Working on several images at once. OpenCV lets other threads run while it decodes, resizes and detects."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from .fast_paths import FastPath

_MOST_THREADS = 8  # each holds a whole photograph
_QUICK = 5e-4  # seconds: in so short a call, such as for an aligned crop, threads mostly wait for each other


def in_threads[T](function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`list(map(...))`, on the cores that torch would use. A loader's worker has one, and so starts no thread."""
    threads = min(torch.get_num_threads(), _MOST_THREADS)
    if threads == 1 or not FastPath.IN_THREADS.is_on:
        return list(map(function, *arguments))
    calls = zip(*arguments, strict=True)
    results = _while_quick(function, calls)
    with ThreadPoolExecutor(threads) as pool:
        results.extend(pool.map(lambda call: function(*call), calls))
    return results


def _while_quick[T](function: Callable[..., T], calls: Iterator[tuple[Any, ...]]) -> list[T]:
    """Make calls in this thread for as long as they are quick on average. The rest stay in `calls`."""
    results = []
    start = time.perf_counter()
    for call in calls:
        results.append(function(*call))
        allowed = _QUICK * (len(results) + 1)  # one call's time is spare, since the first is often slower
        if time.perf_counter() - start > allowed:
            break
    return results
