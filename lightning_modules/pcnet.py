"""PCNet (Xie et al. 2020)."""

from torch import Tensor

from faceuq.evaluation.validation import Validation
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import loser_takes_all, mated_pairs

from .quality import QualityLearner


class PCNet(QualityLearner):
    """The lower confidence of a mated pair predicts its score."""

    monitor = "loss"

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """Section 3.2, on all mated pairs of the batch."""
        pairs = mated_pairs(batch.person, batch.photo)
        scores = self.scores(units, batch)[pairs[:, 0], pairs[:, 1]]
        return loser_takes_all(quality, pairs, scores)

    def figures(self, validation: Validation) -> dict[str, float]:
        """With the same loss on the validation people."""
        return {**super().figures(validation), "loss": validation.loser_takes_all}
