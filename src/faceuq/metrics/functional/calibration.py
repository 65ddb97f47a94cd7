"""How well natural-log likelihood ratios are calibrated. The two classes weigh the same throughout."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import xlogy
from torch import Tensor

from ..._compute.arrays import Values, as_array
from ..._compute.kernels import count, select
from .inputs import check_both_classes, labelled
from .operating_points import ScoreDistributions

BINS = 15


class Reliability(NamedTuple):
    """For each bin of P(mated) at equal priors that holds a pair."""

    stated: Tensor
    observed: Tensor
    weight: Tensor

    @property
    def ece(self) -> float:
        return float((self.weight * (self.stated - self.observed).abs()).sum())


def _by_class(llr: Values, mated: Values) -> tuple[Tensor, Tensor]:
    values, labels = labelled(llr, mated)
    check_both_classes(count(labels), count(~labels))
    return select(values, labels), select(values, ~labels)


def cllr(llr: Values, mated: Values) -> float:
    """The cost of the likelihood ratios, in bits: 0 is perfect, and 1 is what saying nothing costs."""
    same, different = _by_class(llr, mated)
    return float(F.softplus(-same).mean() + F.softplus(different).mean()) / (2 * math.log(2))


def min_cllr(llr: Values, mated: Values) -> float:
    """Cllr after the best monotone recalibration, by pooling adjacent violators."""
    from scipy.optimize import isotonic_regression  # slow to import, and `faceuq verify` has no use for it

    classes = ScoreDistributions(llr, mated)
    # The non-mated scores between two neighbouring mated ones always pool, so they enter as one block.
    levels, ties = classes.mated.unique_consecutive(return_counts=True)
    edges = torch.stack([torch.searchsorted(classes.non_mated, levels, right=right) for right in (False, True)], dim=1)
    different = np.diff(as_array(edges).ravel(), prepend=0, append=len(classes.non_mated)) / len(classes.non_mated)
    same = np.zeros_like(different)
    same[1::2] = as_array(ties) / len(classes.mated)
    same, different = same[same + different > 0], different[same + different > 0]
    posterior = isotonic_regression(same / (same + different), weights=same + different).x
    return float(-(xlogy(same, posterior) + xlogy(different, 1 - posterior)).sum() / (2 * math.log(2)))


def reliability(llr: Values, mated: Values) -> Reliability:
    weights, stated = [], []
    for values in _by_class(llr, mated):
        probability = values.sigmoid()
        bins = (probability * BINS).int().clamp_(max=BINS - 1)
        weights.append(torch.bincount(bins, minlength=BINS).double() / (2 * len(values)))
        stated.append(torch.bincount(bins, probability.double(), minlength=BINS) / (2 * len(values)))
    weight = weights[0] + weights[1]
    used = weight > 0
    return Reliability(((stated[0] + stated[1]) / weight)[used], (weights[0] / weight)[used], weight[used])


def ece(llr: Values, mated: Values) -> float:
    """Expected calibration error of P(mated) at equal priors, in 15 bins of equal width."""
    return reliability(llr, mated).ece
