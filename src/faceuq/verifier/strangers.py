"""Telling strangers apart without labels, and estimating how often they reach a threshold."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import ndtr, ndtri
from torch import Tensor

from .whitening import group_means

# How many standard deviations above the usual likeness of strangers are taken for one person.
_BETWEEN_FACES = 3
_BETWEEN_GROUPS = 4  # whose means are less noisy, and so join one person's different poses

# The shares of strangers between which the tail is measured. It lies far beyond the few strangers who look so alike
# that they are taken for one person, and the few pairs of one person that are taken for strangers.
_MEASURED_SHARES = np.geomspace(0.01, 0.1, 8)
_TINY = 1e-6  # keeps a divisor from zero


def all_pairs(count: int) -> Tensor:
    """The (n, 2) rows of every pair, in the order of a condensed distance matrix."""
    return torch.triu_indices(count, count, 1).T


def _likeness(units: Tensor) -> Tensor:
    first, second = all_pairs(len(units)).T
    return (units @ units.T)[first, second]


def _linked(units: Tensor, least_likeness: float) -> Tensor:
    """A group number for each row, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and `verify` has no use for it

    if len(units) < 2:
        return torch.zeros(len(units), dtype=torch.int64)
    tree = linkage((1 - _likeness(units)).clamp(min=0).double().numpy(), "average")
    return torch.from_numpy(fcluster(tree, 1 - least_likeness, "distance")).long() - 1


def apparent_people(embeddings: Tensor) -> Tensor:
    """A number for each face, equal for those that seem to be one person's. Most pairs must be strangers."""
    centred = F.normalize(embeddings - embeddings.mean(0))  # without what the camera adds to all
    # The lower half of the likenesses holds strangers alone.
    one_deviation_below, usual = np.quantile(_likeness(centred).numpy(), [ndtr(-1), 0.5])
    deviation = usual - one_deviation_below
    group = _linked(centred, usual + _BETWEEN_FACES * deviation)
    means = F.normalize(group_means(centred, group))
    return _linked(means, usual + _BETWEEN_GROUPS * deviation)[group]


class Tail:
    """The upper tail of strangers' log likelihood ratios. Past where it is measured, it is taken to be normal."""

    def __init__(self, llr: Tensor) -> None:
        self._llr = llr.numpy()
        ratios = np.quantile(self._llr, 1 - _MEASURED_SHARES)
        deviations = -ndtri(_MEASURED_SHARES)
        scale, self._centre = np.polyfit(deviations, ratios, 1)
        self._scale = max(scale, _TINY)

    def share_reaching(self, threshold: float) -> float:
        """The false-accept rate to expect at this threshold."""
        counted = float((self._llr >= threshold).mean())
        if counted >= _MEASURED_SHARES[0]:
            return counted
        return float(ndtr((self._centre - threshold) / self._scale))

    def threshold_for(self, share: float) -> float:
        """The reverse of `share_reaching`."""
        if share >= _MEASURED_SHARES[0]:
            return float(np.quantile(self._llr, 1 - share))
        return float(self._centre - self._scale * ndtri(share))
