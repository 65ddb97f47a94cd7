"""A quality that another recogniser gives, as when MagFace's norm is used for ArcFace's faces."""

from typing import Any

from torch import Tensor

from ..errors import StrPath
from ..io.hashing import fingerprint
from ..networks.checkpoints import load_recognizer
from ..networks.recognizer import Recognizer
from .base import Estimator
from .builtin import EmbeddingNorm
from .observation import Observation
from .observer import Observer


class SecondRecognizer(Estimator):
    """Runs an estimator, by default the embedding norm, on its own recogniser.

    `name`, `weights` and further options are those of `load_recognizer`.
    """

    def __init__(
        self, name: str, weights: StrPath | None = None, estimator: Estimator | None = None, **options: Any
    ) -> None:
        super().__init__()
        self.observer = Observer(load_recognizer(name, weights, **options))
        self.estimator = estimator or EmbeddingNorm()
        self.estimator.check(self.observer.recognizer)
        self.crop = self.observer.crop
        self.needs_gradients = self.estimator.needs_gradients

    def check(self, recognizer: Recognizer) -> None:
        """It needs nothing of the recogniser that is evaluated."""

    def forward(self, faces: Observation) -> Tensor:
        """The estimator's value for the second recogniser's own crop of each face."""
        crop = self.observer.crop
        return self.estimator(Observation(self.observer, {crop: faces.images(crop)}, self.estimator.needs_stages))

    def fingerprint(self) -> str | None:
        """That of the recogniser and the estimator, if both have one."""
        own = self.estimator.fingerprint()
        if own is None or not self.observer.is_cacheable:
            return None
        return fingerprint(self.observer.fingerprint(), type(self.estimator), own)
