"""Error rates at a threshold. A pair matches when `score >= threshold`."""

import math
from bisect import bisect_left
from decimal import ROUND_FLOOR, Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._compute.arrays import Values, as_tensor, like
from ..._compute.kernels import count, select
from ..._compute.sorting import sort, sort_end
from ...errors import FaceuqError, check_rate
from .inputs import check_both_classes, labelled

_MOST_DECIMALS = 17


class OperatingPoint(NamedTuple):
    threshold: float
    fmr: float
    fnmr: float

    @property
    def tar(self) -> float:
        return 1 - self.fnmr

    @property
    def half_total_error(self) -> float:
        return (self.fmr + self.fnmr) / 2


class DetCurve(NamedTuple):
    """One point per distinct score in ascending order, and a last one at which nothing matches."""

    threshold: Any
    fmr: Any
    fnmr: Any


def allowed_false_matches(fmr: float, non_mated: int) -> int:
    """`floor(fmr * n)` of the decimal that was typed: in floating point, 0.29 * 100 is below 29."""
    check_rate("The target FMR", float(fmr))
    return math.floor(Fraction(str(float(fmr))) * non_mated)


def next_above(scores: Tensor) -> Tensor:
    """The lowest threshold that these scores do not reach."""
    if scores.isposinf().any():
        raise FaceuqError("Some scores are infinite, so no threshold lies above them. Give them a finite value.")
    return torch.nextafter(scores, scores.new_tensor(math.inf))


class ScoreDistributions:
    """Both classes' scores, sorted once and only as far as is asked, from which any operating point is a look-up."""

    def __init__(self, scores: Values, mated: Values) -> None:
        values, labels = labelled(scores, mated)
        self._mated, self._non_mated = select(values, labels), select(values, ~labels)
        self.mated_count = len(self._mated)
        self.non_mated_count = len(self._non_mated)
        check_both_classes(self.mated_count, self.non_mated_count)
        self._highest = values.new_empty(0)

    @cached_property
    def mated(self) -> Tensor:
        self._mated = sort(self._mated)
        return self._mated

    @property
    def non_mated(self) -> Tensor:
        self._non_mated = self.highest_non_mated(len(self._non_mated))
        return self._non_mated

    def highest_non_mated(self, count: int) -> Tensor:
        """Ascending: at least `count` of them, or all that there are."""
        if len(self._highest) < min(count, len(self._non_mated)):
            self._highest = sort_end(self._non_mated, count, highest=True)
        return self._highest

    def _errors(self, thresholds: Tensor) -> tuple[Tensor, Tensor]:
        enough = len(self._highest) and (thresholds >= self._highest[0]).all()
        top = self._highest if enough else self.non_mated
        return len(top) - torch.searchsorted(top, thresholds), torch.searchsorted(self.mated, thresholds)

    def rates(self, thresholds: Tensor) -> tuple[Tensor, Tensor]:
        """FMR and FNMR at each threshold."""
        false_matches, false_non_matches = self._errors(thresholds.to(self.mated))
        return false_matches.double() / len(self._non_mated), false_non_matches.double() / len(self.mated)

    def at_threshold(self, threshold: Tensor) -> OperatingPoint:
        return OperatingPoint(float(threshold), *map(float, self.rates(threshold)))

    def shortest_threshold(self, threshold: float) -> Decimal:
        """The number with the fewest digits that decides every pair as `threshold` does."""
        low, high = -math.inf, math.inf
        for scores in (self.mated, self.non_mated):
            place = int(torch.searchsorted(scores, scores.new_tensor(threshold)))
            if place > 0:
                low = max(low, float(next_above(scores[place - 1])))
            if place < len(scores):
                high = min(high, float(scores[place]))
        for decimals in range(_MOST_DECIMALS):
            step = Decimal(10) ** -decimals
            below = (Decimal(threshold) / step).to_integral_value(ROUND_FLOOR) * step
            for candidate in (below, below + step):
                if low <= float(candidate) <= high:
                    return candidate
        return Decimal(repr(threshold))

    def resolves(self, fmr: float) -> bool:
        return allowed_false_matches(fmr, len(self._non_mated)) > 0

    def threshold(self, fmr: float) -> Tensor:
        """The lowest whose FMR does not exceed the target."""
        if not self.resolves(fmr):
            raise FaceuqError(
                f"{len(self._non_mated):,} non-mated pairs cannot resolve an FMR of {fmr:g}. "
                f"That takes at least {math.ceil(1 / fmr):,}: add pairs, or raise the target."
            )
        depth = allowed_false_matches(fmr, len(self._non_mated)) + 1
        return next_above(self.highest_non_mated(depth)[-depth])

    def at_fmr(self, fmr: float) -> OperatingPoint:
        return self.at_threshold(self.threshold(fmr))

    def nearest(self, fmr: float) -> OperatingPoint:
        """InsightFace's rule: the corner of the ROC nearest to the target, which may exceed it."""
        thresholds = self.thresholds()
        corner = torch.ones_like(thresholds, dtype=torch.bool)
        false_matches, false_non_matches = self._errors(thresholds)
        corner[1:-2] = ((false_matches.diff(n=2) != 0) | (false_non_matches.diff(n=2) != 0))[:-1]
        distance = (false_matches[corner].double() / len(self.non_mated) - fmr).abs()
        return self.at_threshold(thresholds[corner][distance.argmin()])

    def thresholds(self) -> Tensor:
        distinct = sort(torch.cat([self.mated, self.non_mated])).unique_consecutive()
        return torch.cat([distinct, next_above(distinct[-1:])])

    def equal_error(self) -> OperatingPoint:
        """The point at which FMR and FNMR are closest. The EER is their mean."""

        def crossed(score: Tensor) -> bool:
            point = self.at_threshold(score)
            return point.fnmr >= point.fmr

        candidates = []
        for scores in (self.mated, self.non_mated):
            first = bisect_left(range(len(scores)), True, key=lambda at, scores=scores: crossed(scores[at]))  # type: ignore[misc]
            candidates += list(scores[max(0, first - 1) : first + 1])
        return min(map(self.at_threshold, sorted(candidates, key=float)), key=lambda point: abs(point.fmr - point.fnmr))


