"""Whether a verifier's likelihood ratios mean what they say, and what its policy does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .._compute.kernels import count, select
from .._compute.sorting import at_ranks
from ..metrics.calibration import ECE, Cllr, MinCllr
from ..metrics.error_rates import FNMRAtFMR
from ..metrics.functional.intervals import Interval
from ..metrics.functional.operating_points import OperatingPoint, ScoreDistributions
from ..pairs.judgement import Action, Limits
from .shapes import Line
from .study import Study, Subset

FIFTHS = 5
WORST_FIFTH = 0

_TIPPETT_POINTS = 200


@dataclass(frozen=True)
class RatioCosts:
    """The calibration of some pairs' likelihood ratios."""

    pairs: int
    cllr: float
    min_cllr: float
    ece: float
    reliability: Line  # the observed share of mated pairs, against the stated one


@dataclass(frozen=True)
class Calibration:
    """Of all pairs, and of each fifth of them by quality."""

    overall: RatioCosts
    fifths: dict[int, RatioCosts]  # from 0 for the worst; one that lacks a class is left out
    by_ratio: OperatingPoint  # deciding by likelihood ratio, at the headline FMR
    prior: float
    mated_tippett: Line  # the share at or above each log10 ratio
    non_mated_tippett: Line

    @property
    def worst_ece(self) -> float:
        """That of the worst fifth, and NaN if there is none."""
        return self.fifths[WORST_FIFTH].ece if WORST_FIFTH in self.fifths else math.nan


@dataclass(frozen=True)
class Outcomes:
    """The share of one class of pairs that gets each action."""

    pairs: int
    accept: float
    review: float
    reject: float


@dataclass(frozen=True)
class PolicyOutcomes:
    """What a verifier's policy does, with 95 % intervals on its two errors."""

    mated: Outcomes
    non_mated: Outcomes
    false_reject: Interval
    false_accept: Interval
    review: float  # of all pairs
    limits: Limits

    @property
    def holds(self) -> bool:
        """Whether neither measured error rate is over its limit."""
        return self.non_mated.accept <= self.limits.false_accept and self.mated.reject <= self.limits.false_reject


def _costs(llr: Tensor, mated: Tensor) -> RatioCosts:
    diagram = ECE().result_for(llr, mated)
    return RatioCosts(
        pairs=len(llr),
        cllr=Cllr().result_for(llr, mated),
        min_cllr=MinCllr().result_for(llr, mated),
        ece=diagram.ece,
        reliability=Line.of(diagram.stated, diagram.observed),
    )


def _fifths(study: Study, estimator: str | None) -> Iterator[tuple[int, Tensor]]:
    """The number and the mask of each fifth of the pairs by this quality that has both classes."""
    if estimator is None or estimator not in study.pairs.estimators:
        return
    quality = study.pairs.quality(estimator)
    ranks = torch.arange(1, FIFTHS) * len(quality) // FIFTHS
    fifth = torch.bucketize(quality, at_ranks(quality, ranks), right=True, out_int32=True)
    for number in range(FIFTHS):
        chosen = fifth == number
        if 0 < count(chosen & study.pairs.mated) < count(chosen):
            yield number, chosen


def _tippett(classes: ScoreDistributions) -> tuple[Line, Line]:
    """For the mated and the non-mated pairs."""
    low = float(min(classes.mated[0], classes.non_mated[0]))
    high = float(max(classes.mated[-1], classes.non_mated[-1]))
    grid = torch.linspace(low, high, _TIPPETT_POINTS)
    non_mated_above, mated_below = classes.rates(grid)
    in_log10 = grid / math.log(10)
    return Line.of(in_log10, 1 - mated_below), Line.of(in_log10, non_mated_above)


def analyse_calibration(study: Study) -> Calibration | None:
    """None without a verifier."""
    judgement, mated = study.pairs.judgement, study.pairs.mated
    if judgement is None:
        return None
    llr = judgement.llr
    fifths = {}
    for number, chosen in _fifths(study, judgement.quality):
        fifths[number] = _costs(select(llr, chosen), select(mated, chosen))
    overall = _costs(llr, mated)
    classes = ScoreDistributions(llr, mated)
    by_ratio = FNMRAtFMR(study.fmr).result_for(llr, mated, distributions=classes)
    return Calibration(overall, fifths, by_ratio, judgement.prior, *_tippett(classes))


def _outcomes(action: Tensor, pairs: Subset) -> Outcomes:
    actions = select(action, pairs.chosen)
    return Outcomes(
        pairs=len(actions),
        accept=count(actions == Action.ACCEPT) / len(actions),
        review=count(actions == Action.REVIEW) / len(actions),
        reject=count(actions == Action.REJECT) / len(actions),
    )


def analyse_policy(study: Study) -> PolicyOutcomes | None:
    """None without a verifier."""
    if study.pairs.judgement is None:
        return None
    action = study.pairs.judgement.action
    return PolicyOutcomes(
        mated=_outcomes(action, study.mated),
        non_mated=_outcomes(action, study.non_mated),
        false_reject=study.mated.interval(action == Action.REJECT),
        false_accept=study.non_mated.interval(action == Action.ACCEPT),
        review=count(action == Action.REVIEW) / len(action),
        limits=study.pairs.judgement.limits,
    )
