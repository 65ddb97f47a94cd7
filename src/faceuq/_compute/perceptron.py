"""The probe's small networks, built to train quickly on a CPU from thousands of features."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .fast_paths import FastPath
from .kernels import inner_products


class _Dropout(nn.Module):
    """Dropout whose mask is a random window on one long mask, since drawing it afresh would take most of a step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self._long_mask = torch.empty(0)

    def train(self, mode: bool = True) -> "_Dropout":
        self._long_mask = torch.empty(0)  # each fit draws its own, and a fitted network holds none
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        if not FastPath.MASK_WINDOW.is_on:
            return F.dropout(x, self.rate)
        size = x.numel()
        if len(self._long_mask) < 2 * size:  # a window may start anywhere in the first half
            is_kept = torch.rand(2 * size) >= self.rate
            self._long_mask = is_kept.to(x) / (1 - self.rate)
        start = int(torch.randint(size, ()))
        return x * self._long_mask[start : start + size].view_as(x)


class _Product(torch.autograd.Function):
    """`inner_products`, with a gradient for the weight. The features are data, and need none."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features)
        return inner_products(features, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        (features,) = context.saved_tensors
        return None, inner_products(gradient.T, features.T)


class _FirstLayer(nn.Linear):
    """The linear layer that reads the features, and so does nearly all of the arithmetic."""

    def forward(self, features: Tensor) -> Tensor:
        if not FastPath.PERCEPTRON_PRODUCT.is_on:
            return super().forward(features)
        return _Product.apply(features, self.weight) + self.bias


def perceptron(features: int, hidden: int, dropout: float) -> nn.Sequential:
    """A network with one hidden layer and one output, which drops this share of its input while it is trained."""
    return nn.Sequential(_Dropout(dropout), _FirstLayer(features, hidden), nn.GELU(), nn.Linear(hidden, 1))
