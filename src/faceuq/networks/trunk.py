"""All of a recogniser that comes before its dropout and last linear layer."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from ..errors import FaceuqError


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

    @contextmanager
    def tapped(self, tap: Callable[[Tensor, int], Tensor | None]) -> Iterator[None]:
        """Calls `tap(output, channel_axis)` after each stage. A tensor that it returns replaces the output."""
        if not self.stages:
            raise FaceuqError("The inside of this recogniser cannot be sampled. Use dropout.mode=last_layer.")

        def hook(channels: int, _module: nn.Module, _inputs: object, output: Tensor) -> Tensor | None:
            return tap(output, 1 if output.ndim == 4 and output.shape[1] == channels else -1)

        with ExitStack() as hooks:
            for name, channels in self.stages.items():
                hooks.enter_context(self.get_submodule(name).register_forward_hook(partial(hook, channels)))
            yield

    def with_stages(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the pooled statistics of every stage side by side."""
        if not self.stages:
            return (features := self(pixels)), features
        pooled: list[Tensor] = []
        with self.tapped(lambda output, axis: pooled.append(pool_stage(output, axis))):
            return self(pixels), torch.cat(pooled, dim=1)
