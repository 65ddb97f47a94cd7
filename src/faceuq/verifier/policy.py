"""Accept, review or reject, within the error rates that the user states."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .._compute.kernels import select
from .._compute.sorting import sort
from ..metrics.functional.intervals import SharedPeople, rate_interval
from ..metrics.functional.operating_points import next_above
from ..pairs.judgement import Action


@dataclass(frozen=True)
class Rule:
    """A threshold on the log likelihood ratio that keeps one kind of error within its `limit`."""

    limit: float
    threshold: float | None  # None if the data cannot support the limit
    bound: float  # on the error rate; without a threshold, the least limit that the data could support


def _rule(misleading: Tensor, people: Tensor | None, limit: float, level: float) -> Rule:
    """The lowest cut that these values reach at a rate whose upper confidence bound is within the limit."""
    shared = None if people is None else SharedPeople(people)
    ranked = sort(misleading)
    two_sided_level = 2 * level - 1

    def cut(errors: int) -> Tensor:
        # Never below zero, where the evidence points the other way.
        return next_above(ranked[-1 - errors]).clamp(min=0)

    def bound(errors: int) -> float:
        return rate_interval(misleading >= cut(errors), shared, two_sided_level).high

    error_counts = range(int(limit * len(ranked)) + 1)
    allowed = bisect_right(error_counts, limit, key=bound) - 1
    if allowed < 0:
        return Rule(limit, None, bound(0))
    return Rule(limit, float(cut(allowed)), bound(allowed))


@dataclass(frozen=True)
class Policy:
    """Accepts at or above one log likelihood ratio, and rejects at or below another."""

    accept: Rule  # limits the share of non-mated pairs that are accepted
    reject: Rule  # limits the share of mated pairs that are rejected
    level: float

    @classmethod
    def fit(
        cls, llr: Tensor, mated: Tensor, people: Tensor | None, max_fmr: float, max_fnmr: float, level: float
    ) -> "Policy":
        """The most lenient policy whose limits each hold with confidence `level`. The ratios must be out of sample."""
        strangers = None if people is None else people[~mated]
        mates = None if people is None else people[mated]
        accept = _rule(select(llr, ~mated), strangers, max_fmr, level)
        reject = _rule(-select(llr, mated), mates, max_fnmr, level)  # a mated pair misleads by a low ratio
        if reject.threshold is not None:
            reject = replace(reject, threshold=-reject.threshold)
        return cls(accept, reject, level)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Policy":
        """The reverse of `dataclasses.asdict`."""
        return cls(Rule(**saved["accept"]), Rule(**saved["reject"]), saved["level"])

    def decide(self, llr: Tensor) -> Tensor:
        """An `Action` for each ratio."""
        action = torch.full_like(llr, Action.REVIEW, dtype=torch.int8)
        if self.accept.threshold is not None:
            action.masked_fill_(llr >= self.accept.threshold, Action.ACCEPT)
        if self.reject.threshold is not None:
            action.masked_fill_(llr <= self.reject.threshold, Action.REJECT)
        return action
