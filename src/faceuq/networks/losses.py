"""Training objectives."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_choice


class IdentityLoss(nn.Module):
    """Softmax over people, plain or with ArcFace's additive angular margin (Deng et al. 2019, Eq. 3)."""

    def __init__(self, kind: str, embedding_size: int, people: int, scale: float = 64.0, margin: float = 0.5) -> None:
        super().__init__()
        check_choice("model.loss", kind, ("softmax", "arcface"))
        self.kind, self.scale, self.margin = kind, scale, margin
        self.centres = nn.Parameter(0.01 * torch.randn(people, embedding_size))

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        if self.kind == "softmax":
            return F.cross_entropy(F.linear(embeddings, self.centres), person)
        cosines = F.linear(F.normalize(embeddings), F.normalize(self.centres)).float()
        own = cosines.gather(1, person[:, None]).clamp(-1 + 1e-6, 1 - 1e-6)
        angle = own.acos() + self.margin
        # Past pi the cosine would rise again, so the penalty continues as a constant.
        penalised = torch.where(angle < math.pi, angle.cos(), own - self.margin * math.sin(self.margin))
        return F.cross_entropy(self.scale * cosines.scatter(1, person[:, None], penalised), person)


def mated_pairs(person: Tensor, photo: Tensor) -> Tensor:
    """The (n, 2) positions of all mated pairs in a batch. Two copies of one photograph are not a pair."""
    return ((person[:, None] == person) & (photo[:, None] != photo)).triu(1).nonzero()


def mean_or_zero(losses: Tensor) -> Tensor:
    """A batch with nothing to learn from still gives every process a gradient to share."""
    return losses.sum() / max(1, len(losses))


def loser_takes_all(confidence: Tensor, pairs: Tensor, scores: Tensor) -> Tensor:
    """Xie et al., section 3.2: `(min(s1, s2) - y)^2`. Unlike the printed indicators, a tie has a gradient."""
    return mean_or_zero((torch.minimum(confidence[pairs[:, 0]], confidence[pairs[:, 1]]) - scores).square())


def set_loss(weights: Tensor, units: Tensor, person: Tensor, comparable: Tensor, scale: float) -> Tensor:
    """MNet's objective: the weighted mean of half a person's faces must pick out the other half among the batch.

    `comparable` is equal for faces whose embeddings share a space.
    """
    half = (person[:, None] == person).tril().sum(1) % 2
    people = person[half == 0].unique()  # those with a second face
    members = person == people[:, None]
    first, second = (F.normalize((members * (half == side) * weights) @ units) for side in (0, 1))
    space = comparable[members.float().argmax(1)]
    logits = (scale * first @ second.T).masked_fill(space[:, None] != space, -math.inf)
    return mean_or_zero(-(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()) / 2)
