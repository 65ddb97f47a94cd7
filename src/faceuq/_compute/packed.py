"""Layers for inference on a CPU, whose weights are put in oneDNN's order once, and not at every call.

These are the operators that `torch.compile` would choose, without its minutes of compiling or its need for a compiler.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .kernels import suits_onednn


class _Packed(nn.Module):
    weight: Tensor
    bias: Any

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_packed"}

    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if x.is_cpu and torch.is_autocast_enabled("cpu") else x.dtype
        if not suits_onednn(cast := x.to(dtype)):
            return self._plain(x)
        packed = self.__dict__.setdefault("_packed", {})
        if dtype not in packed:
            packed[dtype] = self._pack(self.weight.to(dtype), x), None if self.bias is None else self.bias.to(dtype)
        return self._run(cast, *packed[dtype])

    def _plain(self, x: Tensor) -> Tensor:
        return super().forward(x)

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError


class PackedConv2d(_Packed, nn.Conv2d):
    @property
    def _geometry(self) -> tuple[Any, ...]:
        return self.padding, self.stride, self.dilation, self.groups

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._reorder_convolution_weight(weight, *self._geometry, x.shape)

    def _run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise(x, weight, bias, *self._geometry, "none", [], "")


class PackedLinear(_Packed, nn.Linear):
    activation = "none"

    def _pack(self, weight: Tensor, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(weight, x.numel() // x.shape[-1])

    def _run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, self.activation, [], "none")


class LinearThenGelu(PackedLinear):
    activation = "gelu"

    @classmethod
    def of(cls, layer: nn.Linear) -> nn.Linear:
        layer.__class__ = cls
        return layer

    def _plain(self, x: Tensor) -> Tensor:
        return F.gelu(super()._plain(x))


def pack(network: nn.Module) -> None:
    """Layers change their class in place, since some networks read their attributes. Weights must then stay fixed."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = PackedLinear
        elif type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
            layer.__class__ = PackedConv2d
