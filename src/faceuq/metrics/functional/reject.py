"""Error-versus-reject curves. Lowest quality goes first, and ties go together."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._compute.arrays import Values, as_floats, as_tensor, like
from ..._compute.kernels import select
from ..._compute.sorting import reaching, sort_end
from ...errors import FaceuqError, check_choice
from .inputs import labelled, per_pair
from .operating_points import ScoreDistributions, allowed_false_matches, next_above

LIMIT = 0.2
REFIT_GRID = tuple(percent / 100 for percent in range(41))


def step_area(x: Tensor, y: Tensor, limit: float) -> Tensor:
    """The area up to `limit` under curves that hold each y until the next x, along the last dimension."""
    return (F.pad(x.clamp(max=limit), (0, 1), value=limit).diff() * y).sum(-1)


@dataclass(frozen=True)
class RejectCurve:
    """`error[i]` holds from `rejected[i]` until the next point."""

    rejected: Any
    error: Any
    convention: str  # "fixed" or "refit"
    extent: float = 1.0  # the share rejected up to which the curve is known

    def pauc(self, limit: float = LIMIT) -> float:
        """The plain area up to the limit."""
        if not 0 < limit <= self.extent:
            raise FaceuqError(f"The limit must be above 0 and at most {self.extent:g}, where this curve ends.")
        return float(step_area(as_tensor(self.rejected), as_tensor(self.error), limit))

    def relative_pauc(self, limit: float = LIMIT) -> float:
        """The area as a share of what no rejection gives: 1 is no gain, lower is better, NaN means no errors."""
        start = float(self.error[0])
        return self.pauc(limit) / (start * limit) if start else math.nan

    def at(self, shares: Values) -> Tensor:
        rejected = as_tensor(self.rejected)
        return as_tensor(self.error)[torch.searchsorted(rejected, as_floats(shares).to(rejected), right=True) - 1]


def fixed_curve(wrong: Tensor, quality: Tensor, extent: float = 1.0) -> RejectCurve:
    """The share of `wrong` among the pairs that remain, up to `extent` rejected."""
    total = len(wrong)
    if not total:
        raise FaceuqError("There is no pair of the kind that this curve is about.")
    shown = math.floor(extent * total) + 1
    levels, ties = sort_end(quality, shown)[:shown].unique_consecutive(return_counts=True)
    gone = ties.cumsum(0) - ties
    remaining = reaching(select(quality, wrong), levels)
    return RejectCurve(gone.double() / total, remaining.double() / (total - gone), "fixed", extent)


class RefitCurves:
    """Reject curves whose threshold is set again on the pairs that remain, for one ranking of the pairs."""

    def __init__(self, scores: Tensor, mated: Tensor, quality: Tensor, grid: Values = REFIT_GRID) -> None:
        shares = as_floats(grid, scores.device).double()
        if shares.ndim != 1 or not len(shares) or shares[0] != 0 or shares[-1] >= 1 or (shares.diff() <= 0).any():
            raise FaceuqError("The grid must rise from 0 and stay below 1.")
        self.shares = shares
        self._scores, self._mated, self._quality = scores, mated, quality
        # A pair stays when its quality reaches the cut, so tied pairs stay or go together.
        places = (shares * len(quality) + 1e-6).long()
        lowest = sort_end(quality, int(places[-1]) + 1)
        self._cuts = lowest[places]
        self._mated_scores, self._mated_quality = select(scores, mated), select(quality, mated)
        self._mated_left = reaching(self._mated_quality, self._cuts)
        self._non_mated_left = len(quality) - torch.searchsorted(lowest, self._cuts) - self._mated_left

    def curve(self, fmr: float, everything: ScoreDistributions) -> RejectCurve:
        """The curve, for as many levels as leave enough pairs to resolve the target."""
        everything.threshold(fmr)  # refuses a target that is out of reach
        allowed = [allowed_false_matches(fmr, left) for left in self._non_mated_left.tolist()]
        levels = sum(bool(wrong and left) for wrong, left in zip(allowed, self._mated_left.tolist(), strict=True))
        thresholds = self._thresholds(allowed[:levels], everything)
        low = self._mated_scores < thresholds.max()
        scores, quality = select(self._mated_scores, low), select(self._mated_quality, low)
        # Pairs below every threshold are errors at each level, so a sort counts them.
        always = scores < thresholds.min()
        cuts = self._cuts[:levels]
        errors = reaching(select(quality, always), cuts)
        scores, quality = select(scores, ~always), select(quality, ~always)
        errors += torch.stack(
            [((quality >= cut) & (scores < at)).sum() for cut, at in zip(cuts, thresholds, strict=True)]
        )
        shares = self.shares[:levels]
        return RejectCurve(shares, errors.double() / self._mated_left[:levels], "refit", float(shares[-1]))

    def _thresholds(self, allowed: list[int], everything: ScoreDistributions) -> Tensor:
        """Only the top non-mated scores can set a threshold. Take more of them until every level has enough."""
        depth = 4 * (allowed[0] + 1)
        while True:
            top = (self._scores >= everything.highest_non_mated(depth)[-depth:][0]) & ~self._mated
            scores, order = select(self._scores, top).sort(descending=True)
            quality = select(self._quality, top)[order]
            found = [scores[quality >= cut][wrong : wrong + 1] for cut, wrong in zip(self._cuts, allowed, strict=False)]
            if all(map(len, found)):
                return next_above(torch.cat(found))
            depth *= 8


def _threshold(scores: Tensor, mated: Tensor, fmr: float, threshold: str | float) -> float:
    return float(ScoreDistributions(scores, mated).threshold(fmr) if isinstance(threshold, str) else threshold)


def _like(curve: RejectCurve, scores: Values) -> RejectCurve:
    return RejectCurve(like(curve.rejected, scores), like(curve.error, scores), curve.convention, curve.extent)


def error_vs_reject(
    scores: Values,
    mated: Values,
    quality: Values,
    fmr: float = 1e-3,
    threshold: str | float = "fixed",
    *,
    error: str = "fnmr",
    grid: Values = REFIT_GRID,
    extent: float = 1.0,
) -> RejectCurve:
    """The error among the pairs that remain as those of lowest `quality` are rejected.

    With `threshold="fixed"` or a number (Schlett et al.), x is the share of mated pairs rejected, or of non-mated
    pairs for `error="fmr"`, up to `extent`. With `"refit"` (Xie et al., Table 1), x is the share of all pairs, on
    `grid`.
    """
    values, labels = labelled(scores, mated)
    ranking = per_pair(quality, "quality", values)
    check_choice("error", error, ("fnmr",) if threshold == "refit" else ("fnmr", "fmr"))
    if isinstance(threshold, str):
        check_choice("threshold", threshold, ("fixed", "refit"))
    if threshold == "refit":
        return _like(RefitCurves(values, labels, ranking, grid).curve(fmr, ScoreDistributions(values, labels)), scores)
    wrong = (values >= _threshold(values, labels, fmr, threshold)) != labels
    chosen = labels if error == "fnmr" else ~labels
    return _like(fixed_curve(select(wrong, chosen), select(ranking, chosen), extent), scores)


def decision_risk(
    scores: Values,
    mated: Values,
    confidence: Values,
    fmr: float = 1e-3,
    threshold: float | None = None,
    *,
    extent: float = 1.0,
) -> RejectCurve:
    """The share of wrong decisions among all remaining pairs, as the least confident are rejected."""
    values, labels = labelled(scores, mated)
    wrong = (values >= _threshold(values, labels, fmr, "fixed" if threshold is None else threshold)) != labels
    return _like(fixed_curve(wrong, per_pair(confidence, "confidence", values), extent), scores)


def oracle_risk(wrong: int, total: int, extent: float = 1.0) -> RejectCurve:
    """Decision risk when the wrong decisions go first, one at a time."""
    gone = torch.arange(min(wrong, total - 1, math.floor(extent * total)) + 1, dtype=torch.float64)
    return RejectCurve(gone / total, (wrong - gone) / (total - gone), "fixed", extent)
