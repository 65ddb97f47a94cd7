"""LightningModules: the networks of `faceuq.networks`, with the way that each is trained or evaluated."""

from .classifier import FaceClassifier
from .cr_fiqa import CRFIQA
from .evaluator import MCDropoutEvaluator
from .mnet import MNet
from .pcnet import PCNet
from .pfe import PFE
from .qnet import QNet
from .quality import QualityLearner
from .sdd_fiqa import SDDFIQA

__all__ = [
    "CRFIQA",
    "PFE",
    "SDDFIQA",
    "FaceClassifier",
    "MCDropoutEvaluator",
    "MNet",
    "PCNet",
    "QNet",
    "QualityLearner",
]
