"""Score uncertainty with the correlations between dimensions, which Huber et al. leave open.

Each dropout unit i adds `delta_i * u_i` to the embedding z, where delta has mean 0 and the variance `odds`. That moves
the score through its numerator and through the length of z, and near a score of one the length is all that is left.
docs/methods.md has the formula.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.kernels import inner_products
from .last_layer import LastLayer

_SIGN_VECTORS = 8  # enough for a term that is a small part of the variance
_CHUNK_VALUES = 2**19  # pairs times features that are worked on together, so that they stay in the processor's cache


def correlated_uncertainty(layer: LastLayer, features: Tensor, pairs: Tensor) -> Tensor:
    """The standard deviation of each pair's score under dropout on both sides. `pairs` are rows of `features`."""
    faces = _Faces(layer, features)
    pairs_per_chunk = max(1, _CHUNK_VALUES // max(layer.weight.shape))
    results = []
    for chunk in pairs.split(pairs_per_chunk):
        first, second = chunk.T
        scores = (faces.units[first] * faces.units[second]).sum(1)
        variance = faces.score_variance(first, second, scores) + faces.score_variance(second, first, scores)
        results.append(variance.sqrt())
    return torch.cat(results)


class _Faces:
    """The terms of the formula that belong to one face, worked out once however many pairs it is in."""

    def __init__(self, layer: LastLayer, features: Tensor) -> None:
        self.layer = layer
        self.features = features
        embeddings = layer.embed(features)
        self.units = F.normalize(embeddings)
        self.length = embeddings.norm(dim=1)
        self.along = inner_products(self.units, layer.weight.T)  # how far each feature moves z along itself

        sizes = self._squared_sizes()
        self.power = self.length.square() + layer.odds * sizes.sum(1)  # the mean of |z|^2 under dropout
        # The part of |z|^2 that is linear in each delta, given that delta^2 = (odds - 1) delta + odds.
        self.linear = 2 * self.length[:, None] * self._sum_by_unit(features * self.along) + (layer.odds - 1) * sizes
        self.crossed = self._crossed_variance(sizes)

    def score_variance(self, own: Tensor, other: Tensor, scores: Tensor) -> Tensor:
        """The variance of the scores between two lists of faces, under dropout on the `own` side alone."""
        pull = scores * self.length[own] / (2 * self.power[own])  # how strongly a longer z lowers the score
        slopes = self._sum_by_unit(self.features[own] * self.along[other]) - pull[:, None] * self.linear[own]
        variance = self.layer.odds * slopes.square().sum(1) + pull.square() * self.crossed[own]
        return variance / self.power[own]

    def _by_unit(self, values: Tensor) -> Tensor:
        """Split the axis of features in two: the dropout units, and the features of each."""
        return values.unflatten(-1, (-1, self.layer.run))

    def _sum_by_unit(self, values: Tensor) -> Tensor:
        return self._by_unit(values).sum(2)

    def _squared_sizes(self) -> Tensor:
        """`|u_i|^2`, for each face and dropout unit."""
        weight = self._by_unit(self.layer.weight)
        features = self._by_unit(self.features)
        gram = torch.einsum("dci,dcj->cij", weight, weight)
        return torch.einsum("nci,cij,ncj->nc", features, gram, features)

    def _crossed_variance(self, sizes: Tensor) -> Tensor:
        """The variance of the rest of |z|^2, `2 odds^2 sum_{i != j} (u_i . u_j)^2`, estimated with fixed signs."""
        weight = self.layer.weight
        generator = torch.Generator().manual_seed(0)
        bits = torch.randint(2, (_SIGN_VECTORS, sizes.shape[1]), generator=generator)
        crossed = torch.zeros_like(self.length)
        for signs in (2 * bits - 1).to(self.features):
            mixed = inner_products((self._by_unit(self.features) * signs[:, None]).flatten(1), weight)
            # Each u_i . mixed, less the term that comes from u_i itself.
            products = self._sum_by_unit(self.features * inner_products(mixed, weight.T)) - signs * sizes
            crossed += 2 * self.layer.odds**2 * products.square().sum(1) / _SIGN_VECTORS
        return crossed
