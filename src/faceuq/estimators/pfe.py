"""Probabilistic Face Embeddings (Shi and Jain 2019): a quality, a score of its own, and a way to fuse sets."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import as_tensor
from ..errors import FaceuqError, StrPath
from ..networks.recognizer import Recognizer
from ..networks.variance import VarianceNet, confidence, mutual_likelihood
from ..records import Array
from .base import Comparator
from .observation import Observation


class PFE(Comparator):
    """The file that `train.py experiment=pfe` wrote. A face's row has its means, and then its variances."""

    def __init__(self, weights: StrPath) -> None:
        super().__init__()
        self.weights = weights
        self.network = VarianceNet.load(weights)

    def check(self, recognizer: Recognizer) -> None:
        """It reads the features of the recogniser that it was trained for, and of no other."""
        if recognizer.fingerprint() != self.network.recognizer:
            raise FaceuqError(f"{self.weights} was trained for another recogniser. Run experiment=pfe with this one.")

    def _variances(self, faces: Observation) -> Tensor:
        views = faces.features.split(self.network.features, dim=1)  # two with mirroring
        return torch.stack([self.network(view) for view in views]).mean(0)

    def forward(self, faces: Observation) -> Tensor:
        """The paper's confidence."""
        return confidence(self._variances(faces))

    def describe(self, faces: Observation) -> Tensor:
        """Each face's Gaussian."""
        return torch.cat([F.normalize(faces.embeddings), self._variances(faces)], dim=1)

    def fuse(self, rows: Tensor, template: Array, weights: Tensor) -> Tensor:
        """The means weighted by their precisions, with the least variance, as a set's faces are not independent."""
        means, variances = rows.chunk(2, dim=1)
        of_face = as_tensor(template, rows.device).long()
        precisions = weights[:, None] / variances
        zeros = means.new_zeros(int(template.max()) + 1, means.shape[1])
        fused = zeros.index_add(0, of_face, precisions * means) / zeros.index_add(0, of_face, precisions)
        least = zeros.scatter_reduce(0, of_face[:, None].expand_as(variances), variances, "amin", include_self=False)
        return torch.cat([F.normalize(fused), least], dim=1)

    def compare(self, references: Tensor, probes: Tensor) -> Tensor:
        """The mutual likelihood score."""
        reference_means, reference_variances = references.chunk(2, dim=1)
        probe_means, probe_variances = probes.chunk(2, dim=1)
        return mutual_likelihood((reference_means, probe_means), (reference_variances, probe_variances))

    def fingerprint(self) -> str:
        """That of the network's weights."""
        return self.network.fingerprint()
