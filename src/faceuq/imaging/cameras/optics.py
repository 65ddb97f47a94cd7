"""The detail that a simulated camera loses or adds.

Each function draws one camera's settings, and returns its effect. Lengths are in the template's pixels.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ...records import Array
from .canvas import Canvas, Effect, as_layer, log_uniform

WHITE = 255

_SPREAD = 0.2  # of the logarithm of a blur or a size, since people stand nearer and further


def as_bytes(image: Array) -> Array:
    """Rounded, and clipped to black and white."""
    return cv2.convertScaleAbs(image.clip(0, 1), alpha=WHITE)


def as_floats(image: Array) -> Array:
    """From bytes."""
    return image * np.float32(1 / WHITE)


def _varied(value: float, rng: Generator) -> float:
    return value * float(np.exp(rng.normal(0, _SPREAD)))


def _compressed(image: Array, quality: int) -> Array:
    _, encoded = cv2.imencode(".jpg", as_bytes(image), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return as_floats(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)))


def defocus(canvas: Canvas, rng: Generator) -> Effect:
    """A lens that is out of focus."""
    sigma = log_uniform(rng, 1, 4)
    return lambda image, face_rng: canvas.blurred(image, _varied(sigma, face_rng))


def motion(canvas: Canvas, rng: Generator) -> Effect:
    """People who all walk past in one direction."""
    length = int(rng.uniform(5, 18) * canvas.scale) | 1
    line = np.zeros((length, length), np.float32)
    line[length // 2] = 1
    turn = cv2.getRotationMatrix2D((length // 2, length // 2), angle=rng.normal(0, 40), scale=1)
    kernel = cv2.warpAffine(line, turn, line.shape)
    kernel /= kernel.sum()
    return lambda image, _: cv2.filter2D(image, -1, kernel)


def distance(canvas: Canvas, rng: Generator) -> Effect:
    """Faces that are captured small, in some cameras compressed at that size, and enlarged."""
    usual_side = log_uniform(rng, 14, 48)
    quality = int(rng.uniform(40, 95)) if rng.random() < 0.5 else None
    interpolation = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))

    def shrink(image: Array, face_rng: Generator) -> Array:
        side = min(canvas.size, round(_varied(usual_side, face_rng)))
        small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
        if quality is not None:
            small = _compressed(small, quality)
        return cv2.resize(small, image.shape[:2], interpolation=interpolation)

    return shrink


def sharpening(canvas: Canvas, rng: Generator) -> Effect:
    """An unsharp mask, as cheap cameras and studios apply."""
    sigma = rng.uniform(0.8, 3)
    amount = np.float32(rng.uniform(0.5, 2.5))
    return lambda image, _: image + amount * (image - canvas.blurred(image, sigma))


def grain(canvas: Canvas, rng: Generator) -> Effect:
    """A sensor's noise, fine or coarse."""
    spread = np.float32(log_uniform(rng, 0.02, 0.12))
    cells = round(canvas.size / rng.uniform(1, 3))
    return lambda image, face_rng: image + as_layer(spread * canvas.clouds(face_rng, cells))


def lines(canvas: Canvas, rng: Generator) -> Effect:
    """Interlacing, a screen's moire, or a document's security print."""
    phase = canvas.along(rng.choice([np.pi / 2, rng.uniform(0, np.pi)])) * log_uniform(rng, 25, 170)
    pattern = as_layer(rng.uniform(0.03, 0.12) * np.sin(phase))
    return lambda image, _: image + pattern


def compression(_canvas: Canvas, rng: Generator) -> Effect:
    """A recorder that stores JPEG of low quality."""
    quality = int(log_uniform(rng, 5, 40))
    return lambda image, _: _compressed(image, quality)
