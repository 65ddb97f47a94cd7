"""A face recogniser, trained to tell people apart."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faceuq.imaging.batches import FaceBatch
from faceuq.imaging.crops import Crop
from faceuq.networks.losses import IdentityLoss
from faceuq.networks.recognizer import Blueprint, Recognizer
from faceuq.networks.timm_trunk import TimmTrunk, timm_preprocessing

from .learner import Learner


class FaceClassifier(Learner):
    """A timm backbone with an embedding head, and a loss that classifies the training people."""

    least_faces = 1

    def __init__(
        self,
        people: int,
        backbone: str = "resnet34",
        pretrained: bool = False,
        crop: Mapping[str, Any] | None = None,
        embedding_size: int = 512,
        dropout: float = 0.4,
        loss: str = "softmax",
        scale: float = 64.0,
        margin: float = 0.5,
        optimization: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        """`people` is one more than the highest person number in a batch."""
        super().__init__(embedding_size, optimization, seed)
        self.save_hyperparameters(logger=False)
        preprocessing = timm_preprocessing(backbone, Crop(**crop or {}))
        blueprint = Blueprint("timm", backbone, preprocessing, embedding_size, dropout_rate=dropout)
        self.recognizer = Recognizer(blueprint, TimmTrunk(backbone, preprocessing.crop.size, pretrained))
        self.criterion = IdentityLoss(loss, embedding_size, people, scale, margin)
        self.to(memory_format=torch.channels_last)

    def forward(self, batch: FaceBatch) -> Tensor:
        """The embedding of each face."""
        return self.recognizer(batch.images[self.recognizer.crop])

    def loss(self, batch: FaceBatch) -> Tensor:
        """How badly the embeddings pick out their people."""
        return self.criterion(self(batch), batch.person)

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """The embeddings, with their length as the quality."""
        embeddings = self(batch).float()
        return embeddings, embeddings.norm(dim=1)

    def export(self, path: Path) -> None:
        """Write the recogniser, without the layer that knows the people."""
        self.recognizer.save(path)
