"""Timing a job in a process of its own, so that its peak memory is its own."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch

from faceuq._compute.fast_paths import FastPath
from faceuq.cli.process import prepare_process


class Inputs(NamedTuple):
    """What the command line gives to every job."""

    root: Path  # for generated data
    faces: Path | None  # real, aligned faces in a folder per person
    photographs: Path | None  # real faces that are not aligned
    models: Path | None  # EdgeFace-XS and YuNet
    paths: Sequence[FastPath]  # those that the job `tricks` turns off
    rounds: int  # how often it runs each command


class Row(NamedTuple):
    """One line of the table of results."""

    job: str
    baseline_seconds: float | None
    seconds: float
    peak_gb: float | None = None
    remark: str = ""
    least_seconds: float | None = None  # what the job's arithmetic and reading would take at the machine's limits

    @property
    def ratio(self) -> float | None:
        """How many times as fast faceuq is as the baseline, if there is one."""
        if self.baseline_seconds is None:
            return None
        return self.baseline_seconds / self.seconds


def gigabytes(kibibytes: float) -> float:
    """An amount of memory that Linux reports, in the table's unit."""
    return kibibytes * 1024 / 1e9


def timed[T](job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The job's best time in seconds over a few runs, and its last result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best, result


def in_turns(jobs: Sequence[Callable[[], object]], rounds: int, warm: bool = False) -> list[float]:
    """Each job's median time. Taking turns keeps a drift in the machine's speed out of their ratios.

    Unless the jobs are `warm` from an earlier run, one more round comes first and does not count.
    """
    if not warm:
        for job in jobs:
            timed(job)
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own_times in zip(jobs, times, strict=True):
            own_times.append(timed(job)[0])
    return [median(own_times) for own_times in times]


def _peak_gb() -> float:
    """The most memory that this process has held."""
    lines = Path("/proc/self/status").read_text().splitlines()
    high_water_mark = next(line for line in lines if line.startswith("VmHWM"))
    _name, kibibytes, _unit = high_water_mark.split()
    return gigabytes(int(kibibytes))


def _measured[T](job: Callable[..., T], arguments: tuple[Any, ...], tuned: bool) -> tuple[T, float]:
    if tuned:
        prepare_process()
    result = job(*arguments)
    return result, _peak_gb()


@contextmanager
def process(tuned: bool = False) -> Iterator[Callable[..., tuple[Any, float]]]:
    """A function that calls jobs in one new process, and returns each one's result and the peak memory in GB.

    `tuned` sets the process up as the commands do.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def call[T](job: Callable[..., T], *arguments: Any) -> tuple[T, float]:
            return pool.submit(_measured, job, arguments, tuned).result()

        yield call


def apart[T](job: Callable[..., T], *arguments: Any, tuned: bool = False) -> tuple[T, float]:
    """Call one job in a new process, and return its result and the peak memory in GB."""
    with process(tuned) as call:
        return call(job, *arguments)
