"""What the recogniser's own intermediate features say about a face, at almost no extra cost."""

import math
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._compute.kernels import inner_products
from .._compute.perceptron import perceptron
from ..estimators import Estimator, Observation
from ..io.formats import load_weights, save_weights
from ..io.hashing import tensors_fingerprint
from ..networks.losses import loser_takes_all
from ..networks.recognizer import load_strictly
from ..pairs.scoring import score_pairs
from ..records import Array
from .optimising import optimise
from .views import Views

_HIDDEN = 128
_COMPONENTS = 512
_BATCH = 256
_PAIRS = 20_000
_CHUNK = 1024  # faces whose stages are worked on together, so that no copy of them all is made

Values = TypeVar("Values", Tensor, Array)


class Description(NamedTuple):
    quality: Tensor  # the score to expect against a good image of the same person
    novelty: Tensor  # the distance from the faces that the probe was fitted on; infinite for what is no face
    directions: list[Tensor]  # unit vectors, whose dot products are further evidence about a pair


def _whitening(differences: Tensor, shrinkage: float) -> Tensor:
    """The symmetric map that plays down the directions in which one person's images differ."""
    values, vectors = torch.linalg.eigh(inner_products(differences.T, differences.T) / len(differences))
    values = values.clamp(min=1e-12)
    return (vectors / (values + shrinkage * values.square().sum() / values.sum()).sqrt()) @ vectors.T


def _is_featureless(images: Tensor) -> Tensor:
    """Blank images and noise have no coarse structure. This catches them whatever the recogniser makes of them."""
    grey = images[..., 1].float()[:, None]
    coarse = F.adaptive_avg_pool2d(grey, 4).std((1, 2, 3))
    fine = grey.sub_(grey.mean((1, 2, 3), keepdim=True)).square_().mean((1, 2, 3)).sqrt()  # faster than `std`
    return coarse < (0.2 * fine).clamp(min=1)


def _powers(quality: Tensor) -> Tensor:
    return torch.stack([torch.ones_like(quality), quality, quality.square()], dim=1)


