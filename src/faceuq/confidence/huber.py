"""The two decision confidences of Huber et al."""

from torch import Tensor


def intuitive_confidence(scores: Tensor, threshold: float) -> Tensor:
    """Eq. 7: the distance to the threshold."""
    return (scores - threshold).abs_()


def propagated_confidence(scores: Tensor, uncertainty: Tensor, threshold: float, alpha: float) -> Tensor:
    """Eq. 3 applied to the sigmoid of Eq. 5. The printed Eq. 6 leaves the derivative unsquared. Not a probability."""
    decision = (scores - threshold).mul_(alpha).sigmoid_()
    return (decision - 1).mul_(decision).mul_(uncertainty).mul_(alpha).add_(1)
