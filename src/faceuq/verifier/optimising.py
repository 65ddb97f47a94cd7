"""The short optimisation loop that the small networks of a verifier share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_WARM_UP = 0.1  # the share of the steps in which the learning rate rises


def optimise(network: nn.Module, loss: Callable[[int], Tensor], steps: int, lr: float, weight_decay: float) -> None:
    """Minimise `loss(step)` with AdamW. The network is left in evaluation mode, with no gradients."""
    optimizer = torch.optim.AdamW(network.parameters(), lr, weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, total_steps=steps, pct_start=_WARM_UP)
    network.train()
    for step in range(steps):
        optimizer.zero_grad()
        loss(step).backward()
        optimizer.step()
        schedule.step()
    network.eval().requires_grad_(False)


def draw(weights: Tensor, count: int) -> Tensor:
    """Draw positions in proportion to their weights, with replacement. `torch.multinomial` stops at 2^24 weights."""
    totals = weights.double().cumsum(0)
    points = torch.rand(count, dtype=torch.float64) * totals[-1]
    return torch.searchsorted(totals, points).clamp_(max=len(weights) - 1)


def balanced_batches(mated: Tensor, weights: Tensor, steps: int, size: int) -> Tensor:
    """Draw the pairs of each step, as a row. Half of them are mated."""
    count = steps * size // 2
    mated_half = draw(weights * mated, count).view(steps, -1)
    non_mated_half = draw(weights * ~mated, count).view(steps, -1)
    return torch.cat([mated_half, non_mated_half], dim=1)
