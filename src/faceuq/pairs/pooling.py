"""One descriptor for a set of faces."""

from typing import Any

import numpy as np
import torch.nn.functional as F

from .._compute.arrays import Values, as_array, as_matrix, as_tensor, like, row_norms, unit_rows
from ..errors import FaceuqError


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
    _, template, sizes = np.unique(as_array(templates), return_inverse=True, return_counts=True)
    share = np.ones(len(matrix)) if weights is None else as_array(weights).astype(np.float64)
    if not (np.isfinite(share) & (share >= 0)).all() or not np.bincount(template, share).all():
        raise FaceuqError("weights must be finite and not negative, and each template needs one above zero.")
    if media is not None:
        medium = np.unique(as_array(media), return_inverse=True)[1]
        _, group, frames = np.unique(template * len(matrix) + medium, return_inverse=True, return_counts=True)
        share = share / frames[group]
    order = as_tensor(np.argsort(template, kind="stable"), matrix.device)
    scale = as_tensor(share).to(matrix) / row_norms(matrix)
    starts = as_tensor(sizes.cumsum() - sizes, matrix.device)
    return like(
        unit_rows(F.embedding_bag(order, matrix, starts, mode="sum", per_sample_weights=scale[order])), embeddings
    )
