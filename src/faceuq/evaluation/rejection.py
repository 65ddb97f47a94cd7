"""Whether rejecting pairs by quality or score uncertainty removes errors."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .._compute.kernels import select
from ..metrics.contests import QualityComparison
from ..metrics.functional.contest import Contest, extent_for, grid_for
from ..metrics.functional.reject import RejectCurve
from ..metrics.rejection import ErrorVsRejectCurve, TARAfterRejection
from .shapes import Line
from .study import Study

TABLE_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4)

_ROC_SHARES = (0.0, 0.05, 0.1, 0.2, 0.4)
_ROC_FARS = tuple(10 ** (half_decade / 2) for half_decade in range(-14, -3))  # from 1e-7 to 1e-2
_MOST_BINS = 100
_PAIRS_PER_BIN = 50


@dataclass(frozen=True)
class Rejection:
    """Each estimator's curves at the fixed threshold."""

    contest: Contest  # of FNMR, as mated pairs are rejected
    fmr: dict[str, Line]  # as non-mated pairs are rejected
    mated_scores: dict[str, Line]  # their mean, by percentile of quality


@dataclass(frozen=True)
class RefitCurve:
    """One estimator at one FAR, with the threshold set again after each rejection."""

    fnmr: Line
    tar: dict[float, float | None]  # at each of `TABLE_SHARES`; None where too few non-mated pairs remain
    area: float | None  # up to the pauc's limit; None if the curve ends before it
    pauc: float | None  # that area as a share of what no rejection gives


@dataclass(frozen=True)
class Refit:
    """Xie et al., Table 1 and Figures 3 and 4."""

    curves: dict[float, dict[str, RefitCurve]]  # by FAR and estimator
    best: str  # the estimator with the lowest mean FNMR at the headline FAR
    rocs: dict[float, Line]  # after rejecting each share by that estimator


def _mean_scores(scores: Tensor, quality: Tensor) -> Line:
    """Xie et al., Figure 5. Bins of equal count put every estimator on one axis."""
    bins = max(2, min(_MOST_BINS, len(scores) // _PAIRS_PER_BIN))
    ranked = scores[quality.sort(stable=True).indices]
    means = torch.stack([part.mean() for part in ranked.tensor_split(bins)])
    return Line.of((torch.arange(bins) + 0.5) / bins, means)


def analyse_rejection(study: Study) -> Rejection | None:
    """None without an estimator, or where no mated pair is missed."""
    pairs, threshold, limit = study.pairs, study.point.threshold, study.settings.pauc_limit
    if not pairs.estimators or not study.point.fnmr:
        return None
    fmr_curve = ErrorVsRejectCurve(threshold=threshold, error="fmr", shares=grid_for(limit))
    fmr, mated_qualities = {}, {}
    for name in pairs.estimators:
        quality = pairs.quality(name)
        fmr[name] = Line.of(*fmr_curve.result_for(pairs.scores, pairs.mated, quality))
        mated_qualities[name] = select(quality, pairs.mated)

    # With the threshold given, the mated pairs are all that the comparison needs.
    scores = select(pairs.scores, pairs.mated)
    all_mated = torch.ones_like(scores, dtype=torch.bool)
    comparison = QualityComparison(pairs.estimators, threshold=threshold, seed=study.settings.seed, limit=limit)
    contest = comparison.result_for(scores, all_mated, mated_qualities, study.people_of(pairs.mated))
    mated_scores = {name: _mean_scores(scores, quality) for name, quality in mated_qualities.items()}
    return Rejection(contest, fmr, mated_scores)


def _refit(study: Study, metric: TARAfterRejection, estimator: str) -> dict[float, RejectCurve]:
    pairs = study.pairs
    return metric.result_for(pairs.scores, pairs.mated, pairs.quality(estimator), distributions=study.classes)


def _tar_at(curve: RejectCurve, share: float) -> float | None:
    return 1 - float(curve.at(share)) if share <= curve.extent else None


def _summary(curve: RejectCurve, limit: float) -> RefitCurve:
    reaches_limit = limit <= curve.extent
    return RefitCurve(
        fnmr=Line.of(curve.rejected, curve.error),
        tar={share: _tar_at(curve, share) for share in TABLE_SHARES},
        area=curve.pauc(limit) if reaches_limit else None,
        pauc=curve.relative_pauc(limit) if reaches_limit and curve.error[0] > 0 else None,
    )


def _rocs_after_rejection(study: Study, estimator: str) -> dict[float, Line]:
    fars = [far for far in _ROC_FARS if study.classes.resolves(far)] or [study.fmr]
    curves = _refit(study, TARAfterRejection(fars, _ROC_SHARES), estimator)
    rocs = {}
    for share in _ROC_SHARES:
        known = [far for far in fars if share <= curves[far].extent]
        rocs[share] = Line.of(known, [1 - float(curves[far].at(share)) for far in known])
    return rocs


def analyse_refit(study: Study) -> Refit | None:
    """None without an estimator."""
    estimators = study.pairs.estimators
    if not estimators:
        return None
    targets = dict.fromkeys([study.fmr, *study.settings.refit_fmrs])
    fars = [far for far in targets if study.classes.resolves(far)]
    curves: dict[float, dict[str, RefitCurve]] = {far: {} for far in fars}
    limit = study.settings.pauc_limit
    shares = [percent / 100 for percent in range(math.ceil(100 * extent_for(limit)) + 1)]
    mean_fnmr = {}
    for name in estimators:
        by_far = _refit(study, TARAfterRejection(fars, shares), name)
        mean_fnmr[name] = float(by_far[study.fmr].error.mean())
        for far, curve in by_far.items():
            curves[far][name] = _summary(curve, limit)
    best = min(estimators, key=mean_fnmr.__getitem__)
    return Refit(curves, best, _rocs_after_rejection(study, best))
