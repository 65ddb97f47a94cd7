"""The short optimisation loop that the small networks of a verifier share."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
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


class Batches(NamedTuple):
    """A row for each step."""

    pairs: Tensor  # the first half of a row are mated
    weights: Tensor  # of the second half, which undo their having been drawn by rarity


def balanced_batches(mated_weights: Tensor, non_mated_weights: Tensor, steps: int, size: int) -> Tensor:
    """Draw the pairs of each step, as a row: the first half by the first weights, and the rest by the second."""
    count = steps * size // 2
    mated_half = draw(mated_weights, count).view(steps, -1)
    non_mated_half = draw(non_mated_weights, count).view(steps, -1)
    return torch.cat([mated_half, non_mated_half], dim=1)


def weighted_batches(mated: Tensor, weights: Tensor, rarity: Tensor, steps: int, size: int) -> Batches:
    """Half of the non-mated pairs are drawn in proportion to their rarity too, so that every step sees rare ones."""
    usual = F.normalize(weights * ~mated, p=1, dim=0)
    chances = (usual + F.normalize(usual * rarity, p=1, dim=0)) / 2
    pairs = balanced_batches(weights * mated, chances, steps, size)
    non_mated = pairs[:, size // 2 :]
    return Batches(pairs, usual[non_mated] / chances[non_mated])
