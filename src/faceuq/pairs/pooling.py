"""One descriptor for a set of faces."""

from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import Values, as_array, as_matrix, as_tensor, like, row_norms, unit_rows
from ..errors import FaceuqError
from ..records import Array


def pool_templates(
    embeddings: Values, templates: Values, media: Values | None = None, weights: Values | None = None
) -> Any:
    """Unit rows, in order of template id: the weighted mean of unit embeddings (Xie et al., section 4.6).

    The faces of one medium, such as the frames of a video, count together as one. InsightFace's default pooling is
    `weights = embedding norm * detector score`.
    """
    matrix = as_matrix(embeddings, "embeddings")
    for name, values in {"templates": templates, "media": media, "weights": weights}.items():
        if values is not None and np.shape(values) != (len(matrix),):
            raise FaceuqError(f"{name} must have one value for each of the {len(matrix)} embeddings.")
    template = _numbered(templates)
    weight = _checked_weights(weights, template)
    if media is not None:
        weight = weight / frames_of_medium(template, media)
    scale = as_tensor(weight).to(matrix) / row_norms(matrix)
    return like(unit_rows(scaled_sums(matrix, scale, template)), embeddings)


def _numbered(ids: Values) -> Array:
    """For each id, its place among the distinct ids in ascending order."""
    _, numbers = np.unique(as_array(ids), return_inverse=True)
    return numbers


def _checked_weights(weights: Values | None, template: Array) -> Array:
    """A weight for each face, which is 1 if none are given."""
    if weights is None:
        return np.ones(len(template))
    weight = as_array(weights).astype(np.float64)
    are_usable = (np.isfinite(weight) & (weight >= 0)).all()
    if not are_usable or not np.bincount(template, weight).all():
        raise FaceuqError("weights must be finite and not negative, and each template needs one above zero.")
    return weight


def frames_of_medium(template: Array, media: Values) -> Array:
    """For each face, how many faces its template has from its medium."""
    medium = _numbered(media)
    group = _numbered(template.astype(np.int64) * len(medium) + medium)
    return np.bincount(group)[group]


def scaled_sums(matrix: Tensor, scale: Tensor, template: Array) -> Tensor:
    """For each template, the sum of its rows, each times its scale. No scaled copy of the matrix is made."""
    sizes = np.bincount(template)
    order = as_tensor(np.argsort(template, kind="stable"), matrix.device)
    starts = as_tensor(sizes.cumsum() - sizes, matrix.device)
    return F.embedding_bag(order, matrix, starts, mode="sum", per_sample_weights=scale[order])
