"""From the ratios against a gallery to a probability for each candidate, and a decision."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import check_rate
from ..pairs.judgement import Action
from ..pairs.scoring import score_pairs
from .fusion import Fused
from .judge import ratios, read_pairs
from .model import FaceModel
from .policy import rule_for

MAX_FPIR = 0.01

_TIE_BREAKER = 1e-6  # times the score, which orders the candidates whose ratios are at a bound


def search_ratios(model: FaceModel, rows: Fused, probes: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """The scores and the log likelihood ratios of each probe against its candidates. Both are numbers of `rows`.

    `candidates` and the results have a row for each probe.
    """
    index = torch.stack([probes.repeat_interleave(candidates.shape[1]), candidates.flatten()]).T
    units = F.normalize(rows.means)
    scores = score_pairs(units, index)
    llr = ratios(model, read_pairs(model, units, model.probe.split(rows.descriptors, rows.variety), index, scores))
    return scores.view(candidates.shape), (llr.double() + _TIE_BREAKER * scores).view(candidates.shape)


class Weighed(NamedTuple):
    """What some searches come to, with a row for each."""

    log_odds: Tensor  # of each candidate's being the person
    nobody: Tensor  # the probability that the person is not enrolled
    action: Tensor
    is_contested: Tensor  # whether two candidates are each strong enough to accept


@dataclass(frozen=True)
class SearchPolicy:
    """Keeps a verifier's errors within their limits in a gallery of one size."""

    size: int
    max_fpir: float
    max_fnir: float  # the share of mated searches that may be rejected
    accept: float | None  # the top candidate's log likelihood ratio; None if the fit cannot support the limit
    reject: float | None
    largest: int  # the size up to which the fit supports the limit, if it does not support this one

    @classmethod
    def of(cls, model: FaceModel, size: int, max_fpir: float) -> "SearchPolicy":
        """A search makes `size` comparisons, so each may err at that fraction of the limit.

        It accepts no candidate that a single comparison would not.
        """
        check_rate("The limit on false positives", max_fpir)
        single = model.policy
        accept, largest = None, 0
        if model.curves is not None:
            rule = rule_for(model.curves.false_accepts, max_fpir / size, single.level)
            largest = int(max_fpir / rule.bound)
            if rule.threshold is not None:
                accept = max(rule.threshold, single.accept.threshold or 0)
        return cls(size, max_fpir, single.reject.limit, accept, single.reject.threshold, largest)

    def weigh(self, llr: Tensor, prior: float, unlisted: Tensor | float = 0) -> Weighed:
        """`llr` has a row of candidates for each search, and `unlisted` the sum of everyone else's ratios.

        With a `prior` m that the person is enrolled, a candidate's probability is
        `(m / N) L / ((m / N) sum(L) + 1 - m)`.
        """
        check_rate("The prior", prior)
        likelihood = llr.exp()
        total = likelihood.sum(1) + unlisted
        not_enrolled = self.size * (1 - prior) / prior
        log_odds = llr - (total[:, None] - likelihood + not_enrolled).log()

        # Of mated searches, a share of at most r can have a calibrated mean ratio of r or less.
        is_stranger = total / self.size <= self.max_fnir
        if self.reject is not None:
            is_stranger |= llr.amax(1) <= self.reject
        strong = (llr >= (math.inf if self.accept is None else self.accept)).sum(1)
        action = torch.full((len(llr),), Action.REVIEW, dtype=torch.int8)
        action[is_stranger] = Action.REJECT
        action[strong == 1] = Action.ACCEPT
        return Weighed(log_odds, not_enrolled / (total + not_enrolled), action, strong > 1)
