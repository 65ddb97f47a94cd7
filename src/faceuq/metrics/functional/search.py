"""The errors of searches (ISO/IEC 19795-1), from two numbers for each.

`scores` holds the top candidate's. `rank` holds the place of the search's own person among the candidates, from 1, and
is 0 for a non-mated search, whose person is not enrolled.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._compute.arrays import Values, as_tensor, like
from ...errors import FaceuqError, check_count
from .calibration import Reliability, plain_reliability
from .inputs import per_pair
from .operating_points import ScoreDistributions
from .reject import RejectCurve, fixed_curve


class SearchPoint(NamedTuple):
    """A threshold on the top candidate, with the false positive and false negative identification rates."""

    threshold: float
    fpir: float
    fnir: float


def _checked_ranks(rank: Values, scores: Tensor | None = None) -> Tensor:
    ranks = as_tensor(rank, None if scores is None else scores.device)
    has_the_shape = ranks.ndim == 1 and (scores is None or ranks.shape == scores.shape)
    if not has_the_shape or ranks.is_floating_point() or ranks.dtype == torch.bool or (ranks < 0).any():
        raise FaceuqError("rank must hold a whole number for each search: its own person's place from 1, or else 0.")
    return ranks


def missed(scores: Tensor, rank: Tensor, threshold: float) -> Tensor:
    """For each mated search, whether its own person is not the top candidate at or above the threshold."""
    return ((rank != 1) | (scores < threshold))[rank > 0]


def fnir_at_fpir(scores: Values, rank: Values, fpir: float = 0.01) -> SearchPoint:
    """The lowest threshold whose FPIR does not exceed the target, and the rates that it gives."""
    top = per_pair(scores, "scores")
    ranks = _checked_ranks(rank, top)
    threshold, reached, _ = ScoreDistributions(top, ranks > 0).at_fmr(fpir)
    return SearchPoint(threshold, reached, float(missed(top, ranks, threshold).double().mean()))


def cmc(rank: Values, ranks: int = 20) -> Any:
    """The cumulative match characteristic: the share of mated searches that are found within 1, 2, ... `ranks`."""
    check_count("ranks", ranks)
    counts = torch.bincount(_checked_ranks(rank).long().clamp(max=ranks + 1), minlength=ranks + 2)
    mated = counts[1:].sum()
    if not mated:
        raise FaceuqError("A CMC needs at least one mated search.")
    return like(counts[1 : ranks + 1].cumsum(0).double() / mated, rank)


def candidate_reliability(probability: Values, rank: Values) -> Reliability:
    """How often the top candidate is right, against its stated `probability`."""
    stated = per_pair(probability, "probability")
    if not len(stated) or stated.min() < 0 or stated.max() > 1:
        raise FaceuqError("probability must hold a number from 0 to 1 for each search.")
    return plain_reliability(stated, _checked_ranks(rank, stated) == 1)


def search_error_vs_reject(scores: Values, rank: Values, quality: Values, fpir: float = 0.01) -> RejectCurve:
    """The FNIR at a fixed threshold among the mated searches that remain, as those of lowest `quality` are rejected."""
    top = per_pair(scores, "scores")
    ranks = _checked_ranks(rank, top)
    wrong = missed(top, ranks, fnir_at_fpir(top, ranks, fpir).threshold)
    return fixed_curve(wrong, per_pair(quality, "quality", top)[ranks > 0])
