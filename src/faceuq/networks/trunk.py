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
    if (tap := _TAP.get()) is None:
        return None
    return tap(output, 1 if output.ndim == 4 and output.shape[1] == channels else -1)


def pool_stage(activations: Tensor, axis: int) -> Tensor:
    """Each channel's mean, its standard deviation, and its mean change between rows, which falls with blur."""
    grid = activations.float().movedim(axis, -1)
    values, changes = grid.flatten(1, -2), grid.diff(dim=1).abs_().flatten(1, -2)
    mean = values.mean(1)
    std = (values.square().mean(1) - mean.square()).clamp(min=0).sqrt()
    return torch.cat([mean, std, changes.sum(1) / max(1, changes.shape[1])], dim=1)


class Trunk(nn.Module):
    """`forward` gives flat features."""

    width: int
    run: int = 1  # how many neighbouring features come from one channel
    stages: dict[str, int]  # submodule name -> channels
    has_gradients = True

    def multiplications(self, size: int) -> int:
        """The work for one face of this many pixels a side."""
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            self(torch.zeros(1, 3, size, size))
        return counter.get_total_flops() // 2

    def add_taps(self) -> None:
        """Hook each stage, once, so that `tapped` can reach it."""
        for name, channels in self.stages.items():
            self.get_submodule(name).register_forward_hook(partial(_call_tap, channels))

    @contextmanager
    def tapped(self, tap: Tap) -> Iterator[None]:
        """Calls `tap(output, channel_axis)` after each stage, in this thread. What it returns replaces the output."""
        if not self.stages:
            raise FaceuqError("The inside of this recogniser cannot be sampled. Use dropout.mode=last_layer.")
        before = _TAP.set(tap)
        try:
            yield
        finally:
            _TAP.reset(before)

    def with_stages(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the pooled statistics of every stage side by side."""
        if not self.stages:
            return (features := self(pixels)), features
        pooled: list[Tensor] = []
        with self.tapped(lambda output, axis: pooled.append(pool_stage(output, axis))):
            return self(pixels), torch.cat(pooled, dim=1)
