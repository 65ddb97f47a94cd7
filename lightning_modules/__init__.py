"""LightningModules: the networks of `faceuq.networks`, with the way that each is trained or evaluated."""

from .classifier import FaceClassifier
from .evaluator import MCDropoutEvaluator
from .mnet import MNet
from .pcnet import PCNet
from .qnet import QNet
from .quality import QualityLearner

__all__ = ["FaceClassifier", "MCDropoutEvaluator", "MNet", "PCNet", "QNet", "QualityLearner"]
