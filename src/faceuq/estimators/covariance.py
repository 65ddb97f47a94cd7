"""Score uncertainty with the correlations between dimensions, which Huber et al. leave open."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.kernels import inner_products
from .last_layer import LastLayer

_PROBES = 8


def correlated_uncertainty(layer: LastLayer, features: Tensor, pairs: Tensor) -> Tensor:
    """The standard deviation of each pair's score under dropout on both sides. docs/methods.md has the formula.

    Each dropout unit i adds `delta_i * u_i` to the embedding z. That moves the score through its numerator and
    through the length of z, and near a score of one the length is all that is left.
    """
    weight, odds = layer.weight, layer.rate / (1 - layer.rate)

    def by_unit(values: Tensor) -> Tensor:
        return values.unflatten(-1, (-1, layer.run))

    embeddings = layer.embed(features)
    units, length = F.normalize(embeddings), embeddings.norm(dim=1)
    along = inner_products(units, weight.T)
    gram = torch.einsum("dci,dcj->cij", by_unit(weight), by_unit(weight))
    sizes = torch.einsum("nci,cij,ncj->nc", by_unit(features), gram, by_unit(features))  # |u_i|^2
    power = length.square() + odds * sizes.sum(1)
    # The part of |z|^2 that is linear in each delta, given that delta^2 = (odds - 1) delta + odds.
    linear = 2 * length[:, None] * by_unit(features * along).sum(2) + (odds - 1) * sizes

    # The rest has variance 2 odds^2 sum over i != j of (u_i . u_j)^2, which a few fixed sign vectors estimate.
    generator, crossed = torch.Generator().manual_seed(0), torch.zeros_like(length)
    for signs in (torch.randint(2, (_PROBES, sizes.shape[1], 1), generator=generator) * 2 - 1).to(features):
        mixed = inner_products((by_unit(features) * signs).flatten(1), weight)
        products = by_unit(features * inner_products(mixed, weight.T)).sum(2) - signs[:, 0] * sizes
        crossed += 2 * odds**2 * products.square().sum(1) / _PROBES

    def one_side(own: Tensor, other: Tensor, score: Tensor) -> Tensor:
        pull = score * length[own] / (2 * power[own])
        slopes = by_unit(features[own] * along[other]).sum(2) - pull[:, None] * linear[own]
        return (odds * slopes.square().sum(1) + pull.square() * crossed[own]) / power[own]

    results = []
    for chunk in pairs.split(max(1, 2**19 // max(weight.shape))):
        a, b = chunk.T
        score = (units[a] * units[b]).sum(1)
        results.append((one_side(a, b, score) + one_side(b, a, score)).sqrt())
    return torch.cat(results)
