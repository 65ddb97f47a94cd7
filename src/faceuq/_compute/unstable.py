"""Every name in torch that is private or in beta. No other module uses one.

A release of torch may drop any of these, or change its arguments or its meaning. So each operator comes with a trial,
and is called only after a `can_...` function has said that it passes.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .trials import Draw, Outcomes, passes

_CPU = torch.device("cpu")
_NOTHING = "none"  # oneDNN's word for no activation, and for no approximation of one


def cpu_has_bfloat16() -> bool:
    """Whether the processor has instructions for bfloat16. False if torch cannot say."""
    return _says_yes(lambda: torch.cpu._is_avx512_bf16_supported())


def _says_yes(question: Callable[[], object]) -> bool:
    try:
        return question() is True
    except Exception:  # a missing or changed function can fail in any way
        return False


@cache
def _onednn_takes(dtype: torch.dtype) -> bool:
    """Whether oneDNN has quick code for this type on this processor."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")):
        return False
    if dtype == torch.bfloat16:
        return _says_yes(lambda: torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32


# Matrix products and linear layers


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    """`F.linear` by oneDNN, followed by `F.gelu` if that is asked for. The weight may be packed."""
    activation = "gelu" if gelu else _NOTHING
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], _NOTHING)


def pack_linear(weight: Tensor, rows: int) -> Tensor:
    """A linear layer's weight, in the order that suits oneDNN for an input of about this many rows."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, rows)


def can_multiply(dtype: torch.dtype) -> bool:
    """Whether `linear` works on two ordinary matrices of this type."""
    return _onednn_takes(dtype) and passes(_try_product, dtype, _CPU)


def can_pack_linear(dtype: torch.dtype) -> bool:
    """Whether `linear` works on a weight from `pack_linear`, with and without a GELU."""
    return _onednn_takes(dtype) and passes(_try_packed_linear, dtype, _CPU)


def _try_product(draw: Draw) -> Outcomes:
    by_rows = (draw(5, 8), draw(7, 8))
    by_columns = (draw(8, 5).T, draw(8, 7).T)
    for left, right in (by_rows, by_columns):
        yield linear(left, right), left @ right.T


def _try_packed_linear(draw: Draw) -> Outcomes:
    x = draw(2, 5, 8)
    weight = draw(7, 8)
    packed = pack_linear(weight, rows=3)  # a layer packs once, and then meets batches of other sizes
    for bias in (None, draw(7)):
        plain = F.linear(x, weight, bias)
        yield linear(x, packed, bias), plain
        yield linear(x, packed, bias, gelu=True), F.gelu(plain)


# Products of 8-bit codes

HIGHEST_PACKED_CODE = 63  # without VNNI, oneDNN adds two products in 16 bits, which a larger one could overflow
CODE_STEP = 32  # `few_code_products` takes rows whose length is a multiple of this


def code_multiplier(few: Tensor) -> Callable[[Tensor], Tensor]:
    """The function `codes @ few.T`, exact and by oneDNN. No value of `few` may pass `HIGHEST_PACKED_CODE`."""
    packed = torch.ops.onednn.qlinear_prepack(few, None)
    scales = torch.ones(len(few), dtype=torch.float32)
    zeros = torch.zeros(len(few), dtype=torch.int64)

    def multiply(codes: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, _NOTHING, [], ""
        )

    return multiply


def few_code_products(codes: Tensor, few: Tensor) -> Tensor:
    """`codes @ few.T`, rounded to bfloat16. For one row or two, it runs about as fast as memory is read."""
    scales = torch.ones(len(codes), dtype=torch.bfloat16)
    return torch._weight_int8pack_mm(few.bfloat16(), codes, scales).T


def can_multiply_codes() -> bool:
    """Whether both of those work."""
    return _onednn_takes(torch.float32) and passes(_try_code_products, torch.float32, _CPU)


def _try_code_products(draw: Draw) -> Outcomes:
    codes = (100 * draw(16, 2 * CODE_STEP)).clamp(-127, 127).to(torch.int8)  # many at the ends, whose sums are largest
    few = codes[:3].clamp(-HIGHEST_PACKED_CODE, HIGHEST_PACKED_CODE)
    plain = codes.float() @ few.float().T
    yield code_multiplier(few)(codes), plain
    yield few_code_products(codes, few), plain.bfloat16()


# Convolutions


class Geometry(NamedTuple):
    """How a convolution's kernel moves over its input, as `nn.Conv2d` states it."""

    padding: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int


