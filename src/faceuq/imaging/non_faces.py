"""Images that show no aligned face, from which a probe learns to tell when it has been given one."""

import cv2
import numpy as np
from numpy.random import Generator

from ..records import Array
from .crops import resize

_DISTANT_SCALES = (0.35, 0.65)


def _colour(rng: Generator) -> Array:
    return rng.uniform(-20, 275) + rng.normal(0, rng.choice([0, 20, 60]), 3)


def _clouds(image: Array, rng: Generator) -> Array:
    """Noise at several scales, from a flat colour to a fine grain."""
    size, channels, result = len(image), rng.choice([1, 3]), np.zeros(image.shape) + _colour(rng)
    for cells in (2, 4, 8, size // 4, size):
        layer = rng.normal(0, rng.choice([0, 2, 10, 40]), (cells, cells, channels))
        result += cv2.resize(layer, (size, size), interpolation=cv2.INTER_CUBIC).reshape(size, size, -1)
    return result


def _stripes(image: Array, rng: Generator) -> Array:
    phase = np.indices(image.shape[:2]).T @ (rng.normal(size=2) * rng.choice([0.02, 0.2, 1.5]))
    share = (rng.choice([0.5, 9]) * np.sin(phase) + 0.5).clip(0, 1)[..., None]
    return share * _colour(rng) + (1 - share) * _colour(rng)


def _leaves(image: Array, rng: Generator) -> Array:
    """Overlapping shapes of many sizes, which have the statistics of natural scenes."""
    size, canvas, tint = len(image), np.ascontiguousarray(_clouds(image, rng)), _colour(rng)
    for radius in np.sort(size * rng.random(rng.choice([3, 20, 100])) ** 3)[::-1] / 2 + 1:
        (x, y), angle = rng.integers(size, size=2).tolist(), rng.uniform(0, 180)
        colour = (tint + rng.random() * (_colour(rng) - tint)).tolist()
        cv2.ellipse(canvas, (x, y), (int(radius), int(radius * rng.random()) + 1), angle, 0, 360, colour, -1)
    return cv2.GaussianBlur(canvas, (0, 0), rng.choice([0.3, 0.7, 2.5]) * size / 112)


def _scraps(image: Array, rng: Generator) -> Array:
    """Small pieces of the face, turned and tiled, or one of them enlarged."""
    size = len(image)
    side, count = max(2, size // int(rng.integers(3, 9))), rng.choice([1, 2, 4, 8])
    corners = rng.integers(size - side, size=(count, count, 2))
    rows = [
        np.hstack([np.rot90(image[y : y + side, x : x + side], int(rng.integers(4))) for y, x in row])
        for row in corners
    ]
    return cv2.resize(np.vstack(rows), (size, size))[..., rng.permutation(3) if rng.random() < 0.5 else slice(None)]


def _turned(image: Array, rng: Generator) -> Array:
    """On its side, or upside down."""
    return np.rot90(image, int(rng.choice([1, 2, 2, 3])))


def _distant(image: Array, rng: Generator) -> Array:
    """The face as a small part of a picture that nobody has aligned."""
    size = len(image)
    small = resize(image, rng.uniform(*_DISTANT_SCALES))
    spare = size - len(small)
    top, left = (spare * rng.uniform(0.3, 0.7, 2)).astype(int).tolist()
    surroundings = cv2.copyMakeBorder(small, top, spare - top, left, spare - left, cv2.BORDER_REPLICATE)
    inside = np.zeros((size, size), np.float32)
    inside[top : top + len(small), left : left + len(small)] = 1
    share = (2 * cv2.GaussianBlur(inside, (0, 0), size / 16)).clip(0, 1)[..., None]
    return share * surroundings + (1 - share) * _leaves(image, rng).clip(0, 255)


class NonFaces:
    """A transform that puts one of these in a face's place."""

    def __repr__(self) -> str:
        return "NonFaces(version=2)"

    def __call__(self, image: Array, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        kinds = (_clouds, _stripes, _leaves, _leaves, _leaves, _scraps, _turned, _distant)
        return kinds[rng.integers(len(kinds))](image, rng).clip(0, 255).astype(np.uint8)
