"""Linear maps that even out how much rows vary in each direction."""

import torch
from torch import Tensor

from .._compute.kernels import inner_products

_TINY = 1e-12  # keeps a divisor from zero


def whitening(deviations: Tensor, shrinkage: float) -> Tensor:
    """The symmetric map that plays down the directions in which these rows, whose mean is zero, vary most.

    `shrinkage` times a typical variance is added to each, so that the quietest directions are not blown up.
    """
    covariance = inner_products(deviations.T, deviations.T) / len(deviations)
    variances, axes = torch.linalg.eigh(covariance)
    variances = variances.clamp(min=_TINY)
    added = shrinkage * variances.square().sum() / variances.sum()
    return (axes / (variances + added).sqrt()) @ axes.T


def widest_axes(rows: Tensor, count: int) -> Tensor:
    """As columns, the directions in which the rows reach furthest from zero."""
    narrowest_first = torch.linalg.eigh(rows.T @ rows).eigenvectors
    return narrowest_first.flip(1)[:, :count]


def group_means(rows: Tensor, group: Tensor) -> Tensor:
    """The mean of each group's rows. Groups are numbered from zero, with no gaps."""
    sizes = torch.bincount(group)
    sums = rows.new_zeros(len(sizes), rows.shape[1]).index_add_(0, group, rows)
    return sums / sizes[:, None]
