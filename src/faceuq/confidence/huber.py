"""The two decision confidences of Huber et al."""

from torch import Tensor

from ..errors import FaceuqError
from ..records import present
from .base import Confidence, Decisions


def propagated_confidence(scores: Tensor, uncertainty: Tensor, threshold: float, alpha: float) -> Tensor:
    """Eq. 3 applied to the sigmoid d of Eq. 5: `1 - alpha d (1 - d) u`. The printed Eq. 6 lacks a square."""
    # In place, since there can be a hundred million pairs.
    decision = (scores - threshold).mul_(alpha).sigmoid_()
    negative_slope = (decision - 1).mul_(decision)
    return negative_slope.mul_(uncertainty).mul_(alpha).add_(1)


class Intuitive(Confidence):
    """Eq. 7: the distance to the threshold. Every other method is tested against it."""

    def __call__(self, decisions: Decisions) -> Tensor:
        """`|score - threshold|`."""
        return (decisions.scores - decisions.threshold).abs_()


class Propagated(Confidence):
    """The score's uncertainty under dropout, carried through a soft decision. It is not a probability."""

    def __init__(self, alpha: float = 5) -> None:
        """`alpha` is the steepness of that decision."""
        if not isinstance(alpha, int | float) or alpha <= 0:
            raise FaceuqError(f"alpha must be a number above zero, not {alpha!r}.")
        self.alpha = alpha

    def __call__(self, decisions: Decisions) -> Tensor:
        """One less the uncertainty of each decision."""
        return propagated_confidence(decisions.scores, present(decisions.uncertainty), decisions.threshold, self.alpha)

    def applies_to(self, decisions: Decisions) -> bool:
        """It needs the score's uncertainty."""
        return decisions.uncertainty is not None
