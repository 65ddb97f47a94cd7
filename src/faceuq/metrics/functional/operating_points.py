"""Error rates at a threshold. A pair matches when `score >= threshold`."""

import math
from bisect import bisect_left
from decimal import ROUND_FLOOR, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._compute.arrays import Values, as_tensor, like
from ..._compute.kernels import count, select
from ..._compute.sorting import sort, sort_end
from ...errors import FaceuqError, check_rate
from .inputs import check_both_classes, labelled

_MOST_DECIMALS = 17  # a float64 has no more significant digits than this


class OperatingPoint(NamedTuple):
    """A threshold, with the false match rate and the false non-match rate that it gives."""

    threshold: float
    fmr: float
    fnmr: float

    @property
    def tar(self) -> float:
        """The true accept rate: the share of mated pairs that match."""
        return 1 - self.fnmr

    @property
    def half_total_error(self) -> float:
        """The mean of the two error rates."""
        return (self.fmr + self.fnmr) / 2


class DetCurve(NamedTuple):
    """Both error rates at each distinct score in ascending order, and at a last threshold that nothing reaches."""

    threshold: Any
    fmr: Any
    fnmr: Any


def allowed_false_matches(fmr: float, non_mated: int) -> int:
    """`floor(fmr * n)` of the decimal that was typed: in floating point, 0.29 * 100 is below 29."""
    check_rate("The target FMR", float(fmr))
    return math.floor(Fraction(str(float(fmr))) * non_mated)


def next_above(scores: Tensor) -> Tensor:
    """For each score, the lowest threshold that it does not reach."""
    if scores.isposinf().any():
        raise FaceuqError("Some scores are infinite, so no threshold lies above them. Give them a finite value.")
    return torch.nextafter(scores, scores.new_tensor(math.inf))


class _LazilySorted:
    """The scores of one class, sorted from the highest down, and no further than has been asked for."""

    def __init__(self, scores: Tensor) -> None:
        self._scores = scores  # all of them, in any order
        self._top = scores.new_empty(0)  # the highest, ascending, with every score that ties with one of them

    def __len__(self) -> int:
        return len(self._scores)

    def highest(self, count: int) -> Tensor:
        """At least `count` of the highest scores, or all that there are, in ascending order."""
        if len(self._top) < min(count, len(self)):
            self._top = sort_end(self._scores, count, highest=True)
            if len(self._top) == len(self):
                self._scores = self._top  # frees the unsorted copy
        return self._top

    def ascending(self) -> Tensor:
        """All the scores, in ascending order."""
        return self.highest(len(self))

    def reaching(self, thresholds: Tensor) -> Tensor:
        """How many scores are at or above each threshold."""
        top_is_enough = len(self._top) > 0 and bool((thresholds >= self._top[0]).all())
        top = self._top if top_is_enough else self.ascending()
        return len(top) - torch.searchsorted(top, thresholds)


