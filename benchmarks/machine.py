"""The machine's limits, as the best rates that its libraries reach on ideal inputs."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from faceuq._compute.inference import frozen
from faceuq._compute.kernels import best_device
from faceuq._compute.precision import precision

from .harness import Inputs, Row, apart, timed

# The shape of a matrix product that keeps the device busy.
_ROWS = 8192
_CPU_WIDTH = 512
_GPU_WIDTH = 8192

_READ_VALUES = 2**28  # far more than any cache holds
_TERA = 1e12
_GIGA = 1e9


class Limits(NamedTuple):
    """The most that the machine does in a second."""

    float32_flop: float
    bfloat16_flop: float
    bytes_read: float


def count_flop(job: Callable[[], object]) -> int:
    """The floating-point operations in the job's matrix products and convolutions."""
    with FlopCounterMode(display=False) as counter:
        job()
    return counter.get_total_flops()


@torch.no_grad()
def _flop_per_second(device: torch.device, dtype: torch.dtype) -> float:
    width = _CPU_WIDTH if device.type == "cpu" else _GPU_WIDTH
    layer = frozen(nn.Sequential(nn.Linear(width, width)), size=1).to(device)
    rows = torch.randn(_ROWS, width, device=device).to(dtype)
    with precision(device, fast=dtype == torch.bfloat16):
        seconds, _ = timed(partial(layer, rows), repeats=200)
    multiplications = _ROWS * width * width
    return 2 * multiplications / seconds  # each comes with an addition


def _bytes_per_second(device: torch.device) -> float:
    block = torch.ones(_READ_VALUES, device=device)
    seconds, _ = timed(block.sum, repeats=10)
    return block.nbytes / seconds


def _measure() -> Limits:
    device = best_device()
    return Limits(
        float32_flop=_flop_per_second(device, torch.float32),
        bfloat16_flop=_flop_per_second(device, torch.bfloat16),
        bytes_read=_bytes_per_second(device),
    )


@cache
def limits() -> Limits:
    """This machine's limits, which are measured on first use."""
    measured, _ = apart(_measure, tuned=True)
    return measured


def least_seconds(flop: float = 0, read: float = 0, bfloat16: bool = False) -> float:
    """The time that this many operations, and reading this many bytes, would take at the machine's limits."""
    flop_per_second = limits().bfloat16_flop if bfloat16 else limits().float32_flop
    return flop / flop_per_second + read / limits().bytes_read


def _row(job: str, per_second: float, unit: str) -> Row:
    return Row(f"Limit: {job}", None, _TERA / per_second, remark=f"{per_second / _GIGA:,.0f} {unit}")


def machine(_inputs: Inputs) -> Iterator[Row]:
    """Show the limits against which the other jobs are measured."""
    yield _row("a teraflop of float32 matrix product", limits().float32_flop, "GFLOP/s")
    yield _row("in bfloat16", limits().bfloat16_flop, "GFLOP/s")
    yield _row("reading a terabyte of memory", limits().bytes_read, "GB/s")
