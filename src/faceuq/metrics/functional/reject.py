"""Error-versus-reject curves. Lowest quality goes first, and ties go together."""

import math
from dataclasses import dataclass, replace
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

LIMIT = 0.2  # the share rejected up to which a curve's area is taken, unless another is given
REFIT_GRID = tuple(percent / 100 for percent in range(41))  # the shares rejected at which a threshold is set again

_ROUNDING = 1e-6  # of a pair: in floating point, 0.29 of 100 pairs is just below 29
_FIRST_DEPTH = 4  # times the false matches allowed: so many top scores nearly always set every level's threshold
_DEEPENING = 8  # how many times more are taken when they do not


def step_area(x: Tensor, y: Tensor, limit: float) -> Tensor:
    """The area up to `limit` under curves that hold each y until the next x, along the last dimension."""
    widths = F.pad(x.clamp(max=limit), (0, 1), value=limit).diff()
    return (widths * y).sum(-1)


@dataclass(frozen=True)
class RejectCurve:
    """An error rate against the share of pairs rejected. `error[i]` holds from `rejected[i]` until the next point."""

    rejected: Any
    error: Any
    convention: str  # "fixed" or "refit"
    extent: float = 1.0  # the share rejected up to which the curve is known

    def pauc(self, limit: float = LIMIT) -> float:
        """The area under the curve, from no rejection up to the limit."""
        if not 0 < limit <= self.extent:
            raise FaceuqError(f"The limit must be above 0 and at most {self.extent:g}, where this curve ends.")
        return float(step_area(as_tensor(self.rejected), as_tensor(self.error), limit))

    def relative_pauc(self, limit: float = LIMIT) -> float:
        """The area as a share of what no rejection gives: 1 is no gain, lower is better, NaN means no errors."""
        without_rejection = float(self.error[0])
        if without_rejection == 0:
            return math.nan
        return self.pauc(limit) / (without_rejection * limit)

    def at(self, shares: Values) -> Tensor:
        """The error rate when each of these shares is rejected."""
        rejected = as_tensor(self.rejected)
        next_points = torch.searchsorted(rejected, as_floats(shares).to(rejected), right=True)
        return as_tensor(self.error)[next_points - 1]


def fixed_curve(wrong: Tensor, quality: Tensor, extent: float = 1.0) -> RejectCurve:
    """The share of `wrong` among the pairs that remain, up to `extent` rejected."""
    total = len(wrong)
    if not total:
        raise FaceuqError("There is no pair of the kind that this curve is about.")
    shown = math.floor(extent * total) + 1
    levels, ties = sort_end(quality, shown)[:shown].unique_consecutive(return_counts=True)
    gone = ties.cumsum(0) - ties  # the pairs below each level
    errors_left = reaching(select(quality, wrong), levels)
    return RejectCurve(gone.double() / total, errors_left.double() / (total - gone), "fixed", extent)


def _checked_grid(grid: Values, device: torch.device) -> Tensor:
    shares = as_floats(grid, device).double()
    is_a_list = shares.ndim == 1 and len(shares) > 0
    if not is_a_list or shares[0] != 0 or shares[-1] >= 1 or (shares.diff() <= 0).any():
        raise FaceuqError("The grid must rise from 0 and stay below 1.")
    return shares


