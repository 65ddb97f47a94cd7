"""Accept, review or reject, within the error rates that the user states."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._compute.kernels import select
from .._compute.sorting import sort
from ..metrics.functional.intervals import SharedPeople, rate_interval
from ..metrics.functional.operating_points import next_above
from ..pairs.judgement import Action
from ..report.page import percent


@dataclass(frozen=True)
class Rule:
    """`threshold` is None if the data cannot support the `limit`. `bound` is then the least limit that it could."""

    limit: float
    threshold: float | None
    bound: float


def _rule(misleading: Tensor, people: Tensor | None, limit: float, level: float) -> Rule:
    """The lowest cut that these values reach at a rate whose upper confidence bound is within the limit."""
    shared, ranked = None if people is None else SharedPeople(people), sort(misleading)

    def cut(errors: int) -> Tensor:
        # Never below zero, where the evidence points the other way.
        return next_above(ranked[-1 - errors]).clamp(min=0)

    def bound(errors: int) -> float:
        return rate_interval(misleading >= cut(errors), shared, 2 * level - 1).high

    allowed = bisect_right(range(int(limit * len(ranked)) + 1), limit, key=bound) - 1
    return Rule(limit, float(cut(allowed)), bound(allowed)) if allowed >= 0 else Rule(limit, None, bound(0))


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
        """The ratios must be out of sample. Each limit then holds with confidence `level`."""
        accept, reject = (
            _rule(sign * select(llr, chosen), None if people is None else people[chosen], limit, level)
            for sign, chosen, limit in ((1, ~mated, max_fmr), (-1, mated, max_fnmr))
        )
        return cls(
            accept, Rule(reject.limit, None if reject.threshold is None else -reject.threshold, reject.bound), level
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Policy":
        return cls(Rule(**saved["accept"]), Rule(**saved["reject"]), saved["level"])

    def decide(self, llr: Tensor) -> Tensor:
        action = torch.full_like(llr, Action.REVIEW, dtype=torch.int8)
        if self.accept.threshold is not None:
            action.masked_fill_(llr >= self.accept.threshold, Action.ACCEPT)
        if self.reject.threshold is not None:
            action.masked_fill_(llr <= self.reject.threshold, Action.REJECT)
        return action

    def shortfalls(self) -> list[str]:
        return [
            f"The data cannot support policy.{option}={rule.limit:g}, so this verifier never {verb}. "
            f"Its people support about {percent(rule.bound)} at best: raise the limit, or add people."
            for rule, option, verb in ((self.accept, "max_fmr", "accepts"), (self.reject, "max_fnmr", "rejects"))
            if rule.threshold is None
        ]
