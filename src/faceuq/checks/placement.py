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
from ..records import Faces
from .sampling import SEED

_SAMPLE = 48
_FEW = 500  # faces: in so small a set each one counts, and all are looked at
_LEAST_SEEN = 5  # faces, to say anything about the rest
_STRAY_SHARE = 0.1  # of given places that may lie outside their image
_ASTRAY = {"landmarks": 0.1, "boxes": 0.25}  # from the detected points, as a share of the face's size
_UNALIGNED = 0.0625  # the median offset, as a share of the crop: 0.02 for aligned faces, and 0.04 for profiles


def _given(faces: Faces, row: int) -> Location | None:
    if faces.landmarks is not None and are_landmarks(faces.landmarks[row]):
        return Location.of_landmarks(faces.landmarks[row])
    if faces.boxes is not None and is_box(faces.boxes[row]):
        return Location.of_box(faces.boxes[row])
    return None


class _Seen(NamedTuple):
    """What one picture shows. An offset is None where it was not, or could not be, measured."""

    name: str
    is_given: bool = False
    is_outside: bool = False
    given_offset: float | None = None
    crop_offset: float | None = None
    is_turned: bool = False


def _look(faces: Faces, acquirer: Acquirer, row: int) -> _Seen:
    assert faces.source is not None
    name, given, detects = faces.names[row].as_py(), _given(faces, row), acquirer.detector.is_at_hand
    try:
        image = decode(faces.source.read(name), faces.upright)
    except (OSError, UnusableImage):  # it is reported when all faces are measured
        return _Seen(name)
    if given is not None:
        is_outside = bool(((given.centre < 0) | (given.centre > image.shape[1::-1])).any())
        if is_outside or not detects:
            return _Seen(name, True, is_outside)
        found = acquirer.detector.near(image, given)
        if found is None:  # a poor face, unless a clear one shows elsewhere
            is_elsewhere = offset(acquirer.detector.scene(image)) is not None
            return _Seen(name, True, given_offset=np.inf if is_elsewhere else None)
        distance = np.linalg.norm(found.landmarks - given.landmarks, axis=1).mean() / given.box[2:].max()
        return _Seen(name, True, given_offset=float(distance))
    if not detects:
        return _Seen(name)
    scene = acquirer.detector.scene(image)
    if acquirer.aligned is None and image.shape[:2] == (acquirer.crops[0].size,) * 2:
        return _Seen(name, crop_offset=offset(scene))
    return _Seen(name, is_turned=bool(scene.turns) and scene.score >= UPRIGHT)


def _refuse_wrong_places(seen: list[_Seen], what: str) -> None:
    remedy = "Check that they are in pixels of these very images, with x before y, and that a box is x y width height."
    given = [each for each in seen if each.is_given]
    outside = [each.name for each in given if each.is_outside]
    if len(outside) > max(1, _STRAY_SHARE * len(given)):
        raise FaceuqError(f"Many of the {what} lie outside their image, as in {outside[0]}. {remedy}")
    measured = [each for each in given if each.given_offset is not None]
    astray = [each.name for each in measured if (each.given_offset or 0) > _ASTRAY[what]]
    if len(astray) >= _LEAST_SEEN and 2 * len(astray) > len(given):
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
    rows = np.random.default_rng(SEED).choice(len(faces), len(faces) if len(faces) <= _FEW else _SAMPLE, replace=False)
    seen = in_threads(partial(_look, faces, acquirer), rows.tolist())
    _refuse_wrong_places(seen, "boxes" if faces.landmarks is None else "landmarks")
    offsets = [each.crop_offset for each in seen if each.crop_offset is not None and wants_template]
    is_irregular = (wants_template and any(each.is_turned for each in seen)) or max(offsets, default=0) > MISPLACED
    if len(offsets) >= _LEAST_SEEN and np.median(offsets) > _UNALIGNED:
        note = "The images have the recogniser's input size but are not upright, aligned faces, so they were aligned."
        return acquirer.but(aligned=False, inspects=is_irregular), [note]
    return acquirer.but(inspects=is_irregular), []
