"""The few primitives whose fastest library differs between CPU and GPU. All else is written once over them."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(on_gpu: bool) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def sort(values: Tensor) -> Tensor:
    """Ascending. NumPy's vectorised sort is some twenty times faster than torch's on a CPU."""
    return torch.from_numpy(np.sort(values.numpy())) if values.is_cpu else values.sort().values


def select(values: Tensor, mask: Tensor) -> Tensor:
    """`values[mask]`, without the index array that torch builds on a CPU."""
    return torch.from_numpy(values.numpy()[mask.numpy()]) if values.is_cpu else values[mask]


def count(mask: Tensor) -> int:
    return int(np.count_nonzero(mask.numpy()) if mask.is_cpu else mask.count_nonzero())


def distinct(numbers: Tensor, size: int) -> Tensor:
    """Which of the numbers below `size` occur."""
    present = torch.zeros(size, dtype=torch.bool, device=numbers.device)
    if numbers.is_cpu:
        present.numpy()[numbers.numpy()] = True
    else:
        present[numbers] = True
    return present.nonzero()[:, 0]


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`. As a 1x1 convolution it reaches oneDNN, which unlike MKL is fast on AMD processors too."""
    if not left.is_cpu or left.dtype != torch.float32 or min(len(left), len(right)) < 32:
        return left @ right.T
    pixels = left.contiguous()[None, :, None, :].permute(0, 3, 1, 2)
    return F.conv2d(pixels, right[:, :, None, None]).permute(0, 2, 3, 1).reshape(len(left), len(right))
