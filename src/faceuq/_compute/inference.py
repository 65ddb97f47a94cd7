"""Running a trained network quickly, without changing what it computes."""

import copy
from collections import Counter
from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .packed import LinearThenGelu, pack

Network = TypeVar("Network", bound=nn.Module)

_FOLDS_INTO: dict[type, type] = {nn.BatchNorm2d: nn.Conv2d, nn.GELU: nn.Linear}


@torch.no_grad()
def frozen(network: Network, size: int) -> Network:
    """A copy for inference: channels last, packed, with batch norms and GELUs folded into the layers before them."""
    plain = _copy(network)
    if any(map(_can_fold, plain.modules())):
        example = torch.randint(256, (1, size, size, 3), generator=torch.Generator().manual_seed(0))
        expected, foldable = _trace(plain, example.to(next(plain.parameters()).device))
        for first, second in foldable:
            plain.set_submodule(first, _fold(*map(plain.get_submodule, (first, second))))
            plain.set_submodule(second, nn.Identity())
        # Folding is wrong where a layer's output has a second reader, which only running it shows.
        if (plain(example.to(expected.device)) - expected).norm() > 1e-3 * expected.norm():
            plain = _copy(network)
    pack(plain)
    return plain.to(memory_format=torch.channels_last)


def _copy(network: Network) -> Network:
    return copy.deepcopy(network).eval().requires_grad_(False)


def _can_fold(layer: nn.Module) -> bool:
    return type(layer) is nn.BatchNorm2d or (type(layer) is nn.GELU and layer.approximate == "none")


def _fold(first: Any, second: Any) -> nn.Module:
    return LinearThenGelu.of(first) if isinstance(second, nn.GELU) else fuse_conv_bn_eval(first, second)


def _trace(network: nn.Module, example: Tensor) -> tuple[Tensor, list[tuple[str, str]]]:
    """The output, and the names of each layer that can be folded and of the one that feeds it."""
    names = {module: name for name, module in network.named_modules()}
    makers: dict[Tensor, nn.Module] = {}
    calls: Counter[nn.Module] = Counter()
    pairs: list[tuple[Any, nn.Module]] = []

    def watch(module: nn.Module, inputs: Any, output: Tensor) -> None:
        calls[module] += 1
        if not _can_fold(module):
            makers[output] = module
        elif type(maker := makers.pop(inputs[0], None)) is _FOLDS_INTO[type(module)]:
            pairs.append((maker, module))

    with ExitStack() as hooks:
        for module in names:
            if _can_fold(module) or type(module) in _FOLDS_INTO.values():
                hooks.enter_context(module.register_forward_hook(watch))
        output = network(example)
    return output, [(names[first], names[second]) for first, second in pairs if calls[first] == calls[second] == 1]
