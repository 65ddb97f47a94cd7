"""The visual quality of Multicolumn Networks (Xie and Zisserman 2018), one of PCNet's baselines."""

from torch import Tensor

from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import set_loss

from .quality import QualityLearner

_SCALE = 16.0  # turns the cosines between sets into logits


class MNet(QualityLearner):
    """Weights that are learned by pooling sets."""

    squash = True

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """The weighted mean of half a person's faces must pick out the other half."""
        return set_loss(quality, units, batch.person, self.teachers.of(batch.person), _SCALE)
