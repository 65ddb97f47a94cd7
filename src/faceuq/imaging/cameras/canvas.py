"""What the effects of a simulated camera share: places on an aligned face, soft shapes, and colours.

Places and lengths are in pixels of the 112-pixel template, whatever the crop's size. An image is float RGB from 0 to 1.
"""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from numpy.random import Generator

from ...records import Array
from ..crops import TEMPLATE, TEMPLATE_SIDE

Effect = Callable[[Array, Generator], Array]
"""Changes one image. What the camera does to every face is fixed, and the generator draws what varies between them."""

EYES = TEMPLATE[:2]
NOSE = TEMPLATE[2]
MIDDLE = TEMPLATE_SIDE / 2

_COLOURFULNESS = (0.0, 0.05, 0.25)  # the spread of the channels around a colour's brightness; one is drawn


class Canvas:
    """The place of each pixel of a crop."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.scale = size / TEMPLATE_SIDE  # pixels of the crop for each of the template
        self.y, self.x = np.indices((size, size), np.float32) / np.float32(self.scale)

    def distance(self, centre: Iterable[float], half_width: float, half_height: float) -> Array:
        """From the centre of an ellipse, so that its edge is at 1."""
        x, y = centre
        return np.hypot((self.x - x) / half_width, (self.y - y) / half_height)

    def along(self, angle: float) -> Array:
        """The position in a direction, from about -1 at one edge to 1 at the other. Angle 0 points right."""
        return ((self.x - MIDDLE) * np.cos(angle) + (self.y - MIDDLE) * np.sin(angle)) / MIDDLE

    def blurred(self, image: Array, sigma: float) -> Array:
        """With a Gaussian blur."""
        return cv2.GaussianBlur(image, (0, 0), sigma * self.scale)

    def soft(self, shape: Array, sigma: float) -> Array:
        """How much of each pixel a shape covers, once its edge is blurred, as a layer of three channels."""
        return as_layer(self.blurred(shape.astype(np.float32), sigma))

    def clouds(self, rng: Generator, cells: int) -> Array:
        """A smooth random field of about unit spread, with this many blotches along a side."""
        coarse = rng.normal(size=(cells, cells)).astype(np.float32)
        return cv2.resize(coarse, (self.size, self.size), interpolation=cv2.INTER_CUBIC)


def as_layer(field: Array) -> Array:
    """One value for each pixel, repeated in each channel, which is faster to multiply with than a broadcast."""
    return cv2.cvtColor(field.astype(np.float32), cv2.COLOR_GRAY2RGB)


def any_colour(rng: Generator) -> Array:
    """Often a grey, and as often dark as light."""
    brightness = rng.uniform(-0.1, 1.1)  # beyond both ends, so that black and white occur
    return (brightness + rng.normal(0, rng.choice(_COLOURFULNESS), 3)).clip(0, 1).astype(np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number that is drawn evenly on a logarithmic axis."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
