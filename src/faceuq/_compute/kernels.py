"""The few primitives whose fastest library differs between CPU and GPU. All else is written once over them."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

_PIECE = 2**16  # values of a long vector that stay in the processor's cache together
_LEAST_ONEDNN_WORK = 2**20  # multiplications, below which setting it up takes longer than it saves


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(on_gpu: bool) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def empty(like: Tensor, *shape: int) -> Tensor:
    """NumPy asks for huge pages, so its large arrays are several times as quick to fill for the first time."""
    return torch.from_numpy(np.empty(shape, like.numpy().dtype)) if like.is_cpu else like.new_empty(shape)


def select(values: Tensor, mask: Tensor) -> Tensor:
    """`values[mask]`, for a mask of rows. A CPU goes piece by piece, with no branch per value and no long index."""
    if not values.is_cpu:
        return values[mask]
    source, wanted = values.numpy(), mask.numpy()
    if (total := count(mask)) > 0.98 * len(mask) and values.ndim == 1:  # NumPy copies long runs whole
        return torch.from_numpy(source[wanted])
    chosen, filled = np.empty((total, *source.shape[1:]), source.dtype), 0
    for start in range(0, len(source), _PIECE):
        places = np.flatnonzero(wanted[start : start + _PIECE])
        source[start : start + _PIECE].take(places, 0, out=chosen[filled : filled + len(places)], mode="clip")
        filled += len(places)
    return torch.from_numpy(chosen)


def count(mask: Tensor) -> int:
    return int(np.count_nonzero(mask.numpy()) if mask.is_cpu else mask.count_nonzero())


@cache
def _onednn_types() -> tuple[torch.dtype, ...]:
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")):
        return ()
    return (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)


def suits_onednn(values: Tensor) -> bool:
    """oneDNN is twice as fast as torch's default, MKL, on AMD processors. Its operators have no gradient."""
    return values.is_cpu and values.dtype in _onednn_types() and not (values.requires_grad and torch.is_grad_enabled())


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`."""
    if suits_onednn(left) and suits_onednn(right) and left.numel() * len(right) >= _LEAST_ONEDNN_WORK:
        dense = right if right.T.is_contiguous() else right.contiguous()
        return torch.ops.mkldnn._linear_pointwise(left, dense, None, "none", [], "")
    return left @ right.T
