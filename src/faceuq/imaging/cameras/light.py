"""The light at a simulated camera, and the colours that its sensor makes of it.

Each function draws one camera's settings, and returns its effect.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ...records import Array
from .canvas import EYES, MIDDLE, NOSE, Canvas, Effect, as_layer, log_uniform

_SKIN = np.array([0.72, 0.55, 0.47], np.float32)  # a usual colour of a well exposed face
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_DARKEST = 0.05  # keeps a black image from being divided by


def _times(gain: Array) -> Effect:
    layer = as_layer(gain)
    return lambda image, _: image * layer


def studio(canvas: Canvas, rng: Generator) -> Effect:
    """One exposure and white balance for all, and even light, in place of each photograph's own."""
    wanted = _SKIN * rng.uniform(0.65, 1.25) * np.exp(rng.normal(0, 0.05, 3))
    strength = rng.uniform(0.5, 1)
    is_skin = canvas.distance(NOSE, half_width=28, half_height=34) < 1
    skin = is_skin.astype(np.uint8)
    across = ((canvas.x - MIDDLE) / MIDDLE).clip(-0.6, 0.6)
    slope_of = np.where(is_skin, across, 0) / np.square(across[is_skin]).sum()

    def relight(image: Array, _: Generator) -> Array:
        colour = np.maximum(cv2.mean(image, skin)[:3], _DARKEST)
        slope = (image[..., 1] * slope_of).sum() / colour[1]
        levelled = image * as_layer(np.exp(-strength * slope * across))
        return cv2.transform(levelled, np.diag((wanted / colour) ** strength))

    return relight


def side_light(canvas: Canvas, rng: Generator) -> Effect:
    """A lamp or a window in one direction, with a soft or a hard edge to the shadow."""
    angle = rng.choice([0, np.pi, rng.uniform(0, 2 * np.pi)]) + rng.normal(0, 0.2)
    position = canvas.along(angle) - rng.uniform(-0.3, 0.3)
    lit = 0.5 + 0.5 * np.tanh(log_uniform(rng, 1, 12) * position)
    shadow = rng.uniform(0.08, 0.7)
    return _times(shadow + (rng.uniform(1, 1.5) - shadow) * lit)


def top_light(canvas: Canvas, rng: Generator) -> Effect:
    """Ceiling lamps or the sun, which leave the eyes and the lip in shadow."""
    shadows = [canvas.distance(eye, half_width=14, half_height=9) for eye in EYES]
    shadows.append(canvas.distance((NOSE[0], NOSE[1] + 10), half_width=11, half_height=6))
    shaded = np.exp(-(np.min(shadows, axis=0) ** 2))
    falloff = 1 - rng.uniform(0, 0.4) * canvas.along(np.pi / 2)
    return _times(falloff * (1 - rng.uniform(0.3, 0.8) * shaded))


def dappled_light(canvas: Canvas, rng: Generator) -> Effect:
    """Patches of light and shade, as through leaves or blinds."""
    return _times(np.exp(rng.uniform(0.15, 0.5) * canvas.clouds(rng, cells=int(rng.integers(3, 9)))))


def vignette(canvas: Canvas, rng: Generator) -> Effect:
    """A flash or a lens that leaves the corners dark."""
    radius = rng.uniform(40, 80)
    return _times(rng.uniform(1, 1.3) * np.exp(-(canvas.distance((MIDDLE, MIDDLE), radius, radius) ** 2)))


def grey(_canvas: Canvas, rng: Generator) -> Effect:
    """A sensor without colour. Some see mostly red, as infrared ones do."""
    redness = rng.choice([0, rng.random()])
    weights = (1 - redness) * _LUMA + redness * np.array([1, 0, 0])
    matrix = np.tile(weights, (3, 1))
    return lambda image, _: cv2.transform(image, matrix)


def tint(_canvas: Canvas, rng: Generator) -> Effect:
    """A wrong white balance, with faded or vivid colours."""
    saturation = rng.uniform(0.3, 1.5)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.tile(_LUMA, (3, 1))
    matrix = np.diag(np.exp(rng.normal(0, rng.uniform(0.05, 0.3), 3))) @ mixing
    return lambda image, _: cv2.transform(image, matrix)


def exposure(_canvas: Canvas, rng: Generator) -> Effect:
    """Too dark, too bright, hazy or harsh."""
    gamma = log_uniform(rng, 0.5, 2.2)
    gain = log_uniform(rng, 0.45, 1.7)
    black = rng.uniform(-0.15, 0.25)
    return lambda image, _: cv2.pow(image.clip(0, None), gamma) * np.float32(gain) + np.float32(black)
