"""How far a pair's likelihood ratio would move if the verifier were fitted again and the faces were cut again."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.stored import StoredNetwork
from .optimising import balanced_batches, optimise

LEVEL = 0.95  # of the interval

_HIDDEN = 32
_LLR_SCALE = 4  # brings a log likelihood ratio to about unit size
_BATCH = 2048  # pairs, half of them mated
_LEARNING_RATE = 2e-2
_WEIGHT_DECAY = 0.01


class Spread(StoredNetwork):
    """A small network that gives an interval around a log likelihood ratio.

    It reads the ratio and the pair's circumstances, which are those that the calibrator reads: the qualities, and
    what is known of the faces' conditions.
    """

    file_kind = "spread"

    def __init__(self, circumstances: int) -> None:
        super().__init__()
        self.circumstances = circumstances
        self.network = nn.Sequential(nn.Linear(1 + circumstances, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 2))

    def header(self) -> dict[str, Any]:
        """The constructor's argument."""
        return {"circumstances": self.circumstances}

    def forward(self, llr: Tensor, circumstances: Tensor) -> tuple[Tensor, Tensor]:
        """The lower and upper ends. `circumstances` has a column for each pair."""
        inputs = torch.cat([llr[None] / _LLR_SCALE, circumstances]).T
        below, above = F.softplus(self.network(inputs)).T
        return llr - below, llr + above

    @classmethod
    def fit(cls, llr: Tensor, circumstances: Tensor, again: Tensor, mated: Tensor, steps: int) -> "Spread":
        """Learn the quantiles of `again`, which holds the same pairs' ratios from another fit on other crops."""
        spread = cls(len(circumstances))
        batches = balanced_batches(mated, ~mated, steps, _BATCH)
        tail = (1 - LEVEL) / 2

        def loss(step: int) -> Tensor:
            pairs = batches[step]
            low, high = spread(llr[pairs], circumstances[:, pairs])
            return _pinball(again[pairs] - low, tail) + _pinball(again[pairs] - high, 1 - tail)

        optimise(spread, loss, steps, lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
        return spread


def _pinball(excess: Tensor, quantile: float) -> Tensor:
    """The loss that is least where this share of the excesses is below zero."""
    return torch.maximum(quantile * excess, (quantile - 1) * excess).mean()
