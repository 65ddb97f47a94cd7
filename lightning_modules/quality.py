"""Networks that learn a quality for each face from a recogniser: PCNet, and its baselines MNet and QNet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from faceuq.estimators.teachers import References, Teachers
from faceuq.evaluation.validation import Validation
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import loser_takes_all, mated_pairs, mean_or_zero, set_loss
from faceuq.networks.quality import QualityNet

from .learner import Learner


class QualityLearner(Learner):
    """The network sees the very images that the teachers embed, degradations included."""

    squash = False

    def __init__(
        self,
        teachers: Teachers,
        backbone: str = "resnet18",
        pretrained: bool = False,
        optimization: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(teachers.embedding_size, optimization, seed)
        self.save_hyperparameters("backbone", "pretrained", "optimization", "seed", logger=False)
        self.teachers = teachers
        self.network = QualityNet.new(backbone, teachers.crop, pretrained, self.squash)
        self.to(memory_format=torch.channels_last)

    def forward(self, batch: FaceBatch) -> Tensor:
        return self.network(batch.images[self.teachers.crop])

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: FaceBatch) -> Tensor:
        quality = self(batch)
        with torch.autocast(self.device.type, enabled=False):  # bfloat16 is too coarse for scores
            return self.objective(quality, self.teachers(batch), batch)

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        return self.teachers(batch), self(batch)

    def export(self, path: Path) -> None:
        self.network.save(path)


class PCNet(QualityLearner):
    """Xie et al. 2020: the lower confidence of a mated pair predicts its score. A batch's pairs are all used."""

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        pairs = mated_pairs(batch.person, batch.photo)
        return loser_takes_all(quality, pairs, (units @ units.T)[pairs[:, 0], pairs[:, 1]])

    def figures(self, validation: Validation) -> dict[str, float]:
        return {**super().figures(validation), "loss": validation.loser_takes_all}


class MNet(QualityLearner):
    """The visual quality of Multicolumn Networks (Xie and Zisserman 2018): weights learned by pooling sets."""

    monitor = "pauc"
    squash = True
    scale = 16.0

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        return set_loss(quality, units, batch.person, self.teachers.of(batch.person), self.scale)


class QNet(QualityLearner):
    """FaceQnet (Hernandez-Ortega et al. 2019): regress each face's score against its person's best image."""

    monitor = "pauc"
    references: References

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        person = batch.person.cpu()
        best, photo = (values[person].to(units.device) for values in self.references)
        others = batch.photo != photo  # the reference against itself is no mated pair
        return mean_or_zero(F.mse_loss(quality, (units * best).sum(1), reduction="none")[others])
