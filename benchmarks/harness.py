"""Timing a job in a process of its own, so that its peak memory is its own."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import torch

from faceuq.cli.process import prepare_process

T = TypeVar("T")


class Inputs(NamedTuple):
    root: Path  # for generated data
    faces: Path | None  # real, aligned faces in a folder per person
    photographs: Path | None  # real faces that are not aligned
    models: Path | None  # EdgeFace-XS and YuNet


class Row(NamedTuple):
    """`least_seconds` is what the job's arithmetic and reading would take at the machine's limits."""

    job: str
    baseline_seconds: float | None
    seconds: float
    peak_gb: float | None = None
    remark: str = ""
    least_seconds: float | None = None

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


def in_turns(jobs: Sequence[Callable[[], object]], rounds: int, warm: bool = False) -> list[float]:
    """Each job's median time. Taking turns keeps a drift in the machine's speed out of their ratios."""
    times = [[timed(job)[0] for job in jobs] for _ in range(rounds + (not warm))]
    return [median(column) for column in zip(*times[-rounds:], strict=True)]


def _measured(job: Callable[..., T], arguments: tuple, tuned: bool) -> tuple[T, float]:
    if tuned:
        prepare_process()
    result = job(*arguments)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return result, int(peak.split()[1]) * 1024 / 1e9


@contextmanager
def process(tuned: bool = False) -> Iterator[Callable[..., tuple[Any, float]]]:
    """Runs jobs, and gives each one's result and the peak memory in GB. `tuned` sets it up as the commands do."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda job, *arguments: pool.submit(_measured, job, arguments, tuned).result()


def apart(job: Callable[..., T], *arguments: Any, tuned: bool = False) -> tuple[T, float]:
    with process(tuned) as call:
        return call(job, *arguments)
