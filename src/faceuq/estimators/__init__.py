"""What is measured for each face. A new estimator is a subclass of `Estimator` and a YAML file."""

from .base import Comparator, Estimator
from .builtin import EmbeddingNorm, LearnedQuality, SerFiq
from .dropout import Dropout
from .faceqan import FaceQAN
from .grafiqs import GraFIQs
from .observation import Observation
from .observer import Observer
from .onnx_quality import OFIQ, EDifFIQA, OnnxQuality
from .pfe import PFE
from .second_recognizer import SecondRecognizer

__all__ = [
    "OFIQ",
    "PFE",
    "Comparator",
    "Dropout",
    "EDifFIQA",
    "EmbeddingNorm",
    "Estimator",
    "FaceQAN",
    "GraFIQs",
    "LearnedQuality",
    "Observation",
    "Observer",
    "OnnxQuality",
    "SecondRecognizer",
    "SerFiq",
]
