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


class Limits(NamedTuple):
    """Per second."""

    float32_flop: float
    bfloat16_flop: float
    bytes_read: float


def count_flop(job: Callable[[], object]) -> int:
    """In matrix products and convolutions."""
    with FlopCounterMode(display=False) as counter:
        job()
    return counter.get_total_flops()


@torch.no_grad()
def _measure() -> Limits:
    device = best_device()
    width = 512 if device.type == "cpu" else 8192
    layer, rows = frozen(nn.Sequential(nn.Linear(width, width)), 1).to(device), torch.randn(8192, width, device=device)
    rates = []
    for dtype in (torch.float32, torch.bfloat16):
        with precision(device, fast=dtype == torch.bfloat16):
            rates.append(2 * rows.numel() * width / timed(partial(layer, rows.to(dtype)), 200)[0])
    block = torch.ones(2**28, device=device)
    return Limits(rates[0], rates[1], block.nbytes / timed(block.sum, 10)[0])


@cache
def limits() -> Limits:
    return apart(_measure, tuned=True)[0]


def least_seconds(flop: float = 0, read: float = 0, bfloat16: bool = False) -> float:
    return flop / (limits().bfloat16_flop if bfloat16 else limits().float32_flop) + read / limits().bytes_read


def machine(_inputs: Inputs) -> Iterator[Row]:
    for job, rate, unit in zip(
        ("a teraflop of float32 matrix product", "in bfloat16", "reading a terabyte of memory"),
        limits(),
        ("GFLOP/s", "GFLOP/s", "GB/s"),
        strict=True,
    ):
        yield Row(f"Limit: {job}", None, 1e12 / rate, None, f"{rate / 1e9:,.0f} {unit}")
