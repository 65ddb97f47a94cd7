"""A face recogniser, trained to tell people apart."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faceuq.estimators.teachers import EmbeddedFaces
from faceuq.imaging.batches import FaceBatch
from faceuq.imaging.crops import Crop
from faceuq.networks.backbones import IRESNETS, new_recognizer
from faceuq.networks.freezing import freeze_stages
from faceuq.networks.identity_losses import Softmax, identity_loss
from faceuq.networks.recognizer import Blueprint, Recognizer

from .learner import Learner


class FaceClassifier(Learner):
    """A backbone with an embedding head, and a loss that tells the training people apart."""

    def __init__(
        self,
        people: int,
        backbone: str = "resnet34",
        pretrained: bool = False,
        crop: Mapping[str, Any] | None = None,
        embedding_size: int = 512,
        dropout: float = 0.4,
        loss: str = "softmax",
        scale: float | None = None,
        margin: float | None = None,
        optimization: Mapping[str, Any] | None = None,
        seed: int = 0,
        head: str = "pooled",
        frozen_stages: int = 0,
        blueprint: dict[str, Any] | None = None,
        fine_tuning: float = 0.05,
    ) -> None:
        """`people` is one more than the highest person number in a batch.

        `blueprint` is that of a recogniser to fine-tune, at `fine_tuning` times the learning rate. It takes the place
        of the options that describe a network, and `start_from` gives the weights.
        """
        if blueprint is None:
            recognizer = new_recognizer(backbone, head, Crop(**crop or {}), embedding_size, dropout, pretrained)
        else:
            recognizer = Recognizer(Blueprint.from_dict(blueprint))
        super().__init__(recognizer.embedding_size, optimization, seed)
        self.save_hyperparameters(logger=False)
        self.recognizer = recognizer
        self.criterion = identity_loss(loss, recognizer.embedding_size, people, scale, margin)
        self.least_faces = self.criterion.least_faces
        if blueprint is not None:
            self.optimization = replace(self.optimization, lr=fine_tuning * self.optimization.lr)
        starts_trained = blueprint is not None or (pretrained and backbone not in IRESNETS)
        if starts_trained:
            freeze_stages(recognizer.trunk, frozen_stages, recognizer.blueprint.preprocessing.trial_input())
        self.to(memory_format=torch.channels_last)

    def start_from(self, recognizer: Recognizer, embedded: Iterable[EmbeddedFaces]) -> None:
        """Take the weights of the recogniser to fine-tune. Its embeddings place the centres, if the loss has any."""
        self.recognizer.load_state_dict(recognizer.state_dict())
        if isinstance(self.criterion, Softmax):
            for faces in embedded:
                self.criterion.start_at(torch.from_numpy(faces.embeddings), torch.tensor(faces.person).long())

    def forward(self, batch: FaceBatch) -> Tensor:
        """The embedding of each face."""
        return self.recognizer(batch.images[self.recognizer.crop])

    def loss(self, batch: FaceBatch) -> Tensor:
        """How badly the embeddings pick out their people."""
        embeddings = self(batch).float()
        with torch.autocast(self.device.type, enabled=False):  # bfloat16 is too coarse for angles
            return self.criterion(embeddings, batch.person)

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """The embeddings, with their length as the quality."""
        embeddings = self(batch).float()
        return embeddings, embeddings.norm(dim=1)

    def export(self, path: Path) -> None:
        """Write the recogniser, without the layer that knows the people."""
        self.recognizer.save(path)
