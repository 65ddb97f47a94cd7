"""Running a trained network quickly, without changing what it computes."""

import copy
from collections import Counter
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .fast_paths import FastPath
from .packed import pack

Network = TypeVar("Network", bound=nn.Module)

_PIXEL_VALUES = 256
_ROUNDING = 1e-3  # of the output's length: a fold that is right changes it by far less


class _Fold(NamedTuple):
    """The names of two layers that can become one."""

    host: str  # a convolution
    follower: str  # the batch norm that reads its output


@torch.no_grad()
def frozen(network: Network, size: int) -> Network:
    """A copy for inference: channels last, packed, with batch norms folded into the convolutions before them.

    The network takes (n, size, size, 3) images with values from 0 to 255.
    """
    quick = _copy(network)
    has_batch_norms = any(type(layer) is nn.BatchNorm2d for layer in quick.modules())
    if has_batch_norms and FastPath.BATCH_NORM_FOLDING.is_on:
        is_unchanged = _fold_all(quick, size)
        if not is_unchanged:
            quick = _copy(network)
    pack(quick)
    return quick.to(memory_format=torch.channels_last)


def _copy(network: Network) -> Network:
    return copy.deepcopy(network).eval().requires_grad_(False)


def _fold_all(network: nn.Module, size: int) -> bool:
    """Fold layers in place, and say whether the network still computes the same.

    Folding is wrong where a layer's output has a second reader, which only running it shows.
    """
    example = torch.randint(_PIXEL_VALUES, (1, size, size, 3), generator=torch.Generator().manual_seed(0))
    example = example.to(next(network.parameters()).device)
    expected, folds = _trace(network, example)
    for fold in folds:
        convolution: Any = network.get_submodule(fold.host)
        norm: Any = network.get_submodule(fold.follower)
        network.set_submodule(fold.host, fuse_conv_bn_eval(convolution, norm))
        network.set_submodule(fold.follower, nn.Identity())
    has_changed = (network(example) - expected).norm() > _ROUNDING * expected.norm()
    return not has_changed


def _trace(network: nn.Module, example: Tensor) -> tuple[Tensor, list[_Fold]]:
    """Run the network, and return its output and the folds that the flow of its data allows."""
    names = {layer: name for name, layer in network.named_modules()}
    made_by: dict[Tensor, nn.Module] = {}
    calls: Counter[nn.Module] = Counter()
    neighbours: list[tuple[nn.Module, nn.Module]] = []

    def watch_host(layer: nn.Module, _inputs: Any, output: Tensor) -> None:
        calls[layer] += 1
        made_by[output] = layer

    def watch_follower(layer: nn.Module, inputs: Any, _output: Tensor) -> None:
        calls[layer] += 1
        host = made_by.pop(inputs[0], None)
        if host is not None:
            neighbours.append((host, layer))

    with ExitStack() as hooks:
        for layer in names:
            if type(layer) is nn.BatchNorm2d:
                hooks.enter_context(layer.register_forward_hook(watch_follower))
            elif type(layer) is nn.Conv2d:
                hooks.enter_context(layer.register_forward_hook(watch_host))
        output = network(example)

    folds = []
    for host, follower in neighbours:
        if calls[host] == 1 and calls[follower] == 1:  # folding would change a layer's other uses too
            folds.append(_Fold(names[host], names[follower]))
    return output, folds
