"""Drawn faces. A person is a set of traits, and a photograph adds pose, expression, light and flaws."""

import cv2
import numpy as np

from faceuq.records import Array

TRAITS = 31
_CANVAS = 128
_SHIFT = 4  # fractional bits of OpenCV's drawing coordinates


def _mix(amount: float, low: float | tuple[float, ...], high: float | tuple[float, ...]) -> Array:
    return np.asarray(low) + amount * (np.asarray(high) - np.asarray(low))


class _Head:
    """Draws in face coordinates, from -1 to 1. Parts nearer the camera move further as the head turns."""

    def __init__(self, background: Array, yaw: float, pitch: float) -> None:
        self.image = np.full((_CANVAS, _CANVAS, 3), background, np.uint8)
        self.yaw, self.pitch = yaw, pitch

    def oval(
        self,
        x: float,
        y: float,
        depth: float,
        radii: tuple,
        colour: Array,
        tilt: float = 0,
        arc: tuple = (0, 360),
        line: int = -1,
    ) -> None:
        squeeze = np.cos(self.yaw * depth)
        centre = np.array([x * squeeze + 0.5 * depth * np.sin(self.yaw), y + depth * self.pitch]) + 1
        pixels = np.abs([*centre, radii[0] * squeeze, radii[1]]) * _CANVAS / 2 * 2**_SHIFT
        x, y, width, height = pixels.astype(int).tolist()
        cv2.ellipse(self.image, (x, y), (width, height), float(tilt), *arc, colour.tolist(), line, cv2.LINE_AA, _SHIFT)


def _portrait(traits: Array, rng: np.random.Generator) -> Array:
    trait = iter(traits + rng.normal(0, 0.025, TRAITS))

    def pick(low: float | tuple[float, ...], high: float | tuple[float, ...]) -> Array:
        return _mix(next(trait), low, high)

    skin = pick((250, 215, 190), (105, 68, 48)) + pick((-12, 8, -10), (12, -8, 10))
    hair = pick((25, 20, 18), (205, 170, 105)) + pick((-15, 0, 20), (35, -10, -15))
    iris, lips = pick((70, 40, 20), (80, 150, 200)), pick((150, 50, 60), (215, 125, 120))
    width, height = pick(0.52, 0.74), pick(0.74, 0.92)
    head = _Head(rng.uniform(60, 200) + rng.uniform(-30, 30, 3), rng.normal(0, 0.3), rng.normal(0, 0.04))
    head.oval(0, float(pick(-0.25, 0.1)), -0.2, (width + pick(0.03, 0.2), pick(0.65, 0.95)), hair)
    head.oval(0, 0.08, 0.1, (width, height), skin)
    head.oval(float(pick(-0.2, 0.2)), -0.72, 0.3, (0.85 * width, pick(0.12, 0.36)), hair, float(pick(-14, 14)))
    if (beard := next(trait)) > 0.65:
        head.oval(
            0, 0.5, 0.5, (0.72 * width, height - 0.42), _mix(beard - 0.3, tuple(skin), tuple(hair)), arc=(-10, 190)
        )
    apart, level, eye = (
        float(pick(0.21, 0.36)),
        float(pick(-0.17, 0)),
        np.array([pick(0.09, 0.16), pick(0.04, 0.085)]),
    )
    brow, slant, thickness, glasses = (
        float(pick(0.11, 0.22)),
        float(pick(-16, 16)),
        pick(0.015, 0.05),
        next(trait) > 0.75,
    )
    opening, gaze = rng.uniform(0.75, 1.1), rng.normal(0, 0.015)
    for side in (-1, 1):
        head.oval(side * apart, level, 0.7, (eye[0], eye[1] * opening), np.full(3, 238))
        head.oval(side * apart + gaze, level, 0.7, (0.05, min(0.05, eye[1] * opening)), iris)
        head.oval(side * apart, level - brow, 0.7, (eye[0] + 0.03, thickness), 0.7 * hair, side * slant)
        if glasses:
            head.oval(side * apart, level, 0.8, (0.19, 0.15), np.full(3, 35), line=2)
    head.oval(0, float(pick(0.14, 0.28)), 1, (pick(0.05, 0.14), pick(0.07, 0.16)), 0.8 * skin)
    head.oval(0, float(pick(0.48, 0.62)), 0.75, (pick(0.13, 0.3), pick(0.03, 0.08) * rng.uniform(0.8, 1.4)), lips)
    head.oval(float(pick(-0.42, 0.42)), float(pick(0.12, 0.42)), 0.6, (0.035, 0.035), 0.45 * skin)
    matrix = cv2.getRotationMatrix2D((_CANVAS / 2, _CANVAS / 2), rng.normal(0, 4), rng.uniform(0.96, 1.06))
    return cv2.warpAffine(head.image, matrix, (_CANVAS, _CANVAS), borderMode=cv2.BORDER_REPLICATE)


def draw_face(traits: Array, rng: np.random.Generator, size: int) -> Array:
    """RGB bytes. About a third of the photographs are blurred, noisy, dark or partly covered."""
    image = cv2.resize(_portrait(traits, rng), (size, size), interpolation=cv2.INTER_AREA).astype(np.float32)
    ramp = np.linspace(-1, 1, size, dtype=np.float32)
    light = rng.uniform(0.85, 1.1) + rng.normal(0, 0.1) * ramp + rng.normal(0, 0.06) * ramp[:, None]
    image *= light[..., None] * rng.uniform(0.96, 1.04, 3)
    flaw, strength, noise = rng.integers(12), rng.uniform(0.2, 1), 2.0
    if flaw <= 1:
        image = cv2.GaussianBlur(image, (0, 0), strength * size / 9)
    elif flaw == 2:
        image, noise = image * (1 - 0.7 * strength), 45 * strength
    elif flaw == 3:
        side = round(0.7 * strength * size)
        top, left = rng.integers(size - side, size=2)
        image[top : top + side, left : left + side] = rng.uniform(0, 255, 3)
    return (image + noise * rng.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)
