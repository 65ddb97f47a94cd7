"""A quick verification test during training, on people that the network does not train on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import FaceuqError
from ..metrics.functional.operating_points import ScoreDistributions
from ..metrics.functional.reject import REFIT_GRID, RejectCurve, fixed_curve
from ..networks.losses import loser_takes_all
from ..pairs.protocols import make_pairs
from ..pairs.scoring import score_pairs
from ..report.page import Chart, Series

FMR = 1e-2  # a validation set is too small for the evaluation's 1e-3


@dataclass(frozen=True)
class Validation:
    eer: float
    curve: RejectCurve
    loser_takes_all: float

    def chart(self) -> Chart:
        line = Series("quality", REFIT_GRID, self.curve.at(REFIT_GRID))
        return Chart("validation", "Reject curve on validation people", "Mated pairs rejected", "FNMR", [line])


def validate(embeddings: Tensor, quality: Tensor, person: Tensor, photo: Tensor) -> Validation:
    if not (embeddings.isfinite().all() and quality.isfinite().all()):
        raise FaceuqError(
            "The network's output is no longer finite, so training has stopped. Lower model.optimization.lr."
        )
    pairs = make_pairs(person.numpy())
    index, mated = torch.from_numpy(pairs.index).long(), torch.from_numpy(pairs.mated)
    distinct = photo[index[:, 0]] != photo[index[:, 1]]
    index, mated = index[distinct], mated[distinct]
    scores = score_pairs(embeddings, index)
    classes = ScoreDistributions(scores, mated)
    point = classes.at_fmr(FMR) if classes.resolves(FMR) else classes.equal_error()
    curve = fixed_curve(scores[mated] < point.threshold, quality[index[mated]].amin(1))
    return Validation(
        classes.equal_error().half_total_error, curve, float(loser_takes_all(quality, index[mated], scores[mated]))
    )