def convolve(x: Tensor, packed: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    """`F.conv2d` by oneDNN, with a weight from `pack_convolution`."""
    return torch.ops.mkldnn._convolution_pointwise(
        x, packed, bias, geometry.padding, geometry.stride, geometry.dilation, geometry.groups, _NOTHING, [], ""
    )


def pack_convolution(weight: Tensor, geometry: Geometry, input_shape: torch.Size) -> Tensor:
    """A convolution's weight, in the order that suits oneDNN for an input of about this shape."""
    return torch.ops.mkldnn._reorder_convolution_weight(
        weight, geometry.padding, geometry.stride, geometry.dilation, geometry.groups, input_shape
    )


def can_pack_convolution(dtype: torch.dtype) -> bool:
    """Whether `convolve` works on a weight from `pack_convolution`."""
    return _onednn_takes(dtype) and passes(_try_packed_convolution, dtype, _CPU)


def _try_packed_convolution(draw: Draw) -> Outcomes:
    # The settings all differ, so that arguments in another order give another result.
    geometry = Geometry(padding=(1, 2), stride=(2, 1), dilation=(1, 3), groups=2)
    x = draw(2, 4, 7, 9).contiguous(memory_format=torch.channels_last)
    weight = draw(6, 2, 3, 3).contiguous(memory_format=torch.channels_last)
    packed = pack_convolution(weight, geometry, x[:1].shape)  # a layer packs once, and then meets other batch sizes
    for bias in (None, draw(6)):
        yield convolve(x, packed, bias, geometry), F.conv2d(x, weight, bias, **geometry._asdict())


# Chosen cells of a matrix product


def sampled_products(offsets: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Some cells of `left @ right.T`, row by row: those of row i are `columns[offsets[i] : offsets[i + 1]]`."""
    pattern = torch.sparse_csr_tensor(
        offsets, columns, left.new_zeros(len(columns)), (len(offsets) - 1, len(right)), device=left.device
    )
    return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()


def can_sample_products(device: torch.device) -> bool:
    """Whether `sampled_products` works on this device, for both of the types that scores have."""
    return all(passes(_try_sampled_products, dtype, device) for dtype in (torch.float32, torch.float64))


def _try_sampled_products(draw: Draw) -> Outcomes:
    left = draw(4, 8)
    right = draw(4, 8)
    # As in a list of pairs, a row may have no cells, or have them in no order, or have one twice.
    rows = torch.tensor([0, 0, 0, 2, 3, 3], device=left.device)
    columns = torch.tensor([3, 1, 3, 0, 2, 1], dtype=torch.int32, device=left.device)
    offsets = torch.tensor([0, 3, 3, 4, 6], dtype=torch.int32, device=left.device)
    with _without_sparse_warnings():  # torch gives each of them once, so later calls are quiet too
        products = sampled_products(offsets, columns, left, right)
    yield products, (left[rows] * right[columns]).sum(1)


@contextmanager
def _without_sparse_warnings() -> Iterator[None]:
    """Hide torch's notices about sparse tensors, such as that they are in beta.

    This adds one filter and removes that one. `warnings.catch_warnings` swaps the whole list of filters, and so can
    leave the wrong list in place when two threads use it.
    """
    filters: Any = warnings.filters
    ignore = ("ignore", re.compile("Sparse "), UserWarning, None, 0)
    filters.insert(0, ignore)
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread has reset the filters
            filters.remove(ignore)
