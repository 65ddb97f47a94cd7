"""The few primitives whose fastest library differs between CPU and GPU. All else is written once over them."""

import numpy as np
import torch
from torch import Tensor

from ..records import Array
from . import unstable
from .fast_paths import FastPath

_PIECE = 2**16  # values of a long vector that stay in the processor's cache together
_NEARLY_ALL = 0.98  # of a mask: NumPy's own indexing is then the quickest, since it copies long runs whole
_LEAST_ONEDNN_WORK = 2**20  # multiplications, below which setting it up takes longer than it saves


def best_device() -> torch.device:
    """The GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(on_gpu: bool) -> bool:
    """Whether the GPU or the CPU computes bfloat16 in hardware. Emulated, it is slower than float32."""
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return unstable.cpu_has_bfloat16()


def empty(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty(shape)`.

    NumPy asks for huge pages, so its large arrays are several times as quick to fill for the first time.
    """
    if like.is_cpu and FastPath.HUGE_PAGES.is_on:
        return torch.from_numpy(np.empty(shape, like.numpy().dtype))
    return like.new_empty(shape)


def count(mask: Tensor) -> int:
    """How many values of the mask are true."""
    if mask.is_cpu and FastPath.SELECT.is_on:
        return int(np.count_nonzero(mask.numpy()))
    return int(mask.count_nonzero())


def select(values: Tensor, mask: Tensor) -> Tensor:
    """`values[mask]`, for a mask of rows."""
    if values.is_cpu and FastPath.SELECT.is_on:
        return torch.from_numpy(_select_in_pieces(values.numpy(), mask.numpy()))
    return values[mask]


def _select_in_pieces(values: Array, mask: Array) -> Array:
    """Going piece by piece takes no branch per value, and no long index."""
    total = np.count_nonzero(mask)
    if values.ndim == 1 and total > _NEARLY_ALL * len(mask):
        return values[mask]
    chosen = np.empty((total, *values.shape[1:]), values.dtype)
    filled = 0
    for start in range(0, len(values), _PIECE):
        piece = slice(start, start + _PIECE)
        places = np.flatnonzero(mask[piece])
        # No place needs clipping, but in its default mode `take` writes to a buffer first.
        values[piece].take(places, axis=0, out=chosen[filled : filled + len(places)], mode="clip")
        filled += len(places)
    return chosen


def suits_onednn(values: Tensor) -> bool:
    """Whether the tensor is on the CPU and needs no gradient, which oneDNN's operators do not have."""
    needs_gradient = values.requires_grad and torch.is_grad_enabled()
    return values.is_cpu and not needs_gradient


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`. On AMD processors, oneDNN is twice as fast at this as torch's default, MKL."""
    if not _multiplies_in_onednn(left, right):
        return left @ right.T
    if not right.T.is_contiguous():  # oneDNN reads a matrix that is stored by rows or by columns, with no gaps
        right = right.contiguous()
    return unstable.linear(left, right)


def _multiplies_in_onednn(left: Tensor, right: Tensor) -> bool:
    if left.numel() * len(right) < _LEAST_ONEDNN_WORK or not FastPath.ONEDNN_PRODUCTS.is_on:
        return False
    return all(suits_onednn(matrix) and unstable.can_multiply(matrix.dtype) for matrix in (left, right))
