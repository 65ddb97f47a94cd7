"""Sorting tens of millions of values, and no more of them than is needed."""

import math
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from ..records import Array
from .kernels import select

_LEAST_FOR_THREADS = 2**20
_SAMPLE = 2**14


def _sort_in_place(values: Array, threads: int) -> None:
    if threads < 2 or len(values) < _LEAST_FOR_THREADS:
        return values.sort()
    values.partition(middle := len(values) // 2)
    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(_sort_in_place, values[:middle], threads // 2)
        _sort_in_place(values[middle:], threads // 2)
        return lower.result()


def sort(values: Tensor) -> Tensor:
    """Ascending. NumPy's vectorised sort is many times faster than torch's on a CPU."""
    if not values.is_cpu:
        return values.sort().values
    _sort_in_place(copy := values.numpy().copy(), torch.get_num_threads())
    return torch.from_numpy(copy)


def sort_end(values: Tensor, count: int, highest: bool = False) -> Tensor:
    """The start of `sort(values)`, or its end if `highest`: at least `count` values, and every one that ties with them.

    A sample suggests where to stop. It affects only the time, since everything is sorted if it misleads.
    """
    if (stride := len(values) // _SAMPLE) > 1:
        sample, expected = sort(values[::stride]), count / stride
        if (depth := round(expected + 4 * math.sqrt(expected)) + 4) < len(sample):
            end = select(values, values >= sample[-1 - depth] if highest else values <= sample[depth])
            if len(end) >= count:
                return sort(end)
    return sort(values)


def at_ranks(values: Tensor, ranks: Tensor) -> Tensor:
    """`sort(values)[ranks]`."""
    return sort_end(values, int(ranks.max()) + 1)[ranks]


def reaching(values: Tensor, cuts: Tensor) -> Tensor:
    """How many values are at or above each of the ascending cuts."""
    return len(values) - torch.searchsorted(sort(select(values, values < cuts[-1])), cuts)
