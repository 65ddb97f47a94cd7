"""Whether the faces are where the input says that they are."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._compute.threads import in_threads
from ..errors import FaceuqError
from ..imaging.acquisition import MISPLACED, Acquirer, offset
from ..imaging.crops import Location, are_landmarks, is_box
from ..imaging.decoding import UnusableImage, decode
from ..imaging.detection import UPRIGHT
from ..records import Array, Faces
from .sampling import SEED

_SAMPLE = 48  # faces that are looked at
_FEW = 500  # faces: in so small a set each one counts, and all are looked at
_LEAST_SEEN = 5  # faces, to say anything about the rest
_STRAY_SHARE = 0.1  # of given places that may lie outside their image
_ASTRAY = {"landmarks": 0.1, "boxes": 0.25}  # from the detected points, as a share of the face's size
_UNALIGNED = 0.0625  # the median offset, as a share of the crop: 0.02 for aligned faces, and 0.04 for profiles


class _Seen(NamedTuple):
    """What one picture shows. An offset is None where it was not, or could not be, measured."""

    name: str
    is_given: bool = False  # the input says where the face is
    is_outside: bool = False  # and that place is not in the image
    given_offset: float | None = None  # from that place to the detected face
    crop_offset: float | None = None  # in an image of the input size, from an aligned face to the detected one
    is_turned: bool = False  # the detector finds a clear face only once the image is turned


def _given_location(faces: Faces, row: int) -> Location | None:
    """Where the input says that this face is, if it does."""
    if faces.landmarks is not None and are_landmarks(faces.landmarks[row]):
        return Location.of_landmarks(faces.landmarks[row])
    if faces.boxes is not None and is_box(faces.boxes[row]):
        return Location.of_box(faces.boxes[row])
    return None


def _look(faces: Faces, acquirer: Acquirer, row: int) -> _Seen:
    assert faces.source is not None
    name = faces.names[row].as_py()
    given = _given_location(faces, row)
    try:
        image = decode(faces.source.read(name), faces.upright)
    except (OSError, UnusableImage):  # it is reported when all faces are measured
        return _Seen(name)
    if given is None:
        return _look_for_a_face(name, image, acquirer)
    return _look_at_given_place(name, image, given, acquirer)


def _look_for_a_face(name: str, image: Array, acquirer: Acquirer) -> _Seen:
    if not acquirer.detector.is_at_hand:
        return _Seen(name)
    scene = acquirer.detector.scene(image)
    size = acquirer.crops[0].size
    is_taken_as_aligned = acquirer.aligned is None and image.shape[:2] == (size, size)
    if is_taken_as_aligned:
        return _Seen(name, crop_offset=offset(scene))
    return _Seen(name, is_turned=bool(scene.turns) and scene.score >= UPRIGHT)


def _look_at_given_place(name: str, image: Array, given: Location, acquirer: Acquirer) -> _Seen:
    height, width = image.shape[:2]
    if (given.centre < 0).any() or (given.centre > (width, height)).any():
        return _Seen(name, is_given=True, is_outside=True)
    if not acquirer.detector.is_at_hand:
        return _Seen(name, is_given=True)
    return _Seen(name, is_given=True, given_offset=_given_offset(image, given, acquirer))


def _given_offset(image: Array, given: Location, acquirer: Acquirer) -> float | None:
    """How far the detected landmarks lie from the given ones, as a share of the face's size.

    It is infinite if a clear face shows only elsewhere, and None if none shows at all, as with a poor face.
    """
    found = acquirer.detector.near(image, given)
    if found is None:
        is_elsewhere = offset(acquirer.detector.scene(image)) is not None
        return np.inf if is_elsewhere else None
    distance = np.linalg.norm(found.landmarks - given.landmarks, axis=1).mean()
    face_size = given.box[2:].max()
    return float(distance / face_size)


def _look_at_a_sample(faces: Faces, acquirer: Acquirer) -> list[_Seen]:
    count = len(faces) if len(faces) <= _FEW else _SAMPLE
    rows = np.random.default_rng(SEED).choice(len(faces), count, replace=False)
    return in_threads(partial(_look, faces, acquirer), rows.tolist())


def _refuse_wrong_places(seen: list[_Seen], what: str) -> None:
    """Stop if the given "landmarks" or "boxes" are often outside their image, or mostly off its face."""
    remedy = "Check that they are in pixels of these very images, with x before y, and that a box is x y width height."
    given = [each for each in seen if each.is_given]
    outside = [each.name for each in given if each.is_outside]
    if len(outside) > max(1, _STRAY_SHARE * len(given)):
        raise FaceuqError(f"Many of the {what} lie outside their image, as in {outside[0]}. {remedy}")
    astray = [each.name for each in given if each.given_offset is not None and each.given_offset > _ASTRAY[what]]
    if len(astray) >= _LEAST_SEEN and len(astray) > len(given) / 2:
        raise FaceuqError(
            f"Most of the {what} do not lie on the upright face in their image, as in {astray[0]}. {remedy}"
        )


def check_placement(faces: Faces, acquirer: Acquirer, wants_template: bool) -> tuple[Acquirer, list[str]]:
    """The acquirer that suits these images, and notes. A detector is used only if it needs no download.

    `wants_template` says that the recogniser was trained on faces that were aligned by their landmarks.
    """
    if acquirer.aligned or faces.aligned:
        return acquirer, []
    if not acquirer.detector.is_at_hand and faces.landmarks is None and faces.boxes is None:
        return acquirer, []
    seen = _look_at_a_sample(faces, acquirer)
    _refuse_wrong_places(seen, "boxes" if faces.landmarks is None else "landmarks")
    if not wants_template:
        return acquirer.but(inspects=False), []

    offsets = [each.crop_offset for each in seen if each.crop_offset is not None]
    is_irregular = any(each.is_turned for each in seen) or max(offsets, default=0) > MISPLACED
    if len(offsets) >= _LEAST_SEEN and np.median(offsets) > _UNALIGNED:
        note = "The images have the recogniser's input size but are not upright, aligned faces, so they were aligned."
        return acquirer.but(aligned=False, inspects=is_irregular), [note]
    return acquirer.but(inspects=is_irregular), []
