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
_GPU_VALUES = 2**24  # enough to keep a GPU busy
_CHUNK = 256  # faces that `dropout_std` works on together, so that it makes no copy of all their features


def dropout_mask(shape: tuple[int, ...], rate: float, generator: torch.Generator) -> Tensor:
    """Draw the factors of one pass: 0 for a value that drops, and for the others what keeps the mean as it was."""
    kept = torch.rand(shape, generator=generator) >= rate
    return kept / (1 - rate)


@dataclass(frozen=True)
class LastLayer:
    """The embedding layer `z = W h + b`, with any batch norm folded in, and dropout on the features `h`."""

    weight: Tensor
    bias: Tensor
    rate: float
    run: int = 1  # neighbouring features that drop together: 1, or a channel's height x width

    def __post_init__(self) -> None:
        check_rate("The dropout rate", self.rate)

    @property
    def odds(self) -> float:
        """The odds that a feature drops, which are also the variance of its factor in a mask."""
        return self.rate / (1 - self.rate)

    @cached_property
    def _squared(self) -> Tensor:
        return self.weight.square()

    @cached_property
    def _by_channel(self) -> Tensor:
        """The weight as (channels, features of a channel, dimensions)."""
        return self.weight.T.contiguous().view(-1, self.run, len(self.weight))

    def doubled(self) -> "LastLayer":
        """The layer that sums the embeddings of two views, given their features side by side."""
        return replace(self, weight=self.weight.repeat(1, 2), bias=2 * self.bias)

    def embed(self, features: Tensor) -> Tensor:
        """The embeddings without dropout, not scaled to unit length."""
        return inner_products(features, self.weight) + self.bias

    def std(self, features: Tensor, embeddings: Tensor) -> Tensor:
        """The standard deviation of the unit embedding, per dimension. docs/methods.md has the formula."""
        units = F.normalize(embeddings)
        if self.run == 1:
            variance, covariance = self._element_moments(features, units)
        else:
            variance, covariance = self._channel_moments(features, units)
        radial = (units * covariance).sum(1, keepdim=True)  # the variance of z along itself
        tangential = variance - 2 * units * covariance + units.square() * radial  # what scaling to unit length leaves
        power = (embeddings.square() + variance).sum(1, keepdim=True)  # the mean of |z|^2
        return (tangential / power).clamp(min=0).sqrt()

    def _element_moments(self, features: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
        """The variance of z, and its covariance with its part along the unit embedding, as single features drop."""
        feature_variance = self.odds * features.square()
        along = inner_products(units, self.weight.T)
        variance = inner_products(feature_variance, self._squared)
        covariance = inner_products(feature_variance * along, self.weight)
        return variance, covariance

    def _channel_moments(self, features: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
        """The same two moments as whole channels drop, summed over a few channels at a time."""
        inputs = features.unflatten(1, (-1, self.run))
        weights = self._by_channel
        values = _CPU_VALUES if units.is_cpu else _GPU_VALUES
        step = max(1, values // max(1, units.numel()))
        variance, covariance = units.new_zeros(2, min(step, len(weights)), *units.shape)
        for channels, weight in zip(inputs.split(step, dim=1), weights.split(step), strict=True):
            parts = torch.bmm(channels.transpose(0, 1), weight)  # what each channel adds to z
            along = (parts * units).sum(2, keepdim=True)
            variance[: len(parts)].addcmul_(parts, parts)
            covariance[: len(parts)].addcmul_(parts, along)
        return self.odds * variance.sum(0), self.odds * covariance.sum(0)

    def mask(self, generator: torch.Generator) -> Tensor:
        """Draw one pass's mask. Every face gets the same one, so no result depends on the batch that it is in."""
        runs = self.weight.shape[1] // self.run
        return dropout_mask((runs,), self.rate, generator).repeat_interleave(self.run).to(self.weight)

    def sample(self, features: Tensor, passes: int, seed: int) -> Tensor:
        """Draw unit stochastic embeddings: (faces, passes, dimensions)."""
        generator = torch.Generator().manual_seed(seed)
        samples = []
        for _ in range(passes):
            embeddings = self.embed(features * self.mask(generator))
            samples.append(F.normalize(embeddings))
        return torch.stack(samples, dim=1)


def dropout_std(features: Values, weight: Values, bias: Values | None, p: float, channels: int | None = None) -> Any:
    """The per-dimension standard deviation of the unit embedding `W h + b` under dropout on `h`, in closed form.

    With `channels`, the features are that many equal runs, and each run drops as a whole.
    """
    rows = as_matrix(features, "features")
    matrix = as_floats(weight).to(rows)
    width = rows.shape[1]
    if matrix.ndim != 2 or matrix.shape[1] != width or width % (channels or 1) != 0:
        raise FaceuqError(f"{width} features do not fit weight {tuple(matrix.shape)} and channels={channels}.")
    offset = rows.new_zeros(len(matrix)) if bias is None else as_floats(bias).to(rows)
    layer = LastLayer(matrix, offset, rate=p, run=width // channels if channels else 1)
    with precision(rows.device):
        spreads = [layer.std(chunk, layer.embed(chunk)) for chunk in rows.split(_CHUNK)]
        return like(torch.cat(spreads), features)
