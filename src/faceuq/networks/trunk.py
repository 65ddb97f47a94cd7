"""All of a recogniser that comes before its dropout and last linear layer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ..errors import FaceuqError

Tap = Callable[[Tensor, int], Tensor | None]

_TAP: ContextVar[Tap | None] = ContextVar("tap", default=None)  # each thread has its own, so they can share a network


def _call_tap(channels: int, _module: nn.Module, _inputs: object, output: Tensor) -> Tensor | None:
    """The forward hook of a stage. It hands the output to this thread's tap, if there is one."""
    tap = _TAP.get()
    if tap is None:
        return None
    channels_first = output.ndim == 4 and output.shape[1] == channels
    return tap(output, 1 if channels_first else -1)


def channel_axis(activations: Tensor) -> int:
    """Where a stage's output has its channels, judged by its shape: they come first only before a square map."""
    if activations.ndim == 4 and activations.shape[2] == activations.shape[3]:
        return 1
    return -1


def pool_stage(activations: Tensor, axis: int) -> Tensor:
    """Each channel's mean, its standard deviation, and its mean change between rows, which falls with blur."""
    grid = activations.float().movedim(axis, -1)
    values = grid.flatten(1, -2)
    changes = grid.diff(dim=1).abs_().flatten(1, -2)
    mean = values.mean(1)
    variance = values.square().mean(1) - mean.square()
    std = variance.clamp(min=0).sqrt()
    mean_change = changes.sum(1) / max(1, changes.shape[1])  # a map with one row has no changes
    return torch.cat([mean, std, mean_change], dim=1)


class Trunk(nn.Module):
    """A network whose `forward` turns (n, 3, size, size) scaled pixels into (n, width) features.

    Its stages are the submodules whose outputs the probe reads, and `dropout.mode=network` samples.
    """

    width: int
    run: int = 1  # how many neighbouring features come from one channel
    stages: dict[str, int]  # submodule name -> channels
    has_gradients = True

    def multiplications(self, size: int) -> int:
        """Count the work for one face of this many pixels a side."""
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            self(torch.zeros(1, 3, size, size))
        return counter.get_total_flops() // 2  # it counts the addition after each multiplication too

    def add_taps(self) -> None:
        """Hook each stage, once, so that `tapped` can reach it."""
        for name, channels in self.stages.items():
            self.get_submodule(name).register_forward_hook(partial(_call_tap, channels))

    @contextmanager
    def tapped(self, tap: Tap) -> Iterator[None]:
        """Call `tap(output, channel_axis)` after each stage, in this thread. What it returns replaces the output."""
        if not self.stages:
            raise FaceuqError("The inside of this recogniser cannot be sampled. Use dropout.mode=last_layer.")
        before = _TAP.set(tap)
        try:
            yield
        finally:
            _TAP.reset(before)

    def with_stages(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the pooled statistics of every stage side by side. With no stages, the features twice."""
        if not self.stages:
            features = self(pixels)
            return features, features
        pooled: list[Tensor] = []

        def pool(output: Tensor, axis: int) -> None:
            pooled.append(pool_stage(output, axis))

        with self.tapped(pool):
            features = self(pixels)
        return features, torch.cat(pooled, dim=1)
