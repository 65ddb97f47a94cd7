"""A simulated camera: some effects, in the order in which light meets them."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ...records import Array
from . import light, optics, scene
from .canvas import Canvas, Effect

# Each kind of effect, with the share of cameras that have it.
_KINDS: tuple[tuple[Callable[[Canvas, Generator], Effect], float], ...] = (
    (light.studio, 0.6),
    (scene.mask, 0.07),
    (scene.glasses, 0.07),
    (scene.headwear, 0.08),
    (scene.backdrop, 0.5),
    (scene.viewpoint, 0.2),
    (light.side_light, 0.2),
    (light.top_light, 0.08),
    (light.dappled_light, 0.05),
    (light.vignette, 0.08),
    (scene.obstacle, 0.06),
    (scene.framing, 0.15),
    (optics.defocus, 0.1),
    (optics.motion, 0.05),
    (light.grey, 0.25),
    (light.tint, 0.25),
    (light.exposure, 0.3),
    (scene.border, 0.08),
    (optics.distance, 0.3),
    (optics.sharpening, 0.12),
    (optics.grain, 0.1),
    (optics.lines, 0.04),
    (optics.compression, 0.08),
)


class Camera:
    """A transform for square crops of one size. The seed fixes which effects it has, and their settings."""

    def __init__(self, seed: int, size: int) -> None:
        rng = np.random.default_rng(seed)
        canvas = Canvas(size)
        self.effects = {kind.__name__: kind(canvas, rng) for kind, share in _KINDS if rng.random() < share}

    def __call__(self, image: Array, seed: int) -> Array:
        """The face as this camera would have taken it. This seed draws what varies from face to face."""
        rng = np.random.default_rng(seed)
        taken = optics.as_floats(image)
        for effect in self.effects.values():
            taken = effect(taken, rng)
        return optics.as_bytes(taken)
