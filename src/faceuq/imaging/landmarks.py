"""Whether five points form a face."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..errors import FaceuqError
from ..records import Array
from .crops import TEMPLATE

_SAMPLE = 2000  # faces, from which a whole file is judged
_CLEAR_FACE = 0.5  # of misfit: frontal faces have about 0.1, and detected profiles 0.4
_NO_FACE = 0.75  # a profile with one eye behind the other has 0.7, and random points about 0.9
_STRAY_SHARE = 0.05  # of faces, whose points a detector may have got wholly wrong
_LEAST_PIXELS = 2.0  # from the points' centre; coordinates from 0 to 1 have less
_MOST_TILT = np.pi / 4  # of an upright face: halfway to lying on its side
_SWAPPED_SIDES = [1, 0, 2, 4, 3]  # the two eyes change places, and so do the corners of the mouth


def _centred(points: Array) -> Array:
    """Points around their own centre, as complex numbers, in which a similarity transform is a product."""
    plane = points[..., 0] + 1j * points[..., 1]
    return plane - plane.mean(axis=-1, keepdims=True)


def misfit(landmarks: Array) -> Array:
    """For (..., 5, 2) points, the share of their spread that no turned and scaled template explains: 0 to 1."""
    given = _centred(landmarks)
    template = _centred(TEMPLATE)
    size = np.linalg.norm(given, axis=-1) * np.linalg.norm(template)
    agreement = np.abs(given @ template.conj()) / np.maximum(size, np.finfo(np.float32).tiny)
    return np.sqrt(np.maximum(1 - agreement**2, 0))


def _readings(values: Array) -> Iterator[Array]:
    """The ways in which tools order ten numbers. Left and right can be the viewer's or the person's."""
    by_point = values.reshape(-1, 5, 2)
    by_axis = values.reshape(-1, 2, 5).transpose(0, 2, 1)
    for points in (by_point, by_axis, by_point[..., ::-1], by_axis[..., ::-1]):
        yield points
        yield points[:, _SWAPPED_SIDES]


def _is_upright(landmarks: Array) -> bool:
    """Most eyes are above their mouths. Points with x and y exchanged lie on their side."""
    turns = _centred(landmarks) @ _centred(TEMPLATE).conj()
    return bool(np.median(np.abs(np.angle(turns))) < _MOST_TILT)


def _order(sample: Array) -> int:
    """Which of the readings to take: the first, unless it is in doubt and another clearly shows upright faces."""
    for number, points in enumerate(_readings(sample)):
        shows_faces = np.median(misfit(points)) < _CLEAR_FACE
        if shows_faces and (number == 0 or _is_upright(points)):
            return number
    return 0


def in_template_order(values: Array, source: object) -> Array:
    """(n, 5, 2) points from (n, 10) numbers, in the order in which they form faces. Errors name the `source`."""
    is_given = np.isfinite(values).all(axis=1) & (np.ptp(values, axis=1) > 0)
    given = np.flatnonzero(is_given)
    if not len(given):
        return values.reshape(-1, 5, 2)
    step = max(1, len(given) // _SAMPLE)
    sampled = given[::step]
    order = _order(values[sampled])
    landmarks = next(islice(_readings(values), order, None))
    _refuse_non_faces(landmarks[sampled], source)
    return np.ascontiguousarray(landmarks)


def _refuse_non_faces(landmarks: Array, source: object) -> None:
    """Refuse points that often form no face, or that are not measured in pixels."""
    stray_share = np.mean(misfit(landmarks) > _NO_FACE)
    if stray_share > _STRAY_SHARE:
        raise FaceuqError(
            f"The landmarks in {source} do not form faces. Give x and y, in pixels, of the eye on the image's left,"
            " the other eye, the nose, and the left and the right corner of the mouth."
        )
    usual_distance = np.median(np.abs(_centred(landmarks)))
    if usual_distance < _LEAST_PIXELS:
        raise FaceuqError(f"The landmarks in {source} span less than a few pixels. Give them in pixels.")
