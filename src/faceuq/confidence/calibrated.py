"""The confidence that a fitted verifier has in each decision."""

from torch import Tensor

from ..pairs.judgement import log_odds_right
from ..records import present
from .base import Confidence, Decisions


class Calibrated(Confidence):
    """The probability that a decision is right, at the share of mated pairs in the verifier's own data."""

    def __call__(self, decisions: Decisions) -> Tensor:
        """In log odds, which still rank the pairs whose probability rounds to one."""
        judgement = present(decisions.judgement)
        return log_odds_right(judgement.llr, decisions.matched, judgement.prior)

    def applies_to(self, decisions: Decisions) -> bool:
        """It needs a verifier."""
        return decisions.judgement is not None

    def shown(self, confidence: Tensor) -> Tensor:
        """As a probability."""
        return confidence.sigmoid()
