"""The interface of a confidence method."""

from torch import Tensor

from ..errors import check_choice
from ..pairs.building import SCORE_UNCERTAINTY
from ..pairs.table import PairTable


class Decisions:
    """All the pairs of an evaluation, decided at one threshold. It shows all that is known of them but their labels."""

    def __init__(self, pairs: PairTable, threshold: float) -> None:
        self.scores = pairs.scores  # higher is more alike, so distances are negated
        self.threshold = threshold
        self.matched = pairs.scores >= threshold
        self.uncertainty = pairs.uncertainties.get(SCORE_UNCERTAINTY)  # None without images, and for sets
        self.judgement = pairs.judgement  # None without a verifier
        self.recognizer = pairs.recognizer  # its fingerprint; None without images
        self._pairs = pairs

    def qualities(self, estimator: str) -> tuple[Tensor, Tensor]:
        """An estimator's value for each pair's reference, and for its probe."""
        known = self._pairs.sides.qualities
        check_choice("A confidence method's quality", estimator, known)
        return self._pairs.per_side(known[estimator])


class Confidence:
    """Gives each decision a confidence: higher means that it is more likely to be right."""

    def __call__(self, decisions: Decisions) -> Tensor:
        """One number per pair. Only their order counts."""
        raise NotImplementedError

    def applies_to(self, decisions: Decisions) -> bool:
        """Whether these pairs have all that the method needs. If not, an evaluation goes on without it."""
        return True

    def shown(self, confidence: Tensor) -> Tensor:
        """The values as tables and plots give them."""
        return confidence
