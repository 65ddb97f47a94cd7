"""PIC-Score (Neto et al. 2023): the probability that a decision is right, from the densities of the two classes."""

import math

import torch
from torch import Tensor

from ..errors import FaceuqError, StrPath
from .base import Confidence, Decisions
from .earlier import EarlierPairs

_POINTS = 2048  # at which the densities are tabulated


def _log_density(scores: Tensor, grid: Tensor) -> Tensor:
    """A Gaussian kernel estimate with Scott's bandwidth. Each score is first moved to its nearest point of the grid."""
    bandwidth = float(scores.std()) * len(scores) ** (-1 / 5)
    if not bandwidth > 0:
        raise FaceuqError("PIC-Score needs mated and non-mated scores that vary. Fit it on more pairs.")
    nearest = ((scores - grid[0]) / (grid[1] - grid[0])).round().long()
    log_shares = (torch.bincount(nearest, minlength=len(grid)) / len(scores)).log()
    log_kernels = -((grid[:, None] - grid) / bandwidth).square() / 2 - math.log(bandwidth * math.sqrt(2 * math.pi))
    return (log_kernels + log_shares).logsumexp(1)


class PICScore(Confidence):
    """Fitted on the evaluation in the folder `fitted_on`. It takes both classes to be equally likely."""

    def __init__(self, fitted_on: StrPath) -> None:
        self._earlier = EarlierPairs(fitted_on)
        scores, mated = self._earlier.scores.double(), self._earlier.mated
        self._grid = torch.linspace(float(scores.min()), float(scores.max()), _POINTS, dtype=torch.float64)
        self._log_odds = _log_density(scores[mated], self._grid) - _log_density(scores[~mated], self._grid)

    def log_odds(self, scores: Tensor) -> Tensor:
        """That a pair is mated. Between the tabulated scores it is interpolated, and beyond them constant."""
        grid, table = self._grid, self._log_odds.to(scores)
        position = ((scores - float(grid[0])) / float(grid[1] - grid[0])).clamp(0, _POINTS - 1)
        below = position.long().clamp(max=_POINTS - 2)
        return table[below].lerp(table[below + 1], position - below)

    def __call__(self, decisions: Decisions) -> Tensor:
        """In log odds, which still rank the pairs whose probability rounds to one."""
        self._earlier.check_suits(decisions)
        log_odds = self.log_odds(decisions.scores)
        return log_odds.where(decisions.matched, -log_odds)

    def shown(self, confidence: Tensor) -> Tensor:
        """As a probability."""
        return confidence.sigmoid()
