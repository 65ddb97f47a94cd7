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
from ...records import Array
from .inputs import check_both_classes, labelled
from .operating_points import ScoreDistributions

BINS = 15  # of equal width, as is usual for the expected calibration error


class Reliability(NamedTuple):
    """A reliability diagram of P(mated) at equal priors, with one entry for each bin that holds a pair."""

    stated: Tensor  # the mean probability that was stated
    observed: Tensor  # the mated pairs' share of the bin's weight
    weight: Tensor  # the bin's share of all the weight

    @property
    def ece(self) -> float:
        """The expected calibration error: the weighted mean distance between stated and observed."""
        return float((self.weight * (self.stated - self.observed).abs()).sum())


def _by_class(llr: Values, mated: Values) -> tuple[Tensor, Tensor]:
    """The values of the mated pairs, and those of the non-mated ones."""
    values, labels = labelled(llr, mated)
    check_both_classes(count(labels), count(~labels))
    return select(values, labels), select(values, ~labels)


def _mean_in_bits(sum_of_both_classes: float) -> float:
    """The mean of the two classes' costs, from their sum in nats."""
    return sum_of_both_classes / (2 * math.log(2))


def cllr(llr: Values, mated: Values) -> float:
    """The cost of the likelihood ratios, in bits: 0 is perfect, and 1 is what saying nothing costs."""
    mated_llr, non_mated_llr = _by_class(llr, mated)
    mated_cost = F.softplus(-mated_llr).mean()
    non_mated_cost = F.softplus(non_mated_llr).mean()
    return _mean_in_bits(float(mated_cost + non_mated_cost))


def min_cllr(llr: Values, mated: Values) -> float:
    """Cllr after the best monotone recalibration, by pooling adjacent violators."""
    from scipy.optimize import isotonic_regression  # slow to import, and `faceuq verify` has no use for it

    mated_share, non_mated_share = _shares_by_block(ScoreDistributions(llr, mated))
    weight = mated_share + non_mated_share
    posterior = isotonic_regression(mated_share / weight, weights=weight).x
    cost = -(xlogy(mated_share, posterior) + xlogy(non_mated_share, 1 - posterior)).sum()
    return _mean_in_bits(float(cost))


def _shares_by_block(classes: ScoreDistributions) -> tuple[Array, Array]:
    """The share of the mated scores and of the non-mated ones in each ascending block of scores that holds any.

    Each distinct mated score is a block. So is each gap around them, since the non-mated scores in a gap always pool.
    """
    levels, ties = classes.mated.unique_consecutive(return_counts=True)
    edges = np.empty(2 * len(levels), np.int64)  # where each level starts and ends among the non-mated scores
    edges[0::2] = as_array(torch.searchsorted(classes.non_mated, levels))
    edges[1::2] = as_array(torch.searchsorted(classes.non_mated, levels, right=True))
    non_mated_share = np.diff(edges, prepend=0, append=classes.non_mated_count) / classes.non_mated_count
    mated_share = np.zeros_like(non_mated_share)
    mated_share[1::2] = as_array(ties) / classes.mated_count  # gaps and levels alternate
    is_used = mated_share + non_mated_share > 0
    return mated_share[is_used], non_mated_share[is_used]


def reliability(llr: Values, mated: Values) -> Reliability:
    """How often pairs are mated, against how probable the likelihood ratios say that it is."""
    mated_llr, non_mated_llr = _by_class(llr, mated)
    return _diagram(
        _binned(mated_llr.sigmoid(), 2 * len(mated_llr)), _binned(non_mated_llr.sigmoid(), 2 * len(non_mated_llr))
    )


def plain_reliability(probability: Tensor, is_true: Tensor) -> Reliability:
    """How often statements are true, against their probability. Here each weighs the same, whatever its class."""
    return _diagram(_binned(probability[is_true], len(is_true)), _binned(probability[~is_true], len(is_true)))


def _binned(probability: Tensor, divisor: int) -> Tensor:
    """For one class: its weight in each bin, and in a second row the weighted sum of its probabilities there."""
    bins = (probability * BINS).int().clamp_(max=BINS - 1)
    weight = torch.bincount(bins, minlength=BINS).double()
    stated = torch.bincount(bins, probability.double(), minlength=BINS)
    return torch.stack([weight, stated]) / divisor


def _diagram(true: Tensor, false: Tensor) -> Reliability:
    weight, stated = true + false
    weight_of_true, _ = true
    is_used = weight > 0
    return Reliability((stated / weight)[is_used], (weight_of_true / weight)[is_used], weight[is_used])


def ece(llr: Values, mated: Values) -> float:
    """Expected calibration error of P(mated) at equal priors, in 15 bins of equal width."""
    return reliability(llr, mated).ece
