"""A user's whole network as a trunk. It is run as it is, and stopped when it reaches its embedding layer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .stored import PluginError
from .trunk import Trunk, channel_axis

_RESHAPES: dict[Callable, Callable] = {Tensor.view: Tensor.reshape, Tensor.view_as: Tensor.reshape_as}


class ViewsInAnyLayout(TorchFunctionMode):
    """A context in which `x.view(...)` copies where it must, as `x.reshape(...)` does.

    Networks run with their channels last in memory, where the common `x.view(len(x), -1)` would fail.
    """

    def __torch_function__(self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        try:
            return func(*args, **kwargs)
        except RuntimeError:
            if func not in _RESHAPES:
                raise
        return _RESHAPES[func](*args, **kwargs)


class _Reached(Exception):
    """Carries the features out of the network, past whatever it would go on to do with the embeddings."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.features = features


class _Exit(nn.Module):
    """Stands in the place of the embedding layer."""

    def forward(self, features: Tensor) -> Tensor:
        raise _Reached(features)


class NetworkTrunk(Trunk):
    """All that `network` does before the layer named `embedding_layer`, which is taken out of it.

    The width and the stages' channels are found by running it on a blank face of `size` pixels a side.
    """

    def __init__(self, network: nn.Module, embedding_layer: str, stages: Sequence[str], size: int) -> None:
        super().__init__()
        network.set_submodule(embedding_layer, _Exit())
        self.network = network
        self.embedding_layer = embedding_layer
        self.eval()  # so that the blank face leaves no trace in the batch norms
        features, outputs = self._watch(stages, torch.zeros(1, 3, size, size))

        self.width = features.shape[1]
        self.stages = {}
        for name in stages:
            output = _stage_output(name, outputs)
            axis = channel_axis(output)
            self.stages[f"network.{name}"] = output.shape[axis]
            if axis == 1 and output.numel() == self.width:  # the features are a map of this shape, flattened
                self.run = self.width // output.shape[axis]

    def forward(self, pixels: Tensor) -> Tensor:
        """What enters the network's embedding layer."""
        try:
            with ViewsInAnyLayout():
                self.network(pixels)
        except _Reached as reached:
            return reached.features.flatten(1)
        raise PluginError(
            f"The network never calls its layer {self.embedding_layer}. Set embedding_layer to the nn.Linear that"
            " makes the embeddings."
        )

    @torch.no_grad()
    def _watch(self, layers: Sequence[str], pixels: Tensor) -> tuple[Tensor, dict[str, object]]:
        """The features, and the output of each of these layers that ran."""
        outputs: dict[str, object] = {}

        def record(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
            outputs[name] = output

        with ExitStack() as hooks:
            for name in layers:
                hooks.enter_context(self.network.get_submodule(name).register_forward_hook(partial(record, name)))
            return self(pixels), outputs


def _stage_output(name: str, outputs: dict[str, object]) -> Tensor:
    """What the stage of this name put out, which must be a feature map or a sequence of tokens."""
    if name not in outputs:
        raise PluginError(f"The stage {name} does not finish before the embedding layer. Take it out of stages.")
    output = outputs[name]
    if not isinstance(output, Tensor) or output.ndim not in (3, 4):
        raise PluginError(f"The stage {name} puts out neither a feature map nor tokens. Take it out of stages.")
    return output
