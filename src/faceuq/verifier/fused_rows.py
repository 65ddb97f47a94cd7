"""Sets and templates as rows of measurements, which the judge takes as it takes faces."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import as_tensor
from ..errors import FaceuqError
from ..imaging.copies import THUMBNAIL_SHAPE
from ..io.hashing import short_hash
from ..pairs.pooling import frames_of_medium, scaled_sums
from ..records import Array, Measurements, Status, Templates, present
from .fusion import Fused, best_of_each, fuse, shares, worth
from .judge import describe, is_unfamiliar
from .model import FaceModel
from .template import Contents, Template, unpack


def as_fused(measured: Measurements) -> Fused:
    """These rows, as members of sets."""
    means = F.normalize(as_tensor(present(measured.embeddings)))
    if measured.variety is not None:
        means *= 1 - as_tensor(measured.variety)[:, None]
    return Fused(means, as_tensor(present(measured.descriptors)))


def is_doubted(model: FaceModel, measured: Measurements) -> Tensor:
    """For each row, whether it cannot carry a decision although it was acquired."""
    return is_unfamiliar(model, describe(model, measured)) | as_tensor(measured.status == Status.ONE_OF_SEVERAL)


def fuse_rows(model: FaceModel, members: Measurements, owner: Array, medium: Array | None = None) -> Measurements:
    """A row for each set that `owner` numbers, from acquired faces. What cannot be fused is the best face's.

    A verifier that was not calibrated on sets takes the best face for the whole set.
    """
    faces = describe(model, members)
    doubted = is_doubted(model, members)
    best = best_of_each(faces.quality.masked_fill(doubted, -math.inf), owner)
    rows = members.take(best)
    if not model.calibrator.knows_sets:
        return rows

    counts = ~doubted.numpy()
    counts[best] = True  # a doubted face stays only where its set has no other
    members, owner = members.take(np.flatnonzero(counts)), owner[counts]
    parts = as_fused(members)
    frames = None if medium is None else as_tensor(frames_of_medium(owner, medium[counts]))
    weights = worth(parts, owner, frames)
    sets = fuse(model.probe, parts, owner, weights)
    model.probe.novelty(sets.descriptors).copy_(faces.novelty[best])
    std = None
    if members.std is not None:  # each face has dropout of its own
        variance = scaled_sums(as_tensor(members.std).square(), shares(weights, owner).square(), owner)
        std = (variance.sqrt() / sets.means.norm(dim=1, keepdim=True)).numpy()
    fused = replace(
        rows, embeddings=sets.means.numpy(), descriptors=sets.descriptors.numpy(), variety=sets.variety.numpy(), std=std
    )
    return model.with_quality(fused)


def fuse_templates(model: FaceModel, sets: Templates, measured: Measurements) -> Measurements:
    """A row for each set of a protocol. One with no acquired face is in no pair, and gets another's values."""
    is_acquired = measured.acquired[sets.face]
    numbers, owner = np.unique(sets.template[is_acquired], return_inverse=True)
    medium = None if sets.medium is None else sets.medium[is_acquired]
    fused = fuse_rows(model, measured.take(sets.face[is_acquired]), owner, medium)
    row_of_set = np.zeros(len(sets.names), np.int64)
    row_of_set[numbers] = np.arange(len(numbers))
    return fused.take(row_of_set)


def to_template(model: FaceModel, row: Measurements, faces: int, notes: tuple[str, ...]) -> Template:
    """From measurements with one row."""
    means, descriptors = as_fused(row)
    contents = Contents(
        means=means.numpy(),
        spread=np.sqrt(np.square(present(row.std)).mean(axis=1)),
        quality=model.probe.quality(descriptors).numpy(),
        traits=model.probe.traits(descriptors).numpy(),
    )
    return Template.pack(model.template_key, faces, contents, notes)


def from_contents(model: FaceModel, contents: Contents) -> Fused:
    """What templates hold, with the descriptors made whole again."""
    means = as_tensor(contents.means)
    return Fused(means, model.probe.assemble(means, as_tensor(contents.quality), as_tensor(contents.traits)))


def check_templates(model: FaceModel, templates: Iterable[Template]) -> None:
    """Refuse what is no template, and one from another fit."""
    for template in templates:
        if not isinstance(template, Template):
            raise FaceuqError(f"This takes templates from Verifier.enrol, not a {type(template).__name__}.")
        if template.verifier != model.template_key:
            raise FaceuqError(
                "A template was made by a verifier for another recogniser, or by another fit. Use that verifier, or"
                " enrol the images again."
            )


def from_templates(model: FaceModel, templates: Sequence[Template]) -> Measurements:
    """A row for each."""
    check_templates(model, templates)
    stored = [template.to_bytes() for template in templates]
    contents = unpack(stored)
    sets = from_contents(model, contents)
    measured = Measurements(
        status=np.full(len(stored), Status.ALREADY_ALIGNED, np.int64),
        photo=np.array([short_hash(data) for data in stored]),
        embeddings=contents.means,
        std=np.repeat(contents.spread[:, None], contents.means.shape[1], axis=1),
        descriptors=sets.descriptors.numpy(),
        thumbnails=np.zeros((len(stored), *THUMBNAIL_SHAPE), np.uint8),
        variety=sets.variety.numpy(),
    )
    return model.with_quality(measured)
