"""Layers for inference on a CPU, whose weights are put in oneDNN's order once, and not at every call.

These are the operators that `torch.compile` would choose, without its minutes of compiling or its need for a compiler.
A layer is converted by changing its class in place, since some networks read their layers' attributes.
"""

from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import unstable
from .fast_paths import FastPath
from .kernels import suits_onednn

_STORE = "_packed"  # the attribute in which a layer keeps its packed weight and its bias, by type


def _computing_type(x: Tensor) -> torch.dtype:
    """The type in which a plain layer would work on this input, on a CPU."""
    if torch.is_autocast_enabled("cpu"):
        return torch.get_autocast_dtype("cpu")
    return x.dtype


class _Packed(nn.Module):
    """Runs a layer in oneDNN where it can, and otherwise as the plain layer that comes next among its bases."""

    weight: Tensor
    bias: Any

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights can be neither copied nor pickled, so a copy packs its own."""
        return {name: value for name, value in self.__dict__.items() if name != _STORE}

    def forward(self, x: Tensor) -> Tensor:
        dtype = _computing_type(x)
        if not (suits_onednn(x) and FastPath.PACKED_LAYERS.is_on and self._can_pack(dtype)):
            return self._run_plain(x)
        weight, bias = self._packed_parameters(x, dtype)
        return self._run_packed(x.to(dtype), weight, bias)

    def _packed_parameters(self, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        """The weight and the bias in this type. They are made for the first input, and kept."""
        store = self.__dict__.setdefault(_STORE, {})  # a converted layer has not been through an `__init__` of ours
        if dtype not in store:
            weight = self._pack(self.weight.to(dtype), x)
            bias = None if self.bias is None else self.bias.to(dtype)
            store[dtype] = (weight, bias)
        return store[dtype]

    def _run_plain(self, x: Tensor) -> Tensor:
        return super().forward(x)

    def _can_pack(self, dtype: torch.dtype) -> bool:
        raise NotImplementedError

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _run_packed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError


class PackedConv2d(_Packed, nn.Conv2d):
    """A convolution that pads with a given number of zeros, and keeps its weight packed."""

    @property
    def _geometry(self) -> unstable.Geometry:
        padding = cast(tuple[int, ...], self.padding)  # `pack` leaves out layers whose padding is a word
        return unstable.Geometry(padding=padding, stride=self.stride, dilation=self.dilation, groups=self.groups)

    def _can_pack(self, dtype: torch.dtype) -> bool:
        return unstable.can_pack_convolution(dtype)

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        return unstable.pack_convolution(weight, self._geometry, x.shape)

    def _run_packed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return unstable.convolve(x, weight, bias, self._geometry)


class PackedLinear(_Packed, nn.Linear):
    """A linear layer that keeps its weight packed."""

    def _can_pack(self, dtype: torch.dtype) -> bool:
        return unstable.can_pack_linear(dtype)

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        return unstable.pack_linear(weight, rows=x.numel() // x.shape[-1])

    def _run_packed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return unstable.linear(x, weight, bias)


class LinearThenGelu(PackedLinear):
    """A linear layer and the GELU after it, which oneDNN computes in one pass."""

    @classmethod
    def of(cls, layer: nn.Linear) -> nn.Linear:
        """Convert the layer in place, and return it."""
        layer.__class__ = cls
        return layer

    def _run_plain(self, x: Tensor) -> Tensor:
        return F.gelu(super()._run_plain(x))

    def _run_packed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return unstable.linear(x, weight, bias, gelu=True)


def pack(network: nn.Module) -> None:
    """Convert the network's linear layers and convolutions in place. Their weights must then stay fixed."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = PackedLinear
        elif type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
            layer.__class__ = PackedConv2d
