"""Training objectives."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_choice

_CENTRE_STD = 0.01  # of the initial centres, as in InsightFace
_COSINE_LIMIT = 1 - 1e-6  # the arc cosine's slope is infinite at -1 and 1


class IdentityLoss(nn.Module):
    """Softmax over people, plain or with ArcFace's additive angular margin (Deng et al. 2019, Eq. 3)."""

    def __init__(self, kind: str, embedding_size: int, people: int, scale: float = 64.0, margin: float = 0.5) -> None:
        super().__init__()
        check_choice("model.loss", kind, ("softmax", "arcface"))
        self.kind = kind
        self.scale = scale
        self.margin = margin
        self.centres = nn.Parameter(_CENTRE_STD * torch.randn(people, embedding_size))

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        """The mean cross-entropy of telling, from each embedding, the number of its person."""
        if self.kind == "softmax":
            return F.cross_entropy(F.linear(embeddings, self.centres), person)
        cosines = F.linear(F.normalize(embeddings), F.normalize(self.centres)).float()
        own = cosines.gather(1, person[:, None]).clamp(-_COSINE_LIMIT, _COSINE_LIMIT)
        angle = own.acos() + self.margin
        # Past pi the cosine would rise again, so the penalty continues as a constant.
        penalised = torch.where(angle < math.pi, angle.cos(), own - self.margin * math.sin(self.margin))
        logits = self.scale * cosines.scatter(1, person[:, None], penalised)
        return F.cross_entropy(logits, person)


def mated_pairs(person: Tensor, photo: Tensor) -> Tensor:
    """The (n, 2) positions of all mated pairs in a batch. Two copies of one photograph are not a pair."""
    same_person = person[:, None] == person
    other_photo = photo[:, None] != photo
    return (same_person & other_photo).triu(1).nonzero()


def mean_or_zero(losses: Tensor) -> Tensor:
    """The mean, or zero if there are none, so that an empty batch still gives every process a gradient to share."""
    return losses.sum() / max(1, len(losses))


def loser_takes_all(confidence: Tensor, pairs: Tensor, scores: Tensor) -> Tensor:
    """PCNet's loss: the lower confidence of a mated pair's faces must predict the pair's score.

    It is `(min(s1, s2) - y)^2` of Xie et al., section 3.2. Unlike with the printed indicators, a tie has a gradient.
    """
    lower = torch.minimum(confidence[pairs[:, 0]], confidence[pairs[:, 1]])
    return mean_or_zero((lower - scores).square())


def set_loss(weights: Tensor, units: Tensor, person: Tensor, comparable: Tensor, scale: float) -> Tensor:
    """MNet's objective: the weighted mean of half a person's faces must pick out the other half among the batch.

    `comparable` is equal for faces whose embeddings share a space.
    """
    turn = (person[:, None] == person).tril().sum(1)  # 1 for a person's first face, 2 for their second, ...
    is_even = turn % 2 == 0
    people = person[is_even].unique()  # those with a second face
    members = person == people[:, None]
    even_means = F.normalize((members * is_even * weights) @ units)
    odd_means = F.normalize((members * ~is_even * weights) @ units)

    first_face = members.float().argmax(1)
    space = comparable[first_face]
    logits = (scale * even_means @ odd_means.T).masked_fill(space[:, None] != space, -math.inf)
    finding_even = logits.log_softmax(0).diagonal()
    finding_odd = logits.log_softmax(1).diagonal()
    return mean_or_zero(-(finding_even + finding_odd) / 2)
