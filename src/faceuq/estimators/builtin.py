"""The estimators that come with faceuq."""

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import as_array
from .._compute.inference import frozen
from .._compute.precision import precision
from ..errors import StrPath
from ..imaging.copies import thumbnail
from ..networks.checkpoints import load_recognizer
from ..networks.quality import QualityNet
from .base import Estimator
from .observation import Observation, Observer


class Stateless(Estimator):
    """Depends on the recogniser alone, so its class says everything about it."""

    def fingerprint(self) -> str:
        return type(self).__name__


class Reading(Estimator):
    """One of an observation's own values, such as `embeddings` or `std`."""

    def __init__(self, attribute: str) -> None:
        super().__init__()
        self.attribute, self.needs_stages = attribute, attribute == "stages"

    def forward(self, faces: Observation) -> Tensor:
        return getattr(faces, self.attribute)

    def fingerprint(self) -> str:
        return self.attribute


class Thumbnail(Stateless):
    """A small grey copy of each crop, by which two copies of one photograph are known."""

    def forward(self, faces: Observation) -> Tensor:
        return torch.from_numpy(np.stack([thumbnail(crop) for crop in as_array(faces.images())]))


class EmbeddingNorm(Stateless):
    """MagFace's quality."""

    def forward(self, faces: Observation) -> Tensor:
        return faces.embeddings.norm(dim=1)


class SerFiq(Stateless):
    """Terhörst et al. 2020: `2 * sigmoid(-m)`, with m the mean distance between unit stochastic embeddings."""

    def forward(self, faces: Observation) -> Tensor:
        if faces.dropout.mode == "closed_form":
            # In hundreds of dimensions the distances crowd around their root mean square.
            distance = (2 * faces.std.square().sum(1)).sqrt()
        else:
            passes = faces.dropout.passes
            distance = torch.cdist(faces.samples, faces.samples).triu(1).sum((1, 2)) / (passes * (passes - 1) / 2)
        return 2 * torch.sigmoid(-distance)


class InverseVariance(Stateless):
    """A face's own share of score uncertainty, as the weight that minimises the variance of a set's mean."""

    def forward(self, faces: Observation) -> Tensor:
        return 1 / faces.std.square().sum(1)


class LearnedQuality(Estimator):
    """A PCNet, MNet or QNet that `train.py` wrote."""

    def __init__(self, weights: StrPath) -> None:
        super().__init__()
        network = QualityNet.load(weights)
        self.crop, self._fingerprint = network.preprocessing.crop, network.fingerprint()
        self.network = frozen(network, self.crop.size)

    def forward(self, faces: Observation) -> Tensor:
        images = faces.images(self.crop)
        with precision(images.device):
            return self.network(images)

    def fingerprint(self) -> str:
        return self._fingerprint


class MagFaceQuality(Estimator):
    """The norm of MagFace's embedding, as a quality for any other recogniser (Huber et al., Figure 4)."""

    def __init__(self, weights: StrPath) -> None:
        super().__init__()
        self.observer = Observer(load_recognizer("magface", weights))
        self.crop = self.observer.crop

    def forward(self, faces: Observation) -> Tensor:
        return self.observer({self.crop: faces.images(self.crop)}).embeddings.norm(dim=1)

    def fingerprint(self) -> str:
        return self.observer.fingerprint()
