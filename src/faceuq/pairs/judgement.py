"""What a verifier concludes about a list of pairs."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from typing import NamedTuple

from torch import Tensor


class Action(IntEnum):
    """What to do with a pair."""

    REJECT = 0
    REVIEW = 1
    ACCEPT = 2

    @property
    def label(self) -> str:
        """As results spell it."""
        return self.name.lower()


class Doubt(IntFlag):
    """Why a face or a pair is no evidence either way. Several can hold at once."""

    NO_VALUE = 1  # a score or a quality is missing
    UNFAMILIAR = 2  # a face is unlike those that the verifier was fitted on
    SEVERAL_FACES = 4  # an image has other faces that could be meant
    SAME_PHOTOGRAPH = 8

    @property
    def label(self) -> str:
        """As results spell a single one."""
        return str(self.name).lower().replace("_", " ")


class Limits(NamedTuple):
    """The error rates that a verifier's policy is meant to keep."""

    false_accept: float
    false_reject: float


def log_odds(probability: float) -> float:
    """The natural log of `p / (1 - p)`."""
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class Judgement:
    """A likelihood ratio and an action for each pair."""

    llr: Tensor  # natural log
    action: Tensor  # of `Action`
    doubts: Tensor  # of `Doubt`, and 0 for a pair without any
    prior: float  # the share of mated pairs among those that the verifier was fitted on
    quality: str | None  # the estimator whose values the calibrator reads
    limits: Limits

    def doubted(self, pairs: Tensor, doubt: Doubt) -> "Judgement":
        """With the pairs that a mask marks as no evidence either way, and for review."""
        if not pairs.any():
            return self
        return replace(
            self,
            llr=self.llr.masked_fill(pairs, 0),
            action=self.action.masked_fill(pairs, Action.REVIEW),
            doubts=self.doubts | pairs.to(self.doubts.dtype) * int(doubt),
        )

    def has(self, doubt: Doubt) -> Tensor:
        """For each pair, whether this doubt holds."""
        return (self.doubts & int(doubt)).bool()


def log_odds_right(llr: Tensor, matched: Tensor, prior: float) -> Tensor:
    """The log odds that each decision is the right one. Unlike a probability, this does not saturate."""
    odds_mated = llr + log_odds(prior)
    return odds_mated.where(matched, -odds_mated)