def fnmr_at_fmr(scores: Values, mated: Values, fmr: float) -> OperatingPoint:
    """The operating point for a target FMR. The FMR reached never exceeds the target."""
    return ScoreDistributions(scores, mated).at_fmr(fmr)


def tar_at_far(scores: Values, mated: Values, far: float) -> float:
    return fnmr_at_fmr(scores, mated, far).tar


def eer(scores: Values, mated: Values) -> float:
    return ScoreDistributions(scores, mated).equal_error().half_total_error


def det_curve(scores: Values, mated: Values) -> DetCurve:
    distributions = ScoreDistributions(scores, mated)
    thresholds = distributions.thresholds()
    return DetCurve(*(like(values, scores) for values in (thresholds, *distributions.rates(thresholds))))


def accuracy(scores: Values, mated: Values, folds: Values) -> float:
    """LFW's figure: the mean accuracy over folds, each at the threshold that is best on the others."""
    values, labels = labelled(scores, mated)
    fold = as_tensor(folds, values.device)
    if fold.shape != values.shape or len(fold.unique()) < 2:
        raise FaceuqError("folds must give each pair one of at least two fold numbers.")
    results = []
    for held_out in (fold == number for number in fold.unique()):
        others = ScoreDistributions(values[~held_out], labels[~held_out])
        thresholds = others.thresholds()
        fmr, fnmr = others.rates(thresholds)
        best = int((fmr * len(others.non_mated) + fnmr * len(others.mated)).round().argmin())
        gap = thresholds[max(0, best - 1) : best + 1].double()
        threshold = gap.mean() if gap.isfinite().all() else gap[-1]  # midway through the best gap
        results.append(count((values[held_out].double() >= threshold) == labels[held_out]) / count(held_out))
    return sum(results) / len(results)
