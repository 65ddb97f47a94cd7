"""Uncertainty and calibrated confidence for face verification."""

from typing import TYPE_CHECKING

from .errors import FaceuqError
from .lazy import exports

if TYPE_CHECKING:
    from . import metrics
    from .confidence.examining import FaceIn
    from .confidence.verifier import Verifier
    from .networks.checkpoints import load_recognizer
    from .pooling import pool_templates
    from .scoring import score_pairs, score_uncertainty
    from .uncertainty.last_layer import dropout_std

__version__ = "0.1.0"
__all__ = [
    "FaceIn",
    "FaceuqError",
    "Verifier",
    "dropout_std",
    "load_recognizer",
    "metrics",
    "pool_templates",
    "score_pairs",
    "score_uncertainty",
]
__getattr__ = exports(
    __name__,
    {
        "FaceIn": ".confidence.examining",
        "Verifier": ".confidence.verifier",
        "dropout_std": ".uncertainty.last_layer",
        "load_recognizer": ".networks.checkpoints",
        "metrics": ".metrics",
        "pool_templates": ".pooling",
        "score_pairs": ".scoring",
        "score_uncertainty": ".scoring",
    },
)
