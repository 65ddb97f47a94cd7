"""QMagFace (Terhörst et al. 2023): a score that knows the pair's quality, used here to judge the plain decision."""

import numpy as np
import torch
from torch import Tensor

from ..errors import FaceuqError, StrPath
from ..metrics.functional.operating_points import ScoreDistributions
from .base import Confidence, Decisions
from .earlier import EarlierPairs

_FMRS = tuple(np.logspace(-5, -2, 13))  # at which the best weight is sought, as far as the pairs resolve them
_WEIGHTS = 40  # that are tried at each
_STRONGEST = 1.5  # weight: one deviation of quality then moves a score by so many of the non-mated scores' own


def quality_aware(scores: Tensor, quality: Tensor, alpha: float, beta: float) -> Tensor:
    """`min(0, beta s - alpha) q + s`, for the lower quality q of each pair. The paper's sigmoid keeps their order."""
    return (beta * scores - alpha).clamp(max=0) * quality + scores


def fit_line(scores: Tensor, mated: Tensor, quality: Tensor) -> tuple[float, float]:
    """The alpha and beta of the line through the weights that give the least FNMR at each threshold."""
    plain = ScoreDistributions(scores, mated)
    fmrs = [fmr for fmr in _FMRS if plain.resolves(fmr)]
    thresholds = [float(plain.threshold(fmr)) for fmr in fmrs]
    if len(set(thresholds)) < 2 or not quality.std() > 0:
        raise FaceuqError("QMagFace needs 200 non-mated pairs or more, and qualities that vary. Fit it on more pairs.")
    weights = np.linspace(0, -_STRONGEST * float(scores[~mated].std() / quality.std()), _WEIGHTS)
    errors = []
    for weight in weights:
        weighted = ScoreDistributions(scores + weight * quality, mated)
        errors.append([weighted.at_fmr(fmr).fnmr for fmr in fmrs])
    beta, intercept = np.polyfit(thresholds, weights[np.argmin(errors, axis=0)], deg=1)
    return float(-intercept), float(beta)


class QMagFace(Confidence):
    """Fitted on the evaluation in the folder `fitted_on`. `quality` names an estimator that runs in both."""

    def __init__(self, fitted_on: StrPath, quality: str = "embedding_norm") -> None:
        self.quality = quality
        self._earlier = EarlierPairs(fitted_on)
        lower = self._earlier.lower_quality(quality)
        is_known = lower.isfinite()
        scores, mated, lower = self._earlier.scores[is_known], self._earlier.mated[is_known], lower[is_known]
        self.alpha, self.beta = fit_line(scores, mated, lower)
        self._non_mated = scores[~mated]
        self._non_mated_aware = quality_aware(scores, lower, self.alpha, self.beta)[~mated]

    def _threshold(self, plain: float) -> float:
        """For the quality-aware score: as many of the fitted non-mated pairs reach it as reach the plain one."""
        false_matches = int((self._non_mated >= plain).sum())
        return float(self._non_mated_aware.topk(max(1, false_matches)).values[-1])

    def __call__(self, decisions: Decisions) -> Tensor:
        """How far the quality-aware score lies on the decision's side of its threshold. Without a quality, least."""
        self._earlier.check_suits(decisions)
        lower = torch.minimum(*decisions.qualities(self.quality))
        margin = quality_aware(decisions.scores, lower, self.alpha, self.beta) - self._threshold(decisions.threshold)
        confidence = margin.where(decisions.matched, -margin)
        return confidence.nan_to_num(float(confidence.nan_to_num().min()))
