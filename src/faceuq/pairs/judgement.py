"""What a verifier concludes about a list of pairs."""

import math
from enum import IntEnum
from typing import NamedTuple

from torch import Tensor


class Action(IntEnum):
    REJECT = 0
    REVIEW = 1
    ACCEPT = 2


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


class Judgement(NamedTuple):
    llr: Tensor  # natural log
    action: Tensor
    prior: float  # the share of mated pairs among those that the verifier was fitted on
    quality: str  # the estimator whose values the calibrator reads

    def withheld(self, doubtful: Tensor) -> "Judgement":
        """With these pairs as no evidence either way, and for review."""
        return self._replace(
            llr=self.llr.masked_fill(doubtful, 0), action=self.action.masked_fill(doubtful, Action.REVIEW)
        )

    def log_odds_right(self, matched: Tensor) -> Tensor:
        """That each decision is the right one, at the prior. Unlike a probability, this does not saturate."""
        odds = self.llr + log_odds(self.prior)
        return odds.where(matched, -odds)
