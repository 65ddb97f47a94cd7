"""The small change of crop that another run of an aligner would make."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..records import AnyTransform, Array, Transform, TransformByName, transform_of
from .crops import TEMPLATE_SIDE

# Each is the most in either direction.
_SHIFT = 2  # pixels of the template, along each axis
_TURN = 2  # degrees
_ZOOM = 0.02


def recrop(image: Array, seed: int) -> Array:
    """The square crop, slightly shifted, turned and scaled."""
    rng = np.random.default_rng(seed)
    size = len(image)
    angle = rng.uniform(-_TURN, _TURN)
    scale = 1 + rng.uniform(-_ZOOM, _ZOOM)
    matrix = cv2.getRotationMatrix2D((size / 2, size / 2), angle, scale)
    matrix[:, 2] += rng.uniform(-_SHIFT, _SHIFT, 2) * size / TEMPLATE_SIDE
    return cv2.warpAffine(image, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class Recropped(TransformByName):
    """Changes the crop of each face, after whatever `first` does to it."""

    first: AnyTransform | None

    def of(self, name: str) -> Transform:
        """Both steps, for this face."""
        if self.first is None:
            return recrop
        first = transform_of(self.first, name)
        return lambda image, seed: recrop(first(image, seed), seed + 1)
