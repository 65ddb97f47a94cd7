"""Probabilistic Face Embeddings (Shi and Jain 2019)."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from faceuq.estimators import Observation
from faceuq.estimators.teachers import EmbeddedFaces, Teachers
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import mated_pairs, mean_or_zero
from faceuq.networks.variance import VarianceNet, confidence, mutual_likelihood

from .learner import Learner


class PFE(Learner):
    """Learns a variance for each dimension of a frozen recogniser's embedding."""

    monitor = "pauc"

    def __init__(self, teachers: Teachers, optimization: Mapping[str, Any] | None = None, seed: int = 0) -> None:
        """`teachers` has one recogniser, which the result belongs to."""
        super().__init__(teachers.embedding_size, optimization, seed)
        self.save_hyperparameters("optimization", "seed", logger=False)
        (self.observer,) = teachers.observers
        recognizer = self.observer.recognizer
        self.network = VarianceNet(recognizer.trunk.width, recognizer.embedding_size, recognizer.fingerprint())

    def prepare(self, people: int, embedded: Iterable[EmbeddedFaces]) -> None:
        """It needs no more than a batch at a time."""

    def forward(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """Each face's means and variances."""
        faces = Observation(self.observer, batch.images)
        with torch.autocast(self.device.type, enabled=False):  # bfloat16 is too coarse for scores
            return F.normalize(faces.embeddings), self.network(faces.features)

    def loss(self, batch: FaceBatch) -> Tensor:
        """The negated mutual likelihood of the batch's mated pairs, for each dimension."""
        means, variances = self(batch)
        first, second = mated_pairs(batch.person, batch.photo).T
        scores = mutual_likelihood((means[first], means[second]), (variances[first], variances[second]))
        return -mean_or_zero(scores) / means.shape[1]

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """The recogniser's embeddings, and the paper's confidence."""
        means, variances = self(batch)
        return means, confidence(variances)

    def export(self, path: Path) -> None:
        """Write the network, as `estimators.pfe=FILE` takes it."""
        self.network.save(path)
