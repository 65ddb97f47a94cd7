"""Running a trained network quickly, without changing what it computes."""

import copy
from collections import Counter
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .fast_paths import FastPath
from .packed import LinearThenGelu, pack

_FOLDS_INTO: dict[type, type] = {nn.BatchNorm2d: nn.Conv2d, nn.GELU: nn.Linear}
_PIXEL_VALUES = 256
_ROUNDING = 1e-3  # of the output's length: a fold that is right changes it by far less


class _Fold(NamedTuple):
    """The names of two layers that can become one."""

    host: str  # a convolution or a linear layer
    follower: str  # the batch norm or the GELU that reads its output


@torch.no_grad()
def frozen[Network: nn.Module](network: Network, size: int) -> Network:
    """A copy for inference: channels last, packed, with batch norms and GELUs folded into the layers before them.

    The network takes (n, size, size, 3) images with values from 0 to 255.
    """
    quick = _copy(network)
    if any(_can_fold(layer) for layer in quick.modules()):
        is_unchanged = _fold_all(quick, size)
        if not is_unchanged:
            quick = _copy(network)
    pack(quick)
    return quick.to(memory_format=torch.channels_last)


def _copy[Network: nn.Module](network: Network) -> Network:
    return copy.deepcopy(network).eval().requires_grad_(False)


def _can_fold(layer: nn.Module) -> bool:
    """Whether the layer is of a kind that can become part of the one before it."""
    if type(layer) is nn.BatchNorm2d:
        return FastPath.BATCH_NORM_FOLDING.is_on
    if type(layer) is nn.GELU:
        return layer.approximate == "none" and FastPath.GELU_FOLDING.is_on
    return False


def _fold_all(network: nn.Module, size: int) -> bool:
    """Fold layers in place, and say whether the network still computes the same.

    Folding is wrong where a layer's output has a second reader, which only running it shows.
    """
    example = torch.randint(_PIXEL_VALUES, (1, size, size, 3), generator=torch.Generator().manual_seed(0))
    example = example.to(next(network.parameters()).device)
    expected, folds = _trace(network, example)
    for fold in folds:
        joined = _join(network.get_submodule(fold.host), network.get_submodule(fold.follower))
        network.set_submodule(fold.host, joined)
        network.set_submodule(fold.follower, nn.Identity())
    has_changed = (network(example) - expected).norm() > _ROUNDING * expected.norm()
    return not has_changed


def _join(host: Any, follower: Any) -> nn.Module:
    """One layer that does the work of both."""
    if isinstance(follower, nn.GELU):
        return LinearThenGelu.of(host)
    return fuse_conv_bn_eval(host, follower)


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
        if host is not None and type(host) is _FOLDS_INTO[type(layer)]:
            neighbours.append((host, layer))

    with ExitStack() as hooks:
        for layer in names:
            if _can_fold(layer):
                hooks.enter_context(layer.register_forward_hook(watch_follower))
            elif type(layer) in _FOLDS_INTO.values():
                hooks.enter_context(layer.register_forward_hook(watch_host))
        output = network(example)

    folds = []
    for host, follower in neighbours:
        if calls[host] == 1 and calls[follower] == 1:  # folding would change a layer's other uses too
            folds.append(_Fold(names[host], names[follower]))
    return output, folds
