"""Drawn faces. A person is a set of traits, and a photograph adds pose, expression, light and flaws.

The numbers in the drawing functions are the proportions and colours of a face, chosen by eye. Traits and random numbers
are used up in turn, so a change in their order changes every face.
"""

import cv2
import numpy as np

from faceuq.records import Array

TRAITS = 31  # numbers from 0 to 1 that make a person
_TRAIT_NOISE = 0.025  # by which they differ between photographs of one person

_CANVAS = 128  # pixels of the drawing, before it is brought to the size that is asked for
_SHIFT = 4  # fractional bits of OpenCV's drawing coordinates
_WHOLE_OVAL = (0, 360)

_BEARD_FROM = 0.65  # of its trait, so that about a third of the people have one
_GLASSES_FROM = 0.75

# A photograph draws one of twelve lots, and most of them bring no flaw.
_LOTS = 12
_BLURRED = (0, 1)
_DARK = 2
_COVERED = 3
_USUAL_NOISE = 2.0  # grey levels

Colour = tuple[int, int, int]


def _mix(amount: float, low: Colour | Array, high: Colour | Array) -> Array:
    """The colour that lies this far from `low` towards `high`."""
    return np.asarray(low) + amount * (np.asarray(high) - np.asarray(low))


def _grey(level: int) -> Array:
    return np.full(3, level)


class _Traits:
    """Hands out a person's traits, one for each call."""

    def __init__(self, values: Array) -> None:
        self._values = iter(values)

    def amount(self) -> float:
        """The next trait as it is."""
        return float(next(self._values))

    def between(self, low: float, high: float) -> float:
        """The next trait, as a measure in this range."""
        return low + self.amount() * (high - low)

    def colour(self, low: Colour, high: Colour) -> Array:
        """The next trait, as a colour between these two."""
        return _mix(self.amount(), low, high)


class _Canvas:
    """Draws in face coordinates, from -1 to 1. Parts nearer the camera move further as the head turns."""

    def __init__(self, rng: np.random.Generator) -> None:
        background = rng.uniform(60, 200) + rng.uniform(-30, 30, 3)
        self.image = np.full((_CANVAS, _CANVAS, 3), background, np.uint8)
        self.yaw = rng.normal(0, 0.3)
        self.pitch = rng.normal(0, 0.04)

    def oval(
        self,
        colour: Array,
        *,
        x: float = 0,
        y: float,
        depth: float,
        radii: tuple[float, float],
        tilt: float = 0,
        arc: tuple[int, int] = _WHOLE_OVAL,
        line: int = cv2.FILLED,
    ) -> None:
        """Draw an oval, or an `arc` of one, in degrees. `depth` runs from 0 at the ears to 1 at the tip of the nose."""
        squeeze = np.cos(self.yaw * depth)
        turned_x = x * squeeze + 0.5 * depth * np.sin(self.yaw)
        turned_y = y + depth * self.pitch
        half_width, half_height = radii
        centre = (_in_pixels(turned_x + 1), _in_pixels(turned_y + 1))
        axes = (_in_pixels(half_width * squeeze), _in_pixels(half_height))
        cv2.ellipse(self.image, centre, axes, float(tilt), *arc, colour.tolist(), line, cv2.LINE_AA, _SHIFT)


def _in_pixels(length: float) -> int:
    """A length in face coordinates, as OpenCV's fractional pixels."""
    return int(abs(length) * _CANVAS / 2 * 2**_SHIFT)


def _draw_head(canvas: _Canvas, traits: _Traits, skin: Array, hair: Array) -> None:
    """The hair behind the head, the face's outline, the fringe, and any beard."""
    width = traits.between(0.52, 0.74)
    height = traits.between(0.74, 0.92)

    hair_level = traits.between(-0.25, 0.1)
    hair_width = width + traits.between(0.03, 0.2)
    hair_height = traits.between(0.65, 0.95)
    canvas.oval(hair, y=hair_level, depth=-0.2, radii=(hair_width, hair_height))
    canvas.oval(skin, y=0.08, depth=0.1, radii=(width, height))

    parting = traits.between(-0.2, 0.2)
    fringe_height = traits.between(0.12, 0.36)
    fringe_tilt = traits.between(-14, 14)
    canvas.oval(hair, x=parting, y=-0.72, depth=0.3, radii=(0.85 * width, fringe_height), tilt=fringe_tilt)

    beard = traits.amount()
    if beard > _BEARD_FROM:
        beard_colour = _mix(beard - 0.3, skin, hair)
        canvas.oval(beard_colour, y=0.5, depth=0.5, radii=(0.72 * width, height - 0.42), arc=(-10, 190))


