"""What is measured for each face. A new estimator is a subclass of `Estimator` and a YAML file."""

from .base import Estimator
from .builtin import EmbeddingNorm, LearnedQuality, MagFaceQuality, SerFiq
from .dropout import Dropout
from .observation import Observation
from .observer import Observer

__all__ = [
    "Dropout",
    "EmbeddingNorm",
    "Estimator",
    "LearnedQuality",
    "MagFaceQuality",
    "Observation",
    "Observer",
    "SerFiq",
]
