"""Data sets. A new one is a subclass of `FaceDataModule` with a `read` method, and a YAML file."""

from .adience import Adience
from .base import FaceDataModule
from .degradations import Degradation
from .embeddings import Embeddings
from .folders import Folders
from .ijb import IJB
from .lfw import LFW, XQLFW, CrossLFW
from .packs import VerificationPack
from .pairs import PairList
from .presets import named_degradation
from .recordio import RecordIO
from .scores import Scores
from .synthetic import Synthetic
from .vggface2 import VGGFace2

__all__ = [
    "IJB",
    "LFW",
    "XQLFW",
    "Adience",
    "CrossLFW",
    "Degradation",
    "Embeddings",
    "FaceDataModule",
    "Folders",
    "PairList",
    "RecordIO",
    "Scores",
    "Synthetic",
    "VGGFace2",
    "VerificationPack",
    "named_degradation",
]
