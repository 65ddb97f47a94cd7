"""Accept, review or reject, within the error rates that the user states."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._compute.kernels import select
from ..pairs.judgement import Action
from .error_curve import ErrorCurve
from .recipe import ErrorLimits

_SIMULATED_SHARE = 0.8  # of the limit, for the simulated cameras together, since single real ones vary around them


@dataclass(frozen=True)
class Rule:
    """A threshold on the log likelihood ratio that keeps one kind of error within its `limit`."""

    limit: float
    threshold: float | None  # None if the data cannot support the limit
    bound: float  # on the error rate; without a threshold, the least limit that the data could support


class ErrorCurves(NamedTuple):
    """Those of the two kinds of error. A mated pair misleads by a low ratio, so its curve is of the negated one."""

    false_accepts: ErrorCurve
    false_rejects: ErrorCurve

    @classmethod
    def fit(
        cls,
        llr: Tensor,
        mated: Tensor,
        people: Tensor | None,
        strangers_at_one_camera: Tensor | None = None,
        bounds: Sequence[float] = (-math.inf, math.inf),
    ) -> "ErrorCurves":
        """The ratios must be out of sample. Those of `strangers_at_one_camera` are of further, simulated pairs."""
        lowest, highest = bounds
        strangers = None if people is None else people[~mated]
        mates = None if people is None else people[mated]
        return cls(
            false_accepts=ErrorCurve.fit(select(llr, ~mated), strangers, highest, strangers_at_one_camera),
            false_rejects=ErrorCurve.fit(-select(llr, mated), mates, -lowest),
        )


def rule_for(curve: ErrorCurve, limit: float, level: float) -> Rule:
    """The lowest threshold at which the rate's confidence bound, and the simulated cameras' rate, keep the limit."""

    def keeps_the_limit(at: int) -> bool:
        return curve.bound(at, level) <= limit and curve.simulated_rates[at] <= _SIMULATED_SHARE * limit

    places = range(len(curve.thresholds))
    lowest = bisect_left(places, True, key=keeps_the_limit)
    if lowest == len(places):
        return Rule(limit, None, max(curve.bound(places[-1], level), curve.simulated_rates[-1] / _SIMULATED_SHARE))
    return Rule(limit, curve.thresholds[lowest], curve.bound(lowest, level))


@dataclass(frozen=True)
class Policy:
    """Accepts at or above one log likelihood ratio, and rejects at or below another."""

    accept: Rule  # limits the share of non-mated pairs that are accepted
    reject: Rule  # limits the share of mated pairs that are rejected
    level: float

    @classmethod
    def within(cls, limits: ErrorLimits, curves: ErrorCurves) -> "Policy":
        """The most lenient policy that keeps these limits."""
        accept = rule_for(curves.false_accepts, limits.max_fmr, limits.level)
        reject = rule_for(curves.false_rejects, limits.max_fnmr, limits.level)
        if reject.threshold is not None:
            reject = replace(reject, threshold=-reject.threshold)
        return cls(accept, reject, limits.level)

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
