"""FaceQnet (Hernandez-Ortega et al. 2019), one of PCNet's baselines."""

from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor

from faceuq.estimators.teachers import EmbeddedFaces, References
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import mean_or_zero

from .quality import QualityLearner


class QNet(QualityLearner):
    """Each face's quality is its score against its person's best image."""

    references: References

    def prepare(self, people: int, embedded: Iterable[EmbeddedFaces]) -> None:
        """Choose each person's best image."""
        self.references = References.blank(people, self.teachers.embedding_size)
        for faces in embedded:
            self.references.choose(faces.embeddings, faces.person, faces.photo)

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """The squared error, for every face but the best images themselves."""
        person = batch.person.cpu()
        best = self.references.units[person].to(units.device)
        is_another_image = batch.photo != self.references.photo[person].to(units.device)
        scores = (units * best).sum(1)
        return mean_or_zero(F.mse_loss(quality, scores, reduction="none")[is_another_image])