class RefitCurves:
    """Reject curves whose threshold is set again on the pairs that remain, for one ranking of the pairs.

    Each share in `grid` is a level. At a level, the pairs stay whose quality reaches its cut, so ties go together.
    """

    def __init__(self, scores: Tensor, mated: Tensor, quality: Tensor, grid: Values = REFIT_GRID) -> None:
        self.shares = _checked_grid(grid, scores.device)
        self._scores = scores
        self._mated = mated
        self._quality = quality

        ranks = (self.shares * len(quality) + _ROUNDING).long()
        lowest = sort_end(quality, int(ranks[-1]) + 1)
        self._cuts = lowest[ranks]
        pairs_left = len(quality) - torch.searchsorted(lowest, self._cuts)

        self._mated_scores = select(scores, mated)
        self._mated_quality = select(quality, mated)
        self._mated_left = reaching(self._mated_quality, self._cuts)
        self._non_mated_left = pairs_left - self._mated_left

    def curve(self, fmr: float, everything: ScoreDistributions) -> RejectCurve:
        """FNMR at the target FMR, for as many levels as leave enough pairs to resolve it.

        `everything` holds the same scores, with nothing rejected.
        """
        everything.require(fmr)
        allowed = self._allowed_false_matches(fmr)
        levels = len(allowed)
        errors = self._false_non_matches(self._thresholds(allowed, everything))
        shares = self.shares[:levels]
        return RejectCurve(shares, errors.double() / self._mated_left[:levels], "refit", extent=float(shares[-1]))

    def _allowed_false_matches(self, fmr: float) -> list[int]:
        """How many each level allows, up to the first level that allows none or has no mated pair left."""
        allowed = []
        for non_mated, mated in zip(self._non_mated_left.tolist(), self._mated_left.tolist(), strict=True):
            false_matches = allowed_false_matches(fmr, non_mated)
            if false_matches == 0 or mated == 0:
                break
            allowed.append(false_matches)
        return allowed

    def _thresholds(self, allowed: list[int], everything: ScoreDistributions) -> Tensor:
        """Each level's threshold. Only the top non-mated scores can set one, so more are taken until they suffice."""
        depth = _FIRST_DEPTH * (allowed[0] + 1)
        while True:
            lowest_taken = everything.highest_non_mated(depth)[-depth:][0]
            thresholds = self._thresholds_above(lowest_taken, allowed)
            if thresholds is not None:
                return thresholds
            depth *= _DEEPENING

    def _thresholds_above(self, lowest_taken: Tensor, allowed: list[int]) -> Tensor | None:
        """The thresholds that the non-mated scores from this one up set. None if some level keeps too few of them."""
        is_taken = (self._scores >= lowest_taken) & ~self._mated
        scores, order = select(self._scores, is_taken).sort(descending=True)
        quality = select(self._quality, is_taken)[order]
        highest_that_must_fail = scores.new_empty(len(allowed))
        for level, false_matches in enumerate(allowed):
            scores_left = scores[quality >= self._cuts[level]]
            if len(scores_left) <= false_matches:
                return None
            highest_that_must_fail[level] = scores_left[false_matches]
        return next_above(highest_that_must_fail)

    def _false_non_matches(self, thresholds: Tensor) -> Tensor:
        """How many of the mated pairs that remain at each level lie below its threshold."""
        cuts = self._cuts[: len(thresholds)]
        can_fail = self._mated_scores < thresholds.max()
        scores = select(self._mated_scores, can_fail)
        quality = select(self._mated_quality, can_fail)

        # Pairs below every threshold are errors wherever they remain, so one sort counts them for all levels.
        always_fails = scores < thresholds.min()
        errors = reaching(select(quality, always_fails), cuts)

        scores = select(scores, ~always_fails)
        quality = select(quality, ~always_fails)
        for level, (cut, threshold) in enumerate(zip(cuts, thresholds, strict=True)):
            errors[level] += ((quality >= cut) & (scores < threshold)).sum()
        return errors


def _wrong_decisions(scores: Tensor, mated: Tensor, fmr: float, threshold: str | float | None) -> Tensor:
    """Which pairs are decided wrongly: at `threshold` if that is a number, and otherwise at the target FMR."""
    if threshold is None or isinstance(threshold, str):
        threshold = float(ScoreDistributions(scores, mated).threshold(fmr))
    return (scores >= float(threshold)) != mated


def _like(curve: RejectCurve, scores: Values) -> RejectCurve:
    """The curve in arrays or in tensors, as the scores were given."""
    return replace(curve, rejected=like(curve.rejected, scores), error=like(curve.error, scores))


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
    if threshold == "refit":
        check_choice("error", error, ("fnmr",))
        curves = RefitCurves(values, labels, ranking, grid)
        return _like(curves.curve(fmr, ScoreDistributions(values, labels)), scores)
    check_choice("error", error, ("fnmr", "fmr"))
    if isinstance(threshold, str):
        check_choice("threshold", threshold, ("fixed", "refit"))
    wrong = _wrong_decisions(values, labels, fmr, threshold)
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
    """The share of wrong decisions among all remaining pairs, as the least confident are rejected.

    The decisions are made at `threshold`, or if there is none, at the target FMR.
    """
    values, labels = labelled(scores, mated)
    wrong = _wrong_decisions(values, labels, fmr, threshold)
    ranking = per_pair(confidence, "confidence", values)
    return _like(fixed_curve(wrong, ranking, extent), scores)


def oracle_risk(wrong: int, total: int, extent: float = 1.0) -> RejectCurve:
    """Decision risk when the wrong decisions go first, one at a time."""
    most_gone = min(wrong, total - 1, math.floor(extent * total))
    gone = torch.arange(most_gone + 1, dtype=torch.float64)
    return RejectCurve(gone / total, (wrong - gone) / (total - gone), "fixed", extent)
