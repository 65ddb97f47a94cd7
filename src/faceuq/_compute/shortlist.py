"""A first pass over very many unit vectors, in 8 bits: the rows that are likeliest to score highest."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import unstable
from .fast_paths import FastPath
from .kernels import inner_products
from .precision import precision

GROUP = 16  # rows that are first known only by their highest product. A `Coded` matrix has whole groups.

_HIGHEST_CODE = 127
_SLAB_ROWS = 2**11  # whose products stay in the processor's cache together
_SLAB_ROWS_FOR_FEW = 2**19
_FEW_PROBES = 2
_PROBES = 512  # that are searched for together, which bounds the memory


class Coded(NamedTuple):
    """Rows of 8-bit codes. A row's values are its codes times its group's scale."""

    codes: Tensor
    scales: Tensor  # one for each group
    used: int  # so many of the rows; the rest are zero


def encode(rows: Tensor) -> tuple[Tensor, float]:
    """The codes of these rows, filled up to whole groups, and the one scale that they share."""
    scale = float(rows.abs().max()) / _HIGHEST_CODE
    codes = (rows / scale).round().to(torch.int8)
    return F.pad(codes, (0, 0, 0, -len(rows) % GROUP)), scale


def _plain_products(codes: Tensor, probes: Tensor) -> Tensor:
    with precision(codes.device):
        return inner_products(codes.float(), probes.float())


def _multiplier(probes: Tensor) -> tuple[Callable[[Tensor], Tensor], int]:
    """The quickest function `codes @ probes.T`, and how many rows it should be given at a time."""
    if not (FastPath.INTEGER_PRODUCTS.is_on and unstable.can_multiply_codes()):
        return partial(_plain_products, probes=probes), _SLAB_ROWS
    if len(probes) <= _FEW_PROBES and probes.shape[1] % unstable.CODE_STEP == 0:
        return partial(unstable.few_code_products, few=probes), _SLAB_ROWS_FOR_FEW
    return unstable.code_multiplier(probes), _SLAB_ROWS


def _best_groups(matrix: Coded, probes: Tensor, count: int) -> Tensor:
    """For each probe, the groups with the highest products. Its `count` best rows lie in them."""
    multiply, rows = _multiplier(probes)
    highest = torch.empty(len(probes), len(matrix.scales))
    for start in range(0, len(matrix.codes), rows):
        products = multiply(matrix.codes[start : start + rows])
        groups = slice(start // GROUP, (start + rows) // GROUP)
        highest[:, groups] = products.unflatten(0, (-1, GROUP)).amax(1).T * matrix.scales[groups]
    return highest.topk(min(count + 1, len(matrix.scales)), sorted=False).indices  # the last may be mostly filling


def _best_rows(matrix: Coded, probe: Tensor, groups: Tensor, count: int) -> Tensor:
    codes = matrix.codes.unflatten(0, (-1, GROUP)).index_select(0, groups).flatten(0, 1)
    products = _plain_products(codes, probe[None]).view(-1, GROUP) * matrix.scales[groups, None]
    rows = groups[:, None] * GROUP + torch.arange(GROUP)
    products.masked_fill_(rows >= matrix.used, -math.inf)
    return rows.flatten()[products.flatten().topk(count).indices]


def shortlist(matrix: Coded, probes: Tensor, count: int) -> Tensor:
    """For each probe, the `count` rows whose coded products with it are highest, best first."""
    rows = []
    for batch in probes.split(_PROBES):
        scales = batch.abs().amax(1, keepdim=True) / unstable.HIGHEST_PACKED_CODE
        codes = (batch / scales).round().to(torch.int8)
        for probe, groups in zip(codes, _best_groups(matrix, codes, count), strict=True):
            rows.append(_best_rows(matrix, probe, groups, count))
    return torch.stack(rows)
