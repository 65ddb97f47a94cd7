"""The uncertainty module of Probabilistic Face Embeddings (Shi and Jain 2019), and the score that it is trained by."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .stored import StoredNetwork

_INITIAL_LOG_VARIANCE = -7.0  # about that of a unit embedding of 512 dimensions
_INITIAL_SPREAD = 0.1  # of the log variances, so that the first steps are calm


def mutual_likelihood(means: tuple[Tensor, Tensor], variances: tuple[Tensor, Tensor]) -> Tensor:
    """Eq. 3: the log density, at zero, of the difference of two Gaussian embeddings. Each argument has both sides."""
    variance = variances[0] + variances[1]
    terms = (means[0] - means[1]).square() / variance + variance.log() + math.log(2 * math.pi)
    return -terms.sum(1) / 2


class VarianceNet(StoredNetwork):
    """Gives each dimension of the unit embedding a variance, from the `features` that enter the embedding layer.

    `recognizer` is the fingerprint of the one recogniser that it belongs to.
    """

    file_kind = "pfe"

    def __init__(self, features: int, embedding_size: int, recognizer: str) -> None:
        super().__init__()
        self.features = features
        self.embedding_size = embedding_size
        self.recognizer = recognizer
        self.layers = nn.Sequential(
            nn.Linear(features, embedding_size, bias=False),
            nn.BatchNorm1d(embedding_size),
            nn.ReLU(),
            nn.Linear(embedding_size, embedding_size, bias=False),
            nn.BatchNorm1d(embedding_size, affine=False),
        )
        # The last batch norm has one scale and one shift for all dimensions.
        self.scale = nn.Parameter(torch.tensor(_INITIAL_SPREAD))
        self.shift = nn.Parameter(torch.tensor(0.0))

    def forward(self, features: Tensor) -> Tensor:
        """(n, embedding_size) variances."""
        return (self.scale * self.layers(features).float() + self.shift + _INITIAL_LOG_VARIANCE).exp()

    def header(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"features": self.features, "embedding_size": self.embedding_size, "recognizer": self.recognizer}


def confidence(variances: Tensor) -> Tensor:
    """One over the harmonic mean of each face's standard deviations."""
    return variances.rsqrt().mean(1)
