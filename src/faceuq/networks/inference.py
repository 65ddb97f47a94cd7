"""Running a trained network quickly, without changing what it computes."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


@contextmanager
def precision(device: torch.device, fast: bool) -> Iterator[None]:
    """bfloat16 if `fast`, and otherwise true float32: by default cuDNN convolves with 10 bits of mantissa."""
    allowed = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = fast
    try:
        with torch.autocast(device.type, torch.bfloat16, enabled=fast):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


@torch.no_grad()
def frozen(network: Network, size: int) -> Network:
    """A copy for inference: channels last, with each batch norm folded into the convolution that feeds it."""
    plain = copy.deepcopy(network).eval().requires_grad_(False)
    if any(type(module) is nn.BatchNorm2d for module in plain.modules()):
        example = torch.randint(256, (1, size, size, 3), generator=torch.Generator().manual_seed(0))
        expected, foldable = _trace(plain, example.to(next(plain.parameters()).device))
        for convolution, norm in foldable:
            layers: Any = map(plain.get_submodule, (convolution, norm))
            plain.set_submodule(convolution, fuse_conv_bn_eval(*layers))
            plain.set_submodule(norm, nn.Identity())
        # Folding is wrong where a convolution's output has a second reader, which only running it shows.
        if (plain(example.to(expected.device)) - expected).norm() > 1e-3 * expected.norm():
            plain = copy.deepcopy(network).eval().requires_grad_(False)
    return plain.to(memory_format=torch.channels_last)


def _trace(network: nn.Module, example: Tensor) -> tuple[Tensor, list[tuple[str, str]]]:
    names = {module: name for name, module in network.named_modules()}
    outputs: dict[Tensor, str] = {}
    foldable = []

    def watch(module: nn.Module, inputs: Any, output: Tensor) -> None:
        if type(module) is nn.Conv2d:
            outputs[output] = names[module]
        elif inputs[0] in outputs:
            foldable.append((outputs.pop(inputs[0]), names[module]))

    with ExitStack() as hooks:
        for module in names:
            if type(module) in (nn.Conv2d, nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_hook(watch))
        return network(example), foldable