def _draw_eyes(canvas: _Canvas, traits: _Traits, iris: Array, hair: Array, rng: np.random.Generator) -> None:
    """Both eyes with their brows, and any glasses."""
    apart = traits.between(0.21, 0.36)
    level = traits.between(-0.17, 0)
    width = traits.between(0.09, 0.16)
    height = traits.between(0.04, 0.085)
    brow_level = level - traits.between(0.11, 0.22)
    brow_slant = traits.between(-16, 16)
    brow_radii = (width + 0.03, traits.between(0.015, 0.05))
    has_glasses = traits.amount() > _GLASSES_FROM

    opening = height * rng.uniform(0.75, 1.1)
    gaze = rng.normal(0, 0.015)
    for side in (-1, 1):
        x = side * apart
        canvas.oval(_grey(238), x=x, y=level, depth=0.7, radii=(width, opening))
        canvas.oval(iris, x=x + gaze, y=level, depth=0.7, radii=(0.05, min(0.05, opening)))
        canvas.oval(0.7 * hair, x=x, y=brow_level, depth=0.7, radii=brow_radii, tilt=side * brow_slant)
        if has_glasses:
            canvas.oval(_grey(35), x=x, y=level, depth=0.8, radii=(0.19, 0.15), line=2)


def _draw_nose(canvas: _Canvas, traits: _Traits, skin: Array) -> None:
    level = traits.between(0.14, 0.28)
    width = traits.between(0.05, 0.14)
    height = traits.between(0.07, 0.16)
    canvas.oval(0.8 * skin, y=level, depth=1, radii=(width, height))


def _draw_mouth(canvas: _Canvas, traits: _Traits, lips: Array, rng: np.random.Generator) -> None:
    level = traits.between(0.48, 0.62)
    width = traits.between(0.13, 0.3)
    opening = traits.between(0.03, 0.08) * rng.uniform(0.8, 1.4)
    canvas.oval(lips, y=level, depth=0.75, radii=(width, opening))


def _draw_mole(canvas: _Canvas, traits: _Traits, skin: Array) -> None:
    x = traits.between(-0.42, 0.42)
    y = traits.between(0.12, 0.42)
    canvas.oval(0.45 * skin, x=x, y=y, depth=0.6, radii=(0.035, 0.035))


def _portrait(person: Array, rng: np.random.Generator) -> Array:
    """A person's face in some pose, evenly lit and without flaws."""
    traits = _Traits(person + rng.normal(0, _TRAIT_NOISE, TRAITS))
    # Skin and hair each have a shade, and a tint on top of it.
    skin = traits.colour((250, 215, 190), (105, 68, 48)) + traits.colour((-12, 8, -10), (12, -8, 10))
    hair = traits.colour((25, 20, 18), (205, 170, 105)) + traits.colour((-15, 0, 20), (35, -10, -15))
    iris = traits.colour((70, 40, 20), (80, 150, 200))
    lips = traits.colour((150, 50, 60), (215, 125, 120))

    canvas = _Canvas(rng)
    _draw_head(canvas, traits, skin, hair)
    _draw_eyes(canvas, traits, iris, hair, rng)
    _draw_nose(canvas, traits, skin)
    _draw_mouth(canvas, traits, lips, rng)
    _draw_mole(canvas, traits, skin)

    roll = rng.normal(0, 4)
    zoom = rng.uniform(0.96, 1.06)
    matrix = cv2.getRotationMatrix2D((_CANVAS / 2, _CANVAS / 2), roll, zoom)
    return cv2.warpAffine(canvas.image, matrix, (_CANVAS, _CANVAS), borderMode=cv2.BORDER_REPLICATE)


def _light(size: int, rng: np.random.Generator) -> Array:
    """A factor for each pixel and channel: light that comes from one side, and is not quite white."""
    ramp = np.linspace(-1, 1, size, dtype=np.float32)
    brightness = rng.uniform(0.85, 1.1)
    across = rng.normal(0, 0.1) * ramp
    down = rng.normal(0, 0.06) * ramp[:, None]
    tint = rng.uniform(0.96, 1.04, 3)
    return (brightness + across + down)[..., None] * tint


def _with_flaws(image: Array, rng: np.random.Generator) -> Array:
    """The image with a camera's noise, and perhaps one flaw of random strength."""
    size = len(image)
    lot = rng.integers(_LOTS)
    strength = rng.uniform(0.2, 1)
    noise = _USUAL_NOISE
    if lot in _BLURRED:
        image = cv2.GaussianBlur(image, (0, 0), strength * size / 9)
    elif lot == _DARK:
        image = image * (1 - 0.7 * strength)
        noise = 45 * strength
    elif lot == _COVERED:
        side = round(0.7 * strength * size)
        top, left = rng.integers(size - side, size=2)
        image[top : top + side, left : left + side] = rng.uniform(0, 255, 3)
    return image + noise * rng.standard_normal(image.shape, np.float32)


def draw_face(traits: Array, rng: np.random.Generator, size: int) -> Array:
    """One photograph of the person with these traits, as RGB bytes.

    About a third of the photographs are blurred, dark and noisy, or partly covered.
    """
    portrait = _portrait(traits, rng)
    image = cv2.resize(portrait, (size, size), interpolation=cv2.INTER_AREA).astype(np.float32)
    image *= _light(size, rng)
    return _with_flaws(image, rng).clip(0, 255).astype(np.uint8)