class Probe(Estimator):
    """Gives each face a descriptor, which `split` takes apart. docs/confidence.md explains the parts."""

    needs_stages = True
    centre: Tensor
    scale: Tensor
    basis: Tensor
    spread: Tensor
    trend: Tensor
    discriminants: Tensor
    mean_unit: Tensor
    whitening: Tensor

    def __init__(self, features: int, components: int, embedding_size: int, appearance: int) -> None:
        super().__init__()
        self.sizes = {
            "features": features,
            "components": components,
            "embedding_size": embedding_size,
            "appearance": appearance,
        }
        self.network, self.gate = perceptron(features, _HIDDEN, 0.75), perceptron(features, _HIDDEN // 2, 0.3)
        shapes = {
            "centre": (features,),
            "scale": (features,),
            "basis": (components, features),
            "spread": (components + 1,),
            "trend": (3, components),
            "discriminants": (components, appearance),
            "mean_unit": (embedding_size,),
            "whitening": (embedding_size, embedding_size),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, faces: Observation) -> Tensor:
        descriptors = self.describe(F.normalize(faces.embeddings), faces.stages)
        descriptors[:, 1].masked_fill_(_is_featureless(faces.images()), math.inf)
        return descriptors

    def _standard(self, stages: Tensor) -> Tensor:
        return (stages - self.centre).div_(self.scale)

    def _read(self, stages: Tensor) -> tuple[Tensor, Tensor]:
        """The quality, and the principal components followed by the length of what they leave out."""
        qualities, projections = [], []
        for standard in map(self._standard, stages.split(_CHUNK)):
            components = inner_products(standard, self.basis)
            rest = (standard.square().sum(1) - components.square().sum(1)).clamp(min=0).sqrt()
            qualities.append(self.network(standard)[:, 0])
            projections.append(torch.cat([components, rest[:, None]], dim=1))
        return torch.cat(qualities), torch.cat(projections)

    def describe(self, units: Tensor, stages: Tensor, gated: bool = True) -> Tensor:
        quality, components = self._read(stages)
        novelty = (components / self.spread).square().mean(1).sqrt()
        novelty = novelty.masked_fill(self.gate(self._standard(stages))[:, 0] > 0, math.inf) if gated else novelty
        appearance = (components[:, :-1] - _powers(quality) @ self.trend) @ self.discriminants
        whitened = inner_products(units - self.mean_unit, self.whitening)
        return torch.cat([quality[:, None], novelty[:, None], F.normalize(whitened), F.normalize(appearance)], dim=1)

    @staticmethod
    def quality(descriptors: Values) -> Values:
        return descriptors[:, 0]

    def split(self, descriptors: Tensor) -> Description:
        directions = descriptors[:, 2:].split([self.sizes["embedding_size"], self.sizes["appearance"]], dim=1)
        return Description(
            self.quality(descriptors), descriptors[:, 1], [each.contiguous() for each in directions if each.shape[1]]
        )

    @classmethod
    def fit(cls, views: Views, steps: int, appearance: int) -> "Probe":
        units, stages, faces = views.units.flatten(0, 1), views.stages.flatten(0, 1), len(views.person)
        components = min(_COMPONENTS, stages.shape[1], max(appearance, len(stages) // 8))
        probe = cls(
            stages.shape[1], min(components, len(stages)), units.shape[1], min(appearance, components, len(stages))
        )
        probe.centre = stages.mean(0)
        squares = torch.stack([(part - probe.centre).square_().sum(0) for part in stages.split(_CHUNK)])
        std = (squares.sum(0) / (len(stages) - 1)).sqrt()
        probe.scale = std + 1e-3 * std.median() + 1e-12
        probe._fit_quality(views, steps)

        sample = probe._standard(stages[:: max(1, len(stages) // 8000)])
        probe.basis = torch.svd_lowrank(sample, len(probe.basis))[2].T.contiguous()
        quality, projected = probe._read(stages)
        probe.spread = (power := projected.square().mean(0)).add(1e-2 * power[:-1].mean()).sqrt()

        first, second = views.draw_mated(_PAIRS, 0.15).T
        probe.mean_unit, probe.whitening = units[:faces].mean(0), _whitening(units[first] - units[second], 1.0)
        # Linear discriminants of people, once the part of the features that follows quality is taken out.
        powers = _powers(quality)
        probe.trend = torch.linalg.lstsq(powers[:faces], projected[:faces, :-1], driver="gelsd").solution
        plain = projected[:, :-1] - powers @ probe.trend
        within = _whitening(plain[first] - plain[second], 0.01)
        between = plain[:faces] @ within
        probe.discriminants = (
            within @ torch.linalg.eigh(between.T @ between).eigenvectors.flip(1)[:, : probe.sizes["appearance"]]
        )
        return probe.eval().requires_grad_(False)

    def fit_gate(self, faces: Tensor, non_faces: Tensor, steps: int) -> None:
        """Learn to tell the stages of faces, however degraded, from those of other images."""
        labels = torch.arange(_BATCH) >= _BATCH // 2

        def loss(_step: int) -> Tensor:
            batch = torch.cat(
                [
                    each[torch.randint(len(each), (int(count),))]
                    for each, count in zip((faces, non_faces), labels.long().bincount(), strict=True)
                ]
            )
            return F.binary_cross_entropy_with_logits(self.gate(self._standard(batch))[:, 0], labels.float())

        optimise(self.gate.requires_grad_(), loss, steps, lr=3e-3, weight_decay=0.1)

    def _fit_quality(self, views: Views, steps: int) -> None:
        """PCNet's loss."""
        units, batches = views.units.flatten(0, 1), views.draw_mated(steps * _BATCH, 0.4).view(steps, _BATCH, 2)
        sides, scores = torch.arange(2 * _BATCH).view(-1, 2), score_pairs(units, batches.view(-1, 2)).view(steps, -1)
        last = self.network[-1]
        assert isinstance(last, nn.Linear)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, 0.5)

        def loss(step: int) -> Tensor:
            stages = views.stages.flatten(0, 1).index_select(0, batches[step].flatten())
            return loser_takes_all(self.network(self._standard(stages))[:, 0], sides, scores[step])

        optimise(self.network, loss, steps, lr=3e-3, weight_decay=0.1)

    def fingerprint(self) -> str:
        return tensors_fingerprint(self.state_dict())

    def save(self, path: Path) -> None:
        save_weights(path, "probe", self.sizes, self.state_dict())

    @classmethod
    def load(cls, path: Path) -> "Probe":
        sizes, state = load_weights(path, "probe")
        load_strictly(probe := cls(**sizes), state)
        return probe.eval().requires_grad_(False)
