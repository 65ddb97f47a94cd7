"""The estimators that come with faceuq."""

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import as_array
from .._compute.inference import frozen
from .._compute.precision import precision
from ..errors import StrPath
from ..imaging.copies import thumbnail
from ..networks.quality import QualityNet
from .base import Comparator, Estimator
from .observation import Observation


class Stateless(Estimator):
    """An estimator that depends on the recogniser alone."""

    def fingerprint(self) -> str:
        """Its class says everything about it."""
        return type(self).__name__


class Reading(Estimator):
    """One of an observation's own values, such as `embeddings` or `std`."""

    def __init__(self, attribute: str) -> None:
        super().__init__()
        self.attribute = attribute
        self.needs_stages = attribute == "stages"

    def forward(self, faces: Observation) -> Tensor:
        """A row for each face."""
        return getattr(faces, self.attribute)

    def fingerprint(self) -> str:
        """The name of what is read."""
        return self.attribute


class Description(Estimator):
    """What a comparator keeps of each face."""

    def __init__(self, comparator: Comparator) -> None:
        super().__init__()
        self.comparator = comparator
        self.crop = comparator.crop

    def forward(self, faces: Observation) -> Tensor:
        """A row for each face."""
        return self.comparator.describe(faces)

    def fingerprint(self) -> str | None:
        """The comparator's, with its class."""
        own = self.comparator.fingerprint()
        return own and f"{type(self.comparator)} {own}"


class Thumbnail(Stateless):
    """A small grey copy of each crop, by which two copies of one photograph are known."""

    def forward(self, faces: Observation) -> Tensor:
        """(n, height, width) bytes."""
        return torch.from_numpy(np.stack([thumbnail(crop) for crop in as_array(faces.images())]))


class EmbeddingNorm(Stateless):
    """MagFace's quality, from the recogniser that is evaluated."""

    def forward(self, faces: Observation) -> Tensor:
        """The length of each embedding."""
        return faces.embeddings.norm(dim=1)


class SerFiq(Stateless):
    """SER-FIQ (Terhörst et al. 2020): how little dropout moves the embedding."""

    def forward(self, faces: Observation) -> Tensor:
        """`2 * sigmoid(-m)`, with m the mean distance between unit stochastic embeddings."""
        if faces.dropout.mode == "closed_form":
            # In hundreds of dimensions the distances crowd around their root mean square.
            distance = (2 * faces.std.square().sum(1)).sqrt()
        else:
            passes = faces.dropout.passes
            each_pair_once = torch.cdist(faces.samples, faces.samples).triu(1)
            distance = each_pair_once.sum((1, 2)) / (passes * (passes - 1) / 2)
        return 2 * torch.sigmoid(-distance)


class InverseVariance(Stateless):
    """A face's own share of score uncertainty, as the weight that minimises the variance of a set's mean."""

    def forward(self, faces: Observation) -> Tensor:
        """One over the variance of the unit embedding, summed over its dimensions."""
        return 1 / faces.std.square().sum(1)


class LearnedQuality(Estimator):
    """A quality network that `train.py` wrote, such as a PCNet, MNet or QNet."""

    def __init__(self, weights: StrPath) -> None:
        super().__init__()
        network = QualityNet.load(weights)
        self.crop = network.preprocessing.crop
        self.network = frozen(network, self.crop.size)
        self._fingerprint = network.fingerprint()

    def forward(self, faces: Observation) -> Tensor:
        """The network's output for its own crop of each face."""
        images = faces.images(self.crop)
        with precision(images.device):
            return self.network(images)

    def fingerprint(self) -> str:
        """That of the network's weights."""
        return self._fingerprint
