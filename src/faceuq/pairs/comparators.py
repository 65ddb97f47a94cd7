"""Scoring a pair table again, by an estimator's own way to compare faces."""

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import as_tensor
from ..estimators import Comparator
from ..records import Array, Templates
from .pooling import frames_of_medium
from .table import per_side

_CPU_PAIRS = 512  # compared together, so that their rows stay in the processor's cache
_GPU_PAIRS = 2**16


def _fused(comparator: Comparator, rows: Tensor, sets: Templates, acquired: Array) -> Tensor:
    """A row for each set. That of a set with no usable face is in no pair."""
    usable = acquired[sets.face]
    filled, template = np.unique(sets.template[usable], return_inverse=True)
    frames = np.ones(len(template)) if sets.medium is None else frames_of_medium(template, sets.medium[usable])
    members = rows[as_tensor(sets.face[usable], rows.device)]
    fused = rows.new_zeros(len(sets.names), rows.shape[1])
    fused[as_tensor(filled, rows.device)] = comparator.fuse(members, template, as_tensor(1 / frames).to(rows))
    return fused


def own_scores(
    comparator: Comparator, descriptions: Array, acquired: Array, sets: Templates | None, index: Tensor
) -> Tensor:
    """The score of each of the (n, 2) pairs of faces, or of sets if there are any."""
    rows = as_tensor(descriptions, index.device)
    if sets:
        rows = _fused(comparator, rows, sets, acquired)
    parts = index.split(_CPU_PAIRS if index.is_cpu else _GPU_PAIRS)
    return torch.cat([comparator.compare(*per_side(rows, part)) for part in parts])
