"""Dropout before a recogniser's last linear layer: in closed form, and by sampling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import Values, as_floats, as_matrix, like
from .._compute.kernels import inner_products
from .._compute.precision import precision
from ..errors import FaceuqError, check_rate

_CPU_VALUES = 2**18  # worked on together, so that they stay in the processor's cache


def dropout_mask(shape: tuple[int, ...], rate: float, generator: torch.Generator) -> Tensor:
    return (torch.rand(shape, generator=generator) >= rate) / (1 - rate)


@dataclass(frozen=True)
class LastLayer:
    """`z = W h + b`, with any batch norm folded in, and dropout on `h`."""

    weight: Tensor
    bias: Tensor
    rate: float
    run: int = 1  # neighbouring features that drop together: 1, or a channel's height x width

    def __post_init__(self) -> None:
        check_rate("The dropout rate", self.rate)

    @cached_property
    def _squared(self) -> Tensor:
        return self.weight.square()

    @cached_property
    def _transposed(self) -> Tensor:
        return self.weight.T.contiguous()

    @property
    def _odds(self) -> float:
        return self.rate / (1 - self.rate)

    def doubled(self) -> "LastLayer":
        """The layer that sums the embeddings of two views, given their features side by side."""
        return replace(self, weight=self.weight.repeat(1, 2), bias=2 * self.bias)

    def embed(self, features: Tensor) -> Tensor:
        return inner_products(features, self.weight) + self.bias

    def _moments(self, features: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
        """The variance of z, and the covariance of z with its part along the unit embedding."""
        if self.run == 1:
            squares = self._odds * features.square()
            along = inner_products(units, self.weight.T)
            return inner_products(squares, self._squared), inner_products(squares * along, self.weight)
        inputs, weights = features.unflatten(1, (-1, self.run)), self._transposed.view(-1, self.run, len(self.weight))
        step = max(1, (_CPU_VALUES if units.is_cpu else 64 * _CPU_VALUES) // max(1, units.numel()))
        variance, covariance = units.new_zeros(2, min(step, len(weights)), *units.shape)
        for channels, weight in zip(inputs.split(step, dim=1), weights.split(step), strict=True):
            parts = torch.bmm(channels.transpose(0, 1), weight)  # what each channel adds to z
            variance[: len(parts)].addcmul_(parts, parts)
            covariance[: len(parts)].addcmul_(parts, (parts * units).sum(2, keepdim=True))
        return self._odds * variance.sum(0), self._odds * covariance.sum(0)

    def std(self, features: Tensor, embeddings: Tensor) -> Tensor:
        """The standard deviation of the unit embedding, per dimension. docs/methods.md has the formula."""
        units = F.normalize(embeddings)
        variance, covariance = self._moments(features, units)
        radial = (units * covariance).sum(1, keepdim=True)
        power = (embeddings.square() + variance).sum(1, keepdim=True)
        return ((variance - 2 * units * covariance + units.square() * radial) / power).clamp(min=0).sqrt()

    def mask(self, generator: torch.Generator) -> Tensor:
        """One pass's mask. Every face gets the same one, so no result depends on the batch that it is in."""
        units = self.weight.shape[1] // self.run
        return dropout_mask((units,), self.rate, generator).repeat_interleave(self.run).to(self.weight)

    def sample(self, features: Tensor, passes: int, seed: int) -> Tensor:
        """Unit stochastic embeddings: (faces, passes, dimensions)."""
        generator = torch.Generator().manual_seed(seed)
        return torch.stack([F.normalize(self.embed(features * self.mask(generator))) for _ in range(passes)], dim=1)


def dropout_std(features: Values, weight: Values, bias: Values | None, p: float, channels: int | None = None) -> Any:
    """The per-dimension standard deviation of the unit embedding `W h + b` under dropout on `h`, in closed form.

    With `channels`, the features are that many equal runs, and each run drops as a whole.
    """
    h = as_matrix(features, "features")
    matrix = as_floats(weight).to(h)
    if matrix.ndim != 2 or matrix.shape[1] != h.shape[1] or h.shape[1] % (channels or 1):
        raise FaceuqError(f"{h.shape[1]} features do not fit weight {tuple(matrix.shape)} and channels={channels}.")
    offset = h.new_zeros(len(matrix)) if bias is None else as_floats(bias).to(h)
    layer = LastLayer(matrix, offset, p, h.shape[1] // channels if channels else 1)
    with precision(h.device):
        return like(torch.cat([layer.std(part, layer.embed(part)) for part in h.split(256)]), features)
