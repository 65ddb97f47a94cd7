"""Error, reject and review rates for each group that the data names."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .. import limits
from .._compute.arrays import as_tensor
from .._compute.kernels import count
from .._compute.sorting import at_ranks
from ..metrics.functional.intervals import Interval
from ..metrics.functional.reject import LIMIT
from ..pairs.judgement import Action
from ..pairs.table import PairTable
from .grouping import Grouping, group
from .study import Study

# The rows for pairs with no value and for pairs across two groups, and their names where a real group has the first.
_BUILT_IN = {"unknown": "(no value)", "mixed": "(two groups)"}


class ErrorRate(NamedTuple):
    """Of the pairs of one class in one group. With no such pair, there is no rate."""

    pairs: int
    rate: float | None
    interval: Interval | None


@dataclass(frozen=True)
class GroupRates:
    """The pairs of one group, at the common threshold."""

    fnmr: ErrorRate
    fmr: ErrorRate
    rejected: float | None  # the share that is among the worst of all pairs by quality
    review: float | None
    is_real: bool  # False for the pairs with no value, and for those across two groups


@dataclass(frozen=True)
class Breakdown:
    """One attribute. `rates` is None where it has more groups than the limit."""

    groups: int
    rates: dict[str, GroupRates] | None


@dataclass(frozen=True)
class Groups:
    """A breakdown for each attribute."""

    attributes: dict[str, Breakdown]
    rejected_by: str | None  # the estimator behind `GroupRates.rejected`


def _error_rate(study: Study, chosen: Tensor) -> ErrorRate:
    pairs = count(chosen)
    if not pairs:
        return ErrorRate(0, None, None)
    return ErrorRate(pairs, count(study.wrong & chosen) / pairs, study.subset(chosen).interval(study.wrong))


def _share(members: Tensor, marked: Tensor | None) -> float | None:
    return None if marked is None else count(marked & members) / count(members)


def _group_of_each_pair(pairs: PairTable, attribute: str, grouping: Grouping) -> Tensor:
    """A position in the grouping's names, or in the built-in rows after them."""
    codes = grouping.codes.astype(np.int8)
    if attribute in pairs.groups:
        return as_tensor(codes, pairs.scores.device)
    first, second = pairs.per_side(codes)
    mixed = len(grouping.names) + 1
    return torch.where(first == second, first, mixed)


def _breakdown(study: Study, attribute: str, values: pa.Array, poor: Tensor | None) -> Breakdown:
    pairs, grouping = study.pairs, group(values)
    real = len(grouping.names)
    if real > limits.GROUPS:
        return Breakdown(real, None)
    taken = {name.casefold() for name in grouping.names}
    names = grouping.names + [fallback if usual in taken else usual for usual, fallback in _BUILT_IN.items()]
    group_of_pair = _group_of_each_pair(pairs, attribute, grouping)
    reviewed = None if pairs.judgement is None else pairs.judgement.action == Action.REVIEW

    rates = {}
    for code in np.argsort(names).tolist():
        members = group_of_pair == code
        if members.any():
            rates[names[code]] = GroupRates(
                fnmr=_error_rate(study, members & pairs.mated),
                fmr=_error_rate(study, members & ~pairs.mated),
                rejected=_share(members, poor),
                review=_share(members, reviewed),
                is_real=code < real,
            )
    return Breakdown(real, rates)


def _rejecting_estimator(pairs: PairTable) -> str | None:
    """The verifier's own, or else the last one named."""
    if pairs.judgement and pairs.judgement.quality in pairs.estimators:
        return pairs.judgement.quality
    return pairs.estimators[-1] if pairs.estimators else None


def _among_the_worst(quality: Tensor) -> Tensor:
    return quality < at_ranks(quality, torch.tensor([int(LIMIT * len(quality))]))


def analyse_groups(study: Study) -> Groups | None:
    """None where the data names no groups."""
    pairs = study.pairs
    attributes = pairs.sides.attributes | pairs.groups
    if not attributes:
        return None
    estimator = _rejecting_estimator(pairs)
    poor = None if estimator is None else _among_the_worst(pairs.quality(estimator))
    return Groups({name: _breakdown(study, name, values, poor) for name, values in attributes.items()}, estimator)
