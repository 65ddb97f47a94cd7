"""Sorting tens of millions of values, and no more of them than is needed."""

import math

import numpy as np
import torch
from torch import Tensor

from .fast_paths import FastPath
from .kernels import select

_SAMPLE = 2**14  # about this many values suggest where an end stops
_MARGIN = 4  # standard deviations, and as many values again, by which the sample's end is taken too long


def sort(values: Tensor) -> Tensor:
    """An ascending copy of the values. NumPy's vectorised sort is many times faster than torch's on a CPU."""
    if not (values.is_cpu and FastPath.NUMPY_SORT.is_on):
        return values.sort().values
    return torch.from_numpy(np.sort(values.numpy()))


def sort_end(values: Tensor, count: int, highest: bool = False) -> Tensor:
    """The start of `sort(values)`, or its end if `highest`: at least `count` values, and every one that ties with them.

    A sample suggests where to stop. It affects only the time, since everything is sorted if it misleads.
    """
    if FastPath.SORT_END.is_on:
        end = _likely_end(values, count, highest)
        if end is not None and len(end) >= count:
            return sort(end)
    return sort(values)


def _likely_end(values: Tensor, count: int, highest: bool) -> Tensor | None:
    """The values beyond a cut that very probably leaves `count` of them. None if a cut would spare little."""
    stride = len(values) // _SAMPLE
    if stride < 2:
        return None
    sample = values[::stride]
    expected = count / stride  # how many of the wanted values are in the sample, with a variance of as much
    depth = round(expected + _MARGIN * math.sqrt(expected)) + _MARGIN
    if depth >= len(sample):
        return None
    sample = sort(sample)
    if highest:
        return select(values, values >= sample[-1 - depth])
    return select(values, values <= sample[depth])


def at_ranks(values: Tensor, ranks: Tensor) -> Tensor:
    """`sort(values)[ranks]`, without sorting what lies above the highest of the ranks."""
    return sort_end(values, int(ranks.max()) + 1)[ranks]


def reaching(values: Tensor, cuts: Tensor) -> Tensor:
    """How many values are at or above each of the ascending cuts."""
    below_the_last = sort(select(values, values < cuts[-1]))
    return len(values) - torch.searchsorted(below_the_last, cuts)
