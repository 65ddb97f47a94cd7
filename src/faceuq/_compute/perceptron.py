"""The probe's small networks, built to train quickly on a CPU from thousands of features."""

from typing import Any

import torch
from torch import Tensor, nn

from .kernels import inner_products


class _Dropout(nn.Module):
    """Each mask is a random window on one long mask, since drawing it afresh would take most of a step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self._long_mask = rate, torch.empty(0)

    def train(self, mode: bool = True) -> "_Dropout":
        self._long_mask = torch.empty(0)
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        if len(self._long_mask) < 2 * x.numel():
            self._long_mask = (torch.rand(2 * x.numel()) >= self.rate).to(x) / (1 - self.rate)
        return x * self._long_mask.narrow(0, int(torch.randint(x.numel(), ())), x.numel()).view_as(x)


class _Product(torch.autograd.Function):
    """`inner_products`, with a gradient for the weight. The features are data, and need none."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features)
        return inner_products(features, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, inner_products(gradient.T, context.saved_tensors[0].T)


class _FirstLayer(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return _Product.apply(features, self.weight) + self.bias


def perceptron(features: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(_Dropout(dropout), _FirstLayer(features, hidden), nn.GELU(), nn.Linear(hidden, 1))
