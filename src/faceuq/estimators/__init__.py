"""What is measured for each face. A new estimator is a subclass of `Estimator` and a YAML file."""

from .base import Estimator
from .builtin import EmbeddingNorm, LearnedQuality, SerFiq
from .observation import Observation, Observer

__all__ = ["EmbeddingNorm", "Estimator", "LearnedQuality", "Observation", "Observer", "SerFiq"]
