"""Images that show no aligned face, from which a probe learns to tell when it has been given one.

Each kind takes a square crop and gives an image of its size. Where a constant lists several values, one is drawn.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ..records import Array
from .crops import TEMPLATE_SIDE, resize

_WHITE = 255
_BRIGHTNESS = (-20, 275)  # beyond both ends, so that pure black and white occur
_COLOURFULNESS = (0, 20, 60)  # the spread of the three channels around the brightness

_CLOUD_CHANNELS = (1, 3)  # grey or coloured
_CLOUD_CONTRASTS = (0, 2, 10, 40)  # grey levels, at each scale

_STRIPE_FREQUENCIES = (0.02, 0.2, 1.5)  # radians per pixel: a gradient, bands, or a fine pattern
_STRIPE_STEEPNESS = (0.5, 9)  # a sine wave, or one that is clipped to hard edges

_LEAF_COUNTS = (3, 20, 100)
_LEAF_SIZE_POWER = 3  # of a uniform number, so that small leaves far outnumber large ones
_LEAF_BLURS = (0.3, 0.7, 2.5)  # pixels, in a crop of the template's size

_SCRAP_DIVISORS = (3, 9)  # a scrap's side is a third to an eighth of the crop's
_SCRAP_COUNTS = (1, 2, 4, 8)  # along each side
_RECOLOURED_SHARE = 0.5

_QUARTER_TURNS = (1, 2, 2, 3)  # as often upside down as on a side

_DISTANT_SCALES = (0.35, 0.65)
_DISTANT_PLACES = (0.3, 0.7)  # of the room that is left: roughly in the middle
_DISTANT_FADE = 1 / 16  # of the side, over which the face blends into its surroundings


def _colour(rng: Generator) -> Array:
    brightness = rng.uniform(*_BRIGHTNESS)
    colourfulness = rng.choice(_COLOURFULNESS)
    return brightness + rng.normal(0, colourfulness, 3)


def _blend(share: Array, first: Array, second: Array) -> Array:
    """At each pixel, this share of the first and the rest of the second."""
    share = share.clip(0, 1)[..., None]
    return share * first + (1 - share) * second


def _clouds(image: Array, rng: Generator) -> Array:
    """Noise at several scales, from a flat colour to a fine grain."""
    size = len(image)
    channels = rng.choice(_CLOUD_CHANNELS)
    result = np.zeros(image.shape) + _colour(rng)
    for cells in (2, 4, 8, size // 4, size):
        contrast = rng.choice(_CLOUD_CONTRASTS)
        layer = rng.normal(0, contrast, (cells, cells, channels))
        result += cv2.resize(layer, (size, size), interpolation=cv2.INTER_CUBIC).reshape(size, size, -1)
    return result


def _stripes(image: Array, rng: Generator) -> Array:
    """Two colours that alternate in some direction."""
    direction = rng.normal(size=2)
    frequency = rng.choice(_STRIPE_FREQUENCIES)
    steepness = rng.choice(_STRIPE_STEEPNESS)
    phase = np.indices(image.shape[:2]).T @ (direction * frequency)
    share = steepness * np.sin(phase) + 0.5
    return _blend(share, _colour(rng), _colour(rng))


def _leaves(image: Array, rng: Generator) -> Array:
    """Overlapping shapes of many sizes, which have the statistics of natural scenes."""
    size = len(image)
    canvas = np.ascontiguousarray(_clouds(image, rng))
    tint = _colour(rng)
    count = rng.choice(_LEAF_COUNTS)
    diameters = size * rng.random(count) ** _LEAF_SIZE_POWER
    for diameter in sorted(diameters, reverse=True):
        _draw_leaf(canvas, diameter / 2 + 1, tint, rng)
    blur = rng.choice(_LEAF_BLURS) * size / TEMPLATE_SIDE
    return cv2.GaussianBlur(canvas, (0, 0), blur)


def _draw_leaf(canvas: Array, radius: float, tint: Array, rng: Generator) -> None:
    """Draw an ellipse anywhere, in a colour between the scene's tint and one of its own."""
    x, y = rng.integers(len(canvas), size=2).tolist()
    angle = rng.uniform(0, 180)
    own_share = rng.random()
    colour = tint + own_share * (_colour(rng) - tint)
    radii = (int(radius), int(radius * rng.random()) + 1)
    cv2.ellipse(canvas, (x, y), radii, angle, startAngle=0, endAngle=360, color=colour.tolist(), thickness=cv2.FILLED)


def _scraps(image: Array, rng: Generator) -> Array:
    """Small pieces of the face, turned and tiled, or one of them enlarged."""
    size = len(image)
    side = max(2, size // int(rng.integers(*_SCRAP_DIVISORS)))
    count = rng.choice(_SCRAP_COUNTS)
    rows = []
    for corners in rng.integers(size - side, size=(count, count, 2)):
        pieces = [image[top : top + side, left : left + side] for top, left in corners]
        turned = [np.rot90(piece, int(rng.integers(4))) for piece in pieces]
        rows.append(np.hstack(turned))
    tiled = cv2.resize(np.vstack(rows), (size, size))
    if rng.random() < _RECOLOURED_SHARE:
        return tiled[..., rng.permutation(3)]
    return tiled


def _turned(image: Array, rng: Generator) -> Array:
    """The face on its side, or upside down."""
    return np.rot90(image, int(rng.choice(_QUARTER_TURNS)))


def _distant(image: Array, rng: Generator) -> Array:
    """The face as a small part of a picture that nobody has aligned."""
    size = len(image)
    small = resize(image, rng.uniform(*_DISTANT_SCALES))
    spare = size - len(small)
    top, left = (spare * rng.uniform(*_DISTANT_PLACES, size=2)).astype(int).tolist()
    extended = cv2.copyMakeBorder(small, top, spare - top, left, spare - left, cv2.BORDER_REPLICATE)
    inside = np.zeros((size, size), np.float32)
    inside[top : top + len(small), left : left + len(small)] = 1
    share = 2 * cv2.GaussianBlur(inside, (0, 0), size * _DISTANT_FADE)  # doubled, so that it fades only outside
    scenery = _leaves(image, rng).clip(0, _WHITE)
    return _blend(share, extended, scenery)


# Leaves are the nearest to real photographs, and so are drawn three times as often.
_KINDS = (_clouds, _stripes, _leaves, _leaves, _leaves, _scraps, _turned, _distant)


class NonFaces:
    """A transform that puts an image without an aligned face in a face's place."""

    def __repr__(self) -> str:
        return "NonFaces(version=2)"

    def __call__(self, image: Array, seed: int) -> Array:
        """An image of the same size, of a kind that the seed chooses."""
        rng = np.random.default_rng(seed)
        draw = _KINDS[rng.integers(len(_KINDS))]
        return draw(image, rng).clip(0, _WHITE).astype(np.uint8)
