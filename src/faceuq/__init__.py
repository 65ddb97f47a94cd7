"""Uncertainty and calibrated confidence for face verification. Each name is imported on first use."""

from typing import TYPE_CHECKING

from .errors import FaceuqError
from .lazy import exports, listing

if TYPE_CHECKING:
    from . import confidence, estimators, metrics
    from .estimators.last_layer import dropout_std
    from .imaging.pictures import FaceIn, align
    from .networks.checkpoints import load_recognizer
    from .pairs.pooling import pool_templates
    from .pairs.scoring import score_pairs, score_uncertainty
    from .pipeline.evaluating import evaluate
    from .pipeline.fitting import fit_verifier
    from .report.comparison import Comparison, compare
    from .report.evaluation import Evaluation
    from .verifier.gallery import Gallery
    from .verifier.template import Template
    from .verifier.verifier import Verifier

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Evaluation",
    "FaceIn",
    "FaceuqError",
    "Gallery",
    "Template",
    "Verifier",
    "align",
    "compare",
    "confidence",
    "datamodules",
    "dropout_std",
    "estimators",
    "evaluate",
    "fit_verifier",
    "load_recognizer",
    "metrics",
    "pool_templates",
    "score_pairs",
    "score_uncertainty",
]
__getattr__ = exports(
    __name__,
    {
        "Comparison": ".report.comparison",
        "Evaluation": ".report.evaluation",
        "FaceIn": ".imaging.pictures",
        "Gallery": ".verifier.gallery",
        "Template": ".verifier.template",
        "Verifier": ".verifier.verifier",
        "align": ".imaging.pictures",
        "compare": ".report.comparison",
        "confidence": ".confidence",
        "datamodules": ".datamodules",
        "dropout_std": ".estimators.last_layer",
        "estimators": ".estimators",
        "evaluate": ".pipeline.evaluating",
        "fit_verifier": ".pipeline.fitting",
        "load_recognizer": ".networks.checkpoints",
        "metrics": ".metrics",
        "pool_templates": ".pairs.pooling",
        "score_pairs": ".pairs.scoring",
        "score_uncertainty": ".pairs.scoring",
    },
)
__dir__ = listing(__all__)
