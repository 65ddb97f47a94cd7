"""What a verifier knows of one camera, once it is adapted to it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.products import PairProducts
from ..networks.stored import StoredNetwork
from ..pairs.table import per_side
from .calibrator import Evidence
from .stage_probe import Description
from .whitening import group_means, whitening

_SHRINKAGE = 0.3  # of the whitening, which rests on a few hundred faces
_UNUSUAL_SHARE = 0.02  # of a camera's own faces, those least like its usual condition ...
_CONDITION_MARGIN = 0.15  # ... are still taken for its own by this margin, in cosine


def _embeddings(units: Tensor, faces: Description) -> tuple[Tensor, Tensor]:
    """The recogniser's own, and the probe's whitened one. They give the first two similarities."""
    return units, faces.directions[0]


class Adaptation(StoredNetwork):
    """Takes what one camera adds to every face out of the embeddings, and shifts the log likelihood ratio.

    All of it is pooled over many people. A shift upwards is only for two faces that look like the camera's.
    """

    file_kind = "adaptation"
    maps: Tensor  # a linear one for each of the two embeddings
    condition: Tensor  # the camera's usual one
    least_likeness: Tensor  # to it, of a face from this camera
    shift: Tensor

    def __init__(self, embedding_size: int, condition: int) -> None:
        super().__init__()
        self.register_buffer("maps", torch.zeros(2, embedding_size, embedding_size))
        self.register_buffer("condition", torch.zeros(condition))
        self.register_buffer("least_likeness", torch.zeros(()))
        self.register_buffer("shift", torch.zeros(()))

    def header(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"embedding_size": self.maps.shape[1], "condition": len(self.condition)}

    def evidence(self, evidence: Evidence, units: Tensor, faces: Description, products: PairProducts) -> Evidence:
        """With the similarities of the embeddings as they are without the camera."""
        similarities = list(evidence.similarities)
        for at, embeddings in enumerate(_embeddings(units, faces)):
            mapped = F.normalize(embeddings @ self.maps[at])
            similarities[at] = products(mapped, mapped)
        return evidence._replace(similarities=similarities)

    def shifts(self, index: Tensor, faces: Description) -> Tensor:
        """What is added to each pair's log likelihood ratio."""
        if faces.condition is None:
            return self.shift
        is_from_here = faces.condition @ self.condition >= self.least_likeness
        both_are = torch.logical_and(*per_side(is_from_here, index))
        return torch.where(both_are, self.shift, self.shift.clamp(max=0))

    @classmethod
    def fit(cls, units: Tensor, faces: Description, person: Tensor) -> "Adaptation":
        """Fit all but the shift. `person` says which of a camera's faces seem to be one person's."""
        adaptation = cls(units.shape[1], 0 if faces.condition is None else faces.condition.shape[1])
        _, person = person.unique(return_inverse=True)
        adaptation.maps = torch.stack([_without_camera(each, person) for each in _embeddings(units, faces)])
        if faces.condition is not None:
            adaptation.condition = F.normalize(faces.condition.mean(0), dim=0)
            likeness = faces.condition @ adaptation.condition
            adaptation.least_likeness = likeness.quantile(_UNUSUAL_SHARE) - _CONDITION_MARGIN
        return adaptation


def _without_camera(embeddings: Tensor, person: Tensor) -> Tensor:
    """The map that drops the direction which all people share, and plays down how one person's faces differ here."""
    means = group_means(embeddings, person)
    # A person with many faces is known better, but must not stand for the camera.
    weights = torch.bincount(person).float().sqrt()
    shared = F.normalize(weights @ means, dim=0)
    dropping = torch.eye(len(shared)) - torch.outer(shared, shared)
    return dropping @ whitening(embeddings - means[person], _SHRINKAGE)
