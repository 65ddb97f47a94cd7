"""The losses by which a recogniser learns to tell people apart."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_choice
from .losses import mean_or_zero

_CENTRE_STD = 0.01  # of the initial centres, as in InsightFace
_COSINE_LIMIT = 1 - 1e-6  # the arc cosine's slope is infinite at -1 and 1

# MagFace, section 4.1.
_LEAST_MAGNITUDE = 10
_MOST_MAGNITUDE = 110
_REGULARISER_WEIGHT = 35

# AdaFace, section 3.2.
_CONCENTRATION = 0.33  # h, which brings most standardised norms between -1 and 1
_MOMENTUM = 0.99  # of the norms' running mean and deviation
_LEAST_DEVIATION = 1e-3


class IdentityLoss(nn.Module):
    """Turns a batch's embeddings and person numbers into a loss. A scale or margin of None is its paper's."""

    usual_scale = 64.0
    usual_margin = 0.0
    least_faces = 1  # of a person, for the loss to learn from them

    def __init__(self, embedding_size: int, people: int, scale: float | None, margin: float | None) -> None:
        super().__init__()
        self.scale = self.usual_scale if scale is None else scale
        self.margin = self.usual_margin if margin is None else margin


class Contrastive(IdentityLoss):
    """Each face must pick out its person's others among the batch (Khosla et al. 2020, Eq. 2).

    It has no centres to learn, so it is the one for short runs, and for people with few images each.
    """

    usual_scale = 10.0
    least_faces = 2

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        """The mean over the faces that have a mate. The margin is taken from each mated cosine."""
        units = F.normalize(embeddings)
        is_itself = torch.eye(len(person), dtype=torch.bool, device=person.device)
        is_mate = (person[:, None] == person) & ~is_itself
        logits = self.scale * (units @ units.T - self.margin * is_mate)
        log_chances = logits.masked_fill(is_itself, -math.inf).log_softmax(1)
        mates = is_mate.sum(1)
        losses = -log_chances.where(is_mate, 0).sum(1) / mates.clamp(min=1)
        return mean_or_zero(losses[mates > 0])


class Softmax(IdentityLoss):
    """Cross-entropy over all people, each of whom has a learned centre."""

    def __init__(self, embedding_size: int, people: int, scale: float | None, margin: float | None) -> None:
        super().__init__(embedding_size, people, scale, margin)
        self.centres = nn.Parameter(_CENTRE_STD * torch.randn(people, embedding_size))

    @torch.no_grad()
    def start_at(self, embeddings: Tensor, person: Tensor) -> None:
        """Turn these people's centres towards their mean embeddings. Random ones would undo a trained network."""
        sums = torch.zeros_like(self.centres).index_add_(0, person, F.normalize(embeddings))
        self.centres[person] = F.normalize(sums[person]) * self.centres[person].norm(dim=1, keepdim=True)

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        """The mean cross-entropy of telling, from each embedding, the number of its person."""
        return F.cross_entropy(F.linear(embeddings, self.centres), person)


class MarginSoftmax(Softmax):
    """A softmax over scaled cosines, in which the cosine to a face's own centre is lowered."""

    def penalised(self, cosines: Tensor, norms: Tensor) -> Tensor:
        """What stands for each face's cosine to its own centre, given the length of its embedding."""
        raise NotImplementedError

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        """The mean cross-entropy."""
        cosines = F.linear(F.normalize(embeddings), F.normalize(self.centres))
        own = cosines.gather(1, person[:, None])[:, 0].clamp(-_COSINE_LIMIT, _COSINE_LIMIT)
        penalised = self.penalised(own, embeddings.norm(dim=1))
        return F.cross_entropy(self.scale * cosines.scatter(1, person[:, None], penalised[:, None]), person)


def _with_wider_angle(cosines: Tensor, margin: Tensor) -> Tensor:
    """`cos(theta + m)`. Past pi that would rise again, so there the penalty continues as a constant."""
    angles = cosines.acos() + margin
    return torch.where(angles < math.pi, angles.cos(), cosines - margin * margin.sin())


class ArcFace(MarginSoftmax):
    """Deng et al. 2019, Eq. 3."""

    usual_margin = 0.5

    def penalised(self, cosines: Tensor, norms: Tensor) -> Tensor:
        """`cos(theta + m)`."""
        return _with_wider_angle(cosines, torch.full_like(cosines, self.margin))


class CosFace(MarginSoftmax):
    """The large margin cosine loss of Wang et al. 2018."""

    usual_margin = 0.35

    def penalised(self, cosines: Tensor, norms: Tensor) -> Tensor:
        """`cos(theta) - m`."""
        return cosines - self.margin


class MagFace(MarginSoftmax):
    """Meng et al. 2021, Eq. 2. Long embeddings get up to twice the margin, and are rewarded for their length."""

    usual_margin = 0.4

    def penalised(self, cosines: Tensor, norms: Tensor) -> Tensor:
        """`cos(theta + m(a))`, with m linear in the magnitude a."""
        magnitudes = norms.clamp(_LEAST_MAGNITUDE, _MOST_MAGNITUDE)
        position = (magnitudes - _LEAST_MAGNITUDE) / (_MOST_MAGNITUDE - _LEAST_MAGNITUDE)
        return _with_wider_angle(cosines, self.margin * (1 + position))

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        """With the regulariser `g(a) = 1 / a + a / u^2`, which is least at the highest magnitude u."""
        magnitudes = embeddings.norm(dim=1)
        regulariser = 1 / magnitudes + magnitudes / _MOST_MAGNITUDE**2
        return super().forward(embeddings, person) + _REGULARISER_WEIGHT * regulariser.mean()


class AdaFace(MarginSoftmax):
    """Kim et al. 2022. The embedding's length stands for quality, and shifts the margin between its two kinds."""

    usual_margin = 0.4
    moments: Tensor  # the running mean and deviation of the norms; zeros until the first batch

    def __init__(self, embedding_size: int, people: int, scale: float | None, margin: float | None) -> None:
        super().__init__(embedding_size, people, scale, margin)
        self.register_buffer("moments", torch.zeros(2))

    @torch.no_grad()
    def _quality(self, norms: Tensor) -> Tensor:
        """Each norm among those of the last batches, from -1 to 1."""
        of_batch = torch.stack([norms.mean(), norms.std()])
        self.moments.copy_(of_batch.lerp(self.moments, _MOMENTUM) if self.moments.any() else of_batch)
        mean, deviation = self.moments
        return (_CONCENTRATION * (norms - mean) / deviation.clamp(min=_LEAST_DEVIATION)).clamp(-1, 1)

    def penalised(self, cosines: Tensor, norms: Tensor) -> Tensor:
        """`cos(theta - m q) - (m q + m)`, for the quality q."""
        shift = self.margin * self._quality(norms)
        angles = (cosines.acos() - shift).clamp(0, math.pi)
        return angles.cos() - (shift + self.margin)


_LOSSES: dict[str, type[IdentityLoss]] = {
    "contrastive": Contrastive,
    "softmax": Softmax,
    "arcface": ArcFace,
    "cosface": CosFace,
    "magface": MagFace,
    "adaface": AdaFace,
}


def identity_loss(
    name: str, embedding_size: int, people: int, scale: float | None, margin: float | None
) -> IdentityLoss:
    """The loss that `model.loss` names."""
    check_choice("model.loss", name, tuple(_LOSSES))
    return _LOSSES[name](embedding_size, people, scale, margin)
