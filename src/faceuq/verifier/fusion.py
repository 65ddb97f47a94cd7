"""One description for a set of faces, in the form of a single face's."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import as_array, as_tensor
from .._compute.products import PairProducts
from ..pairs.pooling import scaled_sums
from ..pairs.protocols import make_pairs
from ..records import Array
from .stage_probe import StageProbe

_QUALITY_RANGE = (0.01, 0.95)  # within which a weight is positive and finite

# Scores between two faces of a set.
_OWN_OCCASION = 0.8  # up to which each counts fully
_SAME_MOMENT = 0.95  # from which the two count as one


class Fused(NamedTuple):
    """Faces or sets, with a row for each."""

    means: Tensor  # of unit embeddings, and so of length 1 for a single face
    descriptors: Tensor

    @property
    def variety(self) -> Tensor:
        """How much each set's faces differ: 0 for one face or its copies, and up to about a half."""
        return (1 - self.means.norm(dim=1)).clamp(min=0)


def _repeats(units: Tensor, owner: Array) -> Tensor:
    """For each face, how many of its set's faces are as good as the same, with itself."""
    repeats = torch.ones(len(units))
    index = as_tensor(make_pairs(owner, impostors=0).index).long()  # as if each set were a person
    if len(index):
        scores = PairProducts(index, len(units))(units, units)
        sameness = ((scores - _OWN_OCCASION) / (_SAME_MOMENT - _OWN_OCCASION)).clamp(0, 1)
        for side in index.T:
            repeats.index_add_(0, side, sameness)
    return repeats


def worth(members: Fused, owner: Array, frames: Tensor | None = None) -> Tensor:
    """How much each member counts in the set that `owner` numbers. `frames` says how many share its video.

    A unit embedding of quality q is q times its person's, plus noise of variance 1 - q^2. Signal over variance is then
    the best weight, which the members that repeat each other share.
    """
    quality = StageProbe.quality(members.descriptors).clamp(*_QUALITY_RANGE)
    repeats = _repeats(F.normalize(members.means), owner)
    if frames is not None:
        repeats = repeats.maximum(frames)
    return quality / (1 - quality.square()) / repeats


def shares(weights: Tensor, owner: Array) -> Tensor:
    """The weights, scaled to a sum of 1 in each set."""
    sets = as_tensor(owner).long()
    return weights / torch.bincount(sets, weights)[sets]


def fuse(probe: StageProbe, members: Fused, owner: Array, weights: Tensor) -> Fused:
    """A row for each set number. A member may itself be a fused set."""
    share = shares(weights, owner)
    means = scaled_sums(members.means, share, owner)
    traits = scaled_sums(probe.traits(members.descriptors), share, owner)
    # Noise cancels in the mean, which leaves it shorter. Scaled to length 1 again, its signal is that much stronger.
    signal = probe.quality(members.descriptors) * members.means.norm(dim=1)
    total_signal = torch.bincount(as_tensor(owner).long(), share * signal)
    quality = (total_signal / means.norm(dim=1)).clamp(max=1)
    return Fused(means, probe.assemble(means, quality, traits))


def best_of_each(values: Tensor, owner: Array) -> Array:
    """For each set number, the place of its member with the highest value."""
    best_first = as_array(values.argsort(descending=True, stable=True))
    by_set = best_first[owner[best_first].argsort(kind="stable")]
    sizes = as_array(torch.bincount(as_tensor(owner).long()))
    return by_set[sizes.cumsum() - sizes]
