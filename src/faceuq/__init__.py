"""Uncertainty and calibrated confidence for face verification."""

from typing import TYPE_CHECKING

from .errors import FaceuqError
from .lazy import exports

if TYPE_CHECKING:
    from . import metrics
    from .estimators.last_layer import dropout_std
    from .networks.checkpoints import load_recognizer
    from .pairs.pooling import pool_templates
    from .pairs.scoring import score_pairs, score_uncertainty
    from .verifier.examining import FaceIn
    from .verifier.verifier import Verifier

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
        "FaceIn": ".verifier.examining",
        "Verifier": ".verifier.verifier",
        "dropout_std": ".estimators.last_layer",
        "load_recognizer": ".networks.checkpoints",
        "metrics": ".metrics",
        "pool_templates": ".pairs.pooling",
        "score_pairs": ".pairs.scoring",
        "score_uncertainty": ".pairs.scoring",
    },
)
