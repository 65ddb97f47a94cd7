"""What all networks share that learn a quality for each face from a recogniser."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faceuq.errors import check_count
from faceuq.estimators.teachers import EmbeddedFaces, Teachers
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import likeness_to_strangers
from faceuq.networks.quality import QualityNet
from faceuq.networks.timm_trunk import timm_preprocessing

from .learner import Learner


class QualityLearner(Learner):
    """A trained quality method is a subclass with an `objective`, and a YAML file.

    The network sees the very images that the teachers embed, degradations included.
    """

    monitor = "pauc"
    squash = False  # whether the quality is kept between 0 and 1

    def __init__(
        self,
        teachers: Teachers,
        backbone: str = "resnet18",
        pretrained: bool = False,
        optimization: Mapping[str, Any] | None = None,
        seed: int = 0,
        seen_size: int | None = None,
        shallow: bool = False,
        strangers: int = 0,
    ) -> None:
        """`seen_size` and `shallow` are those of `QualityNet`, and `scores` explains `strangers`."""
        check_count("model.strangers", strangers, least=0)
        super().__init__(teachers.embedding_size, optimization, seed)
        options = ("backbone", "pretrained", "optimization", "seed", "seen_size", "shallow", "strangers")
        self.save_hyperparameters(*options, logger=False)
        self.strangers = strangers
        self.teachers = teachers
        preprocessing = timm_preprocessing(backbone, teachers.crop)
        self.network = QualityNet(backbone, preprocessing, pretrained, self.squash, seen_size, shallow)
        self.to(memory_format=torch.channels_last)

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """The loss, from the network's quality and the teacher's unit embedding of each face."""
        raise NotImplementedError

    def scores(self, units: Tensor, batch: FaceBatch) -> Tensor:
        """Of all faces against all, each lowered by how much its two faces resemble their nearest `strangers`.

        A weak teacher finds any two poor faces alike, and would otherwise teach that they are good.
        """
        scores = units @ units.T
        if not self.strangers:
            return scores
        likeness = likeness_to_strangers(scores, batch.person, self.teachers.of(batch.person), self.strangers)
        return scores - (likeness[:, None] + likeness) / 2

    def prepare(self, people: int, embedded: Iterable[EmbeddedFaces]) -> None:
        """Called before training, for a method that needs more than a batch at a time.

        `people` is one more than the highest person number. The faces are embedded only if `embedded` is read.
        """

    def forward(self, batch: FaceBatch) -> Tensor:
        """The quality of each face."""
        return self.network(batch.images[self.teachers.crop])

    def loss(self, batch: FaceBatch) -> Tensor:
        """The objective, in float32."""
        quality = self(batch)
        with torch.autocast(self.device.type, enabled=False):  # bfloat16 is too coarse for scores
            return self.objective(quality, self.teachers(batch), batch)

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """The teachers' embeddings, and the network's qualities."""
        return self.teachers(batch), self(batch)

    def export(self, path: Path) -> None:
        """Write the network, as `estimators.NAME=FILE` and `faceuq rank --pcnet` take it."""
        self.network.save(path)
