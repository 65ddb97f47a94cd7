"""LightningModules: the networks of `faceuq.networks`, with the way that each is trained or evaluated."""

from .classifier import FaceClassifier
from .evaluator import MCDropoutEvaluator
from .quality import MNet, PCNet, QNet

__all__ = ["FaceClassifier", "MCDropoutEvaluator", "MNet", "PCNet", "QNet"]
