"""What stands before a simulated camera: its view of the face, the backdrop, and what people wear there.

Each function draws one camera's settings, and returns its effect. The ranges are in the template's pixels.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ...records import Array
from .canvas import EYES, MIDDLE, NOSE, Canvas, Effect, any_colour, as_layer

_EYE_LINE = float(EYES[:, 1].mean())
_SLIP = 1.5  # how far what is worn moves from face to face
_SHADING = 0.12  # the most by which a surface's brightness varies


def viewpoint(canvas: Canvas, rng: Generator) -> Effect:
    """From the side, above or below: the nose moves most, and the far cheek is foreshortened."""
    yaw = rng.uniform(-16, 16)
    pitch = rng.uniform(-10, 10)
    widening = 1 + abs(yaw) / 16 * rng.uniform(-0.2, 0.2)
    nearness = np.exp(-(canvas.distance(NOSE, half_width=30, half_height=40) ** 2))
    source_x = (MIDDLE + (canvas.x - MIDDLE) * widening - yaw * (nearness - 0.5)) * canvas.scale
    source_y = (canvas.y - pitch * (nearness - 0.5)) * canvas.scale
    sources = np.dstack([source_x, source_y]).astype(np.float32)
    return lambda image, _: cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def framing(canvas: Canvas, rng: Generator) -> Effect:
    """An aligner whose crops are all a little too tight, too loose or off centre."""
    centre = (canvas.size / 2, canvas.size / 2)
    matrix = cv2.getRotationMatrix2D(centre, angle=rng.uniform(-5, 5), scale=rng.uniform(0.88, 1.15))
    matrix[:, 2] += rng.uniform(-4, 4, 2) * canvas.scale
    return lambda image, _: cv2.warpAffine(image, matrix, image.shape[:2], borderMode=cv2.BORDER_REPLICATE)


def _painted(canvas: Canvas, rng: Generator, cover: Array, colour: Array) -> Effect:
    """Lay a shaded surface over each face. `cover` says how much of each pixel it hides."""
    shading = rng.uniform(0, _SHADING) * canvas.clouds(rng, cells=int(rng.choice([2, 4, 12])))
    surface = colour + as_layer(shading)

    def paint(image: Array, face_rng: Generator) -> Array:
        matrix = np.eye(2, 3)
        matrix[:, 2] = face_rng.normal(0, _SLIP * canvas.scale, 2)
        slipped = cv2.warpAffine(cover, matrix, image.shape[:2], borderMode=cv2.BORDER_REPLICATE)
        return image + slipped * (surface - image)

    return paint


def backdrop(canvas: Canvas, rng: Generator) -> Effect:
    """One wall behind every head."""
    head = canvas.distance((MIDDLE, rng.uniform(45, 58)), rng.uniform(42, 52), rng.uniform(62, 78)) < 1
    neck = (np.abs(canvas.x - MIDDLE) < rng.uniform(24, 36)) & (canvas.y > MIDDLE)
    return _painted(canvas, rng, canvas.soft(~(head | neck), rng.uniform(1, 4)), any_colour(rng))


def border(canvas: Canvas, rng: Generator) -> Effect:
    """Photographs that were cut close to the face, so that the crop reaches beyond their edges."""
    inside = np.abs(canvas.x - MIDDLE) < rng.uniform(36, 54)
    inside &= (canvas.y > rng.uniform(-20, 25)) & (canvas.y < rng.uniform(104, 125))
    return _painted(canvas, rng, canvas.soft(~inside, 0.7), np.zeros(3, np.float32))


def mask(canvas: Canvas, rng: Generator) -> Effect:
    """A mask or a scarf over the mouth, and often the nose."""
    top = rng.uniform(60, 84) + rng.uniform(0, 12) * ((canvas.x - MIDDLE) / 40) ** 2
    jaw = canvas.distance((MIDDLE, 72), rng.uniform(38, 60), rng.uniform(42, 60)) < 1
    return _painted(canvas, rng, canvas.soft(jaw & (canvas.y > top), 0.8), any_colour(rng))


def glasses(canvas: Canvas, rng: Generator) -> Effect:
    """One model of frames, with clear or dark lenses."""
    half_width = rng.uniform(13, 17)
    half_height = rng.uniform(8, 13)
    from_lens = np.minimum(*(canvas.distance(eye, half_width, half_height) for eye in EYES))
    bar = (np.abs(canvas.y - _EYE_LINE + 3) < 1.2) & (np.abs(canvas.x - MIDDLE) < 44) & (from_lens > 1)
    frames = bar | (np.abs(from_lens - 1) < rng.uniform(0.06, 0.16))
    darkness = np.clip(rng.uniform(-0.6, 1.4), 0, 1)
    cover = np.maximum(frames, darkness * (from_lens < 1))
    return _painted(canvas, rng, canvas.soft(cover, 0.6), any_colour(rng) * np.float32(rng.random() ** 2))


def headwear(canvas: Canvas, rng: Generator) -> Effect:
    """A cap or a helmet, and in some cameras a hood or a headscarf around the face."""
    covered = canvas.y < rng.uniform(18, 42) + rng.uniform(0, 12) * ((canvas.x - MIDDLE) / 40) ** 2
    if rng.random() < 0.4:
        covered |= canvas.distance((MIDDLE, 66), rng.uniform(32, 42), rng.uniform(44, 54)) > 1
    return _painted(canvas, rng, canvas.soft(covered, 1), any_colour(rng))


def obstacle(canvas: Canvas, rng: Generator) -> Effect:
    """Something in one place of every picture, such as a sticker, a bar, a reflection or a stamp."""
    x, y = rng.uniform(15, 97, 2)
    half_width, half_height = rng.permutation([rng.uniform(5, 18), rng.uniform(8, 50)])
    covered = (np.abs(canvas.x - x) < half_width) & (np.abs(canvas.y - y) < half_height)
    opacity = np.float32(min(1, rng.uniform(0.4, 1.6)))
    return _painted(canvas, rng, opacity * canvas.soft(covered, rng.uniform(0.5, 3)), any_colour(rng))
