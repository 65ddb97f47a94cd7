"""How sure one can be of each decision. A new method is a subclass of `Confidence` and a YAML file."""

from .base import Confidence, Decisions
from .calibrated import Calibrated
from .huber import Intuitive, Propagated
from .pic_score import PICScore
from .qmagface import QMagFace

__all__ = ["Calibrated", "Confidence", "Decisions", "Intuitive", "PICScore", "Propagated", "QMagFace"]
