"""Timing a job in a process of its own, so that its peak memory is its own."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from faceuq.cli.process import prepare_process

T = TypeVar("T")


class Row(NamedTuple):
    job: str
    baseline_seconds: float | None
    seconds: float
    peak_gb: float | None = None
    remark: str = ""

    @property
    def ratio(self) -> float | None:
        return self.baseline_seconds and self.baseline_seconds / self.seconds


def timed(job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The best time of a few, and the result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best, result


def _measured(job: Callable[..., T], arguments: tuple, tuned: bool) -> tuple[T, float]:
    if tuned:
        prepare_process()
    result = job(*arguments)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return result, int(peak.split()[1]) * 1024 / 1e9


def apart(job: Callable[..., T], *arguments: Any, tuned: bool = False) -> tuple[T, float]:
    """The job's result and its peak memory in GB. `tuned` sets the process up as the commands do."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, job, arguments, tuned).result()