class ScoreDistributions:
    """Both classes' scores, sorted once and only as far as is asked, from which any operating point is a look-up."""

    def __init__(self, scores: Values, mated: Values) -> None:
        values, labels = labelled(scores, mated)
        self._mated = _LazilySorted(select(values, labels))
        self._non_mated = _LazilySorted(select(values, ~labels))
        self.mated_count = len(self._mated)
        self.non_mated_count = len(self._non_mated)
        check_both_classes(self.mated_count, self.non_mated_count)

    @property
    def mated(self) -> Tensor:
        """The mated scores, in ascending order."""
        return self._mated.ascending()

    @property
    def non_mated(self) -> Tensor:
        """The non-mated scores, in ascending order."""
        return self._non_mated.ascending()

    def highest_non_mated(self, count: int) -> Tensor:
        """At least `count` of the highest non-mated scores, or all that there are, in ascending order."""
        return self._non_mated.highest(count)

    def _errors(self, thresholds: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers of false matches and of false non-matches at each threshold."""
        return self._non_mated.reaching(thresholds), torch.searchsorted(self.mated, thresholds)

    def rates(self, thresholds: Tensor) -> tuple[Tensor, Tensor]:
        """FMR and FNMR at each threshold."""
        false_matches, false_non_matches = self._errors(thresholds.to(self.mated))
        return false_matches.double() / self.non_mated_count, false_non_matches.double() / self.mated_count

    def at_threshold(self, threshold: Tensor) -> OperatingPoint:
        """The operating point of one threshold."""
        fmr, fnmr = self.rates(threshold)
        return OperatingPoint(float(threshold), float(fmr), float(fnmr))

    def shortest_threshold(self, threshold: float) -> Decimal:
        """The number with the fewest digits that decides every pair as `threshold` does."""
        low, high = self._equivalent_thresholds(threshold)
        for decimals in range(_MOST_DECIMALS):
            step = Decimal(10) ** -decimals
            rounded_down = (Decimal(threshold) / step).to_integral_value(ROUND_FLOOR) * step
            for candidate in (rounded_down, rounded_down + step):
                if low <= float(candidate) <= high:
                    return candidate
        return Decimal(repr(threshold))

    def _equivalent_thresholds(self, threshold: float) -> tuple[float, float]:
        """The lowest and the highest threshold that decide every pair as this one does."""
        low, high = -math.inf, math.inf
        for scores in (self.mated, self.non_mated):
            first_match = int(torch.searchsorted(scores, scores.new_tensor(threshold)))
            if first_match > 0:
                low = max(low, float(next_above(scores[first_match - 1])))
            if first_match < len(scores):
                high = min(high, float(scores[first_match]))
        return low, high

    def resolves(self, fmr: float) -> bool:
        """Whether there are enough non-mated pairs for this target to allow a false match."""
        return allowed_false_matches(fmr, self.non_mated_count) > 0

    def require(self, fmr: float) -> None:
        """Refuse a target that these pairs cannot resolve."""
        if not self.resolves(fmr):
            raise FaceuqError(
                f"{self.non_mated_count:,} non-mated pairs cannot resolve an FMR of {fmr:g}. "
                f"That takes at least {math.ceil(1 / fmr):,}: add pairs, or raise the target."
            )

    def threshold(self, fmr: float) -> Tensor:
        """The lowest threshold whose FMR does not exceed the target."""
        self.require(fmr)
        depth = allowed_false_matches(fmr, self.non_mated_count) + 1
        highest_that_must_fail = self.highest_non_mated(depth)[-depth]
        return next_above(highest_that_must_fail)

    def at_fmr(self, fmr: float) -> OperatingPoint:
        """The operating point for a target FMR, which it never exceeds."""
        return self.at_threshold(self.threshold(fmr))

    def nearest(self, fmr: float) -> OperatingPoint:
        """The operating point by InsightFace's rule: the ROC's corner nearest to the target, which may exceed it."""
        thresholds = self.thresholds()
        false_matches, false_non_matches = self._errors(thresholds)
        bends = (false_matches.diff(n=2) != 0) | (false_non_matches.diff(n=2) != 0)
        # As in scikit-learn's ROC, the lowest score, the highest and the threshold above it always count.
        is_corner = torch.ones_like(thresholds, dtype=torch.bool)
        is_corner[1:-2] = bends[:-1]
        distance = (false_matches[is_corner].double() / self.non_mated_count - fmr).abs()
        return self.at_threshold(thresholds[is_corner][distance.argmin()])

    def thresholds(self) -> Tensor:
        """Each distinct score in ascending order, and then a threshold that nothing reaches."""
        distinct = sort(torch.cat([self.mated, self.non_mated])).unique_consecutive()
        return torch.cat([distinct, next_above(distinct[-1:])])

    def equal_error(self) -> OperatingPoint:
        """The point at which FMR and FNMR are closest. The EER is their mean."""
        candidates = [*self._around_the_crossing(self.mated), *self._around_the_crossing(self.non_mated)]
        points = [self.at_threshold(threshold) for threshold in sorted(candidates, key=float)]
        return min(points, key=lambda point: abs(point.fmr - point.fnmr))

    def _around_the_crossing(self, scores: Tensor) -> Tensor:
        """Of these ascending scores, the last at which FNMR is below FMR and the first at which it is not."""

        def has_crossed(place: int) -> bool:
            point = self.at_threshold(scores[place])
            return point.fnmr >= point.fmr

        crossing = bisect_left(range(len(scores)), True, key=has_crossed)
        return scores[max(0, crossing - 1) : crossing + 1]


def fnmr_at_fmr(scores: Values, mated: Values, fmr: float) -> OperatingPoint:
    """The operating point for a target FMR. The FMR reached never exceeds the target."""
    return ScoreDistributions(scores, mated).at_fmr(fmr)


def tar_at_far(scores: Values, mated: Values, far: float) -> float:
    """The share of mated pairs that match at a target false accept rate, which is another name for the FMR."""
    return fnmr_at_fmr(scores, mated, far).tar


def eer(scores: Values, mated: Values) -> float:
    """The equal error rate: the mean of FMR and FNMR where they are closest."""
    return ScoreDistributions(scores, mated).equal_error().half_total_error


def det_curve(scores: Values, mated: Values) -> DetCurve:
    """The detection error trade-off curve, as arrays or tensors like the scores."""
    distributions = ScoreDistributions(scores, mated)
    thresholds = distributions.thresholds()
    fmr, fnmr = distributions.rates(thresholds)
    return DetCurve(like(thresholds, scores), like(fmr, scores), like(fnmr, scores))


def accuracy(scores: Values, mated: Values, folds: Values) -> float:
    """LFW's figure: the mean accuracy over folds, each at the threshold that is best on the others."""
    values, labels = labelled(scores, mated)
    fold = as_tensor(folds, values.device)
    numbers = fold.unique()
    if fold.shape != values.shape or len(numbers) < 2:
        raise FaceuqError("folds must give each pair one of at least two fold numbers.")
    accuracies = []
    for number in numbers:
        held_out = fold == number
        threshold = _most_accurate_threshold(ScoreDistributions(values[~held_out], labels[~held_out]))
        matches = values[held_out].double() >= threshold
        accuracies.append(count(matches == labels[held_out]) / count(held_out))
    return sum(accuracies) / len(accuracies)


def _most_accurate_threshold(distributions: ScoreDistributions) -> Tensor:
    """The middle of the gap between two scores in which a threshold makes the fewest errors, as a float64."""
    thresholds = distributions.thresholds()
    fmr, fnmr = distributions.rates(thresholds)
    errors = (fmr * distributions.non_mated_count + fnmr * distributions.mated_count).round()
    best = int(errors.argmin())
    gap = thresholds[max(0, best - 1) : best + 1].double()
    if not gap.isfinite().all():
        return gap[-1]
    return gap.mean()
