"""How often the recogniser is wrong, and how that depends on the pooling of sets."""

from dataclasses import dataclass
from decimal import Decimal

import torch
from torch import Tensor

from ..metrics.error_rates import DET, EER, FoldAccuracy, TARAtFAR
from ..metrics.functional.intervals import Interval
from ..metrics.functional.operating_points import ScoreDistributions
from .shapes import Line
from .study import Study

COSINE = "cosine"  # the name of the usual score, beside others

_DET_POINTS_PER_DECADE = 25
_HISTOGRAM_BINS = 80
_PAST_THE_HIGHEST = 1e-6  # of the scores' range, so that the highest falls in the last bin


@dataclass(frozen=True)
class RatedPoint:
    """An operating point with its 95 % intervals. Thresholds are in the user's units."""

    target_fmr: float
    threshold: float
    shortest_threshold: Decimal
    fmr: float
    fnmr: float
    tar: float
    fmr_interval: Interval
    fnmr_interval: Interval


@dataclass(frozen=True)
class ErrorRates:
    """The recogniser's error rates, with no rejection."""

    points: list[RatedPoint]  # the headline target comes first
    unresolved: list[float]  # targets for which there are too few non-mated pairs
    eer: float
    folds: int  # 1 for a protocol without any
    accuracy: float | None
    det: Line  # FNMR against FMR
    mated_scores: Line  # the share of the class in each bin
    non_mated_scores: Line

    @property
    def headline(self) -> RatedPoint:
        """The point at which all other figures are taken."""
        return self.points[0]


@dataclass(frozen=True)
class Pooling:
    """How well one way of pooling sets, or of comparing faces, does."""

    tar: dict[float, float]  # by FAR
    roc: Line


def _rated_point(study: Study, target: float) -> RatedPoint:
    pairs = study.pairs
    point = study.operating_point(target)
    wrong = (pairs.scores >= point.threshold) != pairs.mated
    return RatedPoint(
        target_fmr=target,
        threshold=-point.threshold if pairs.distances else point.threshold,
        shortest_threshold=study.shortest(point.threshold),
        fmr=point.fmr,
        fnmr=point.fnmr,
        tar=point.tar,
        fmr_interval=study.non_mated.interval(wrong),
        fnmr_interval=study.mated.interval(wrong),
    )


def _det(scores: Tensor, mated: Tensor, classes: ScoreDistributions) -> Line:
    curve = DET(_DET_POINTS_PER_DECADE).result_for(scores, mated, distributions=classes)
    return Line.of(curve.fmr, curve.fnmr)


def _histograms(classes: ScoreDistributions) -> list[Line]:
    """Of the mated and the non-mated scores, on the same bins."""
    both = (classes.mated, classes.non_mated)
    low = min(float(scores[0]) for scores in both)
    high = max(float(scores[-1]) for scores in both)
    edges = torch.linspace(low, high + _PAST_THE_HIGHEST * (high - low), _HISTOGRAM_BINS + 1).to(classes.mated)
    return [Line.of(edges[:-1], torch.searchsorted(scores, edges).diff() / len(scores)) for scores in both]


def analyse_error_rates(study: Study) -> ErrorRates:
    """At the headline FMR, and at every other target that the pairs resolve."""
    pairs, classes, settings = study.pairs, study.classes, study.settings
    others = sorted({settings.fmr, *settings.fmrs} - {study.fmr})
    targets = [study.fmr, *others]
    folds = 1 if pairs.folds is None else len(pairs.folds.unique())
    mated_scores, non_mated_scores = _histograms(classes)
    return ErrorRates(
        points=[_rated_point(study, target) for target in targets if classes.resolves(target)],
        unresolved=[target for target in targets if not classes.resolves(target)],
        eer=EER().result_for(pairs.scores, pairs.mated, distributions=classes).half_total_error,
        folds=folds,
        accuracy=FoldAccuracy().result_for(pairs.scores, pairs.mated, pairs.folds) if folds > 1 else None,
        det=_det(pairs.scores, pairs.mated, classes),
        mated_scores=mated_scores,
        non_mated_scores=non_mated_scores,
    )


def analyse_poolings(study: Study) -> dict[str, Pooling]:
    """Xie et al., Table 2 and Figure 6. Empty unless the pairs are of sets."""
    return _rated(study, study.pairs.poolings)


def analyse_comparisons(study: Study) -> dict[str, Pooling]:
    """The cosine beside the scores of the estimators that compare faces themselves. Empty if there are none."""
    pairs = study.pairs
    return _rated(study, {COSINE: pairs.scores, **pairs.other_scores}) if pairs.other_scores else {}


def _rated(study: Study, scorings: dict[str, Tensor]) -> dict[str, Pooling]:
    mated, settings = study.pairs.mated, study.settings
    targets = [far for far in sorted({study.fmr, *settings.fmrs}) if study.classes.resolves(far)]
    poolings = {}
    for name, scores in scorings.items():
        classes = ScoreDistributions(scores, mated)
        tar = {}
        for far in targets:
            tar[far] = TARAtFAR(far, settings.nearest).result_for(scores, mated, distributions=classes).tar
        far_grid, fnmr = _det(scores, mated, classes)
        poolings[name] = Pooling(tar, Line(far_grid, 1 - fnmr))
    return poolings
