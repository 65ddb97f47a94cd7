"""A quick verification test during training, on people that the network does not train on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import FaceuqError
from ..metrics.error_rates import EER, FNMRAtFMR
from ..metrics.functional.operating_points import ScoreDistributions
from ..metrics.functional.reject import RejectCurve
from ..metrics.rejection import ErrorVsReject
from ..networks.losses import loser_takes_all
from ..pairs.protocols import different_photographs, make_pairs
from ..pairs.scoring import score_pairs

FMR = 1e-2  # a validation set is too small for the evaluation's 1e-3


@dataclass(frozen=True)
class Validation:
    """How well the embeddings tell people apart, and how well the qualities foresee their errors."""

    eer: float
    curve: RejectCurve
    loser_takes_all: float


def validate(embeddings: Tensor, quality: Tensor, person: Tensor, photo: Tensor) -> Validation:
    """From one row per face, on all mated pairs and random non-mated ones."""
    if not (embeddings.isfinite().all() and quality.isfinite().all()):
        raise FaceuqError(
            "The network's output is no longer finite, so training has stopped. Lower model.optimization.lr."
        )
    pairs = make_pairs(person.numpy())
    pairs = pairs.where(different_photographs(photo.numpy(), pairs.index))
    index, mated = torch.from_numpy(pairs.index).long(), torch.from_numpy(pairs.mated)
    scores = score_pairs(embeddings, index)

    classes = ScoreDistributions(scores, mated)
    equal_error = EER().result_for(scores, mated, distributions=classes)
    point = equal_error
    if classes.resolves(FMR):
        point = FNMRAtFMR(FMR).result_for(scores, mated, distributions=classes)
    return Validation(
        eer=equal_error.half_total_error,
        curve=ErrorVsReject(threshold=point.threshold).result_for(scores, mated, quality[index].amin(1)),
        loser_takes_all=float(loser_takes_all(quality.double(), index[mated], scores[mated])),
    )
