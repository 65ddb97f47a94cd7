"""From a photograph to each crop that a run needs."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import FaceuqError, StrPath, check_choice
from ..io.hashing import short_hash
from ..records import Array, Faces, Status
from .crops import Crop, Location, are_landmarks, cut, fit, is_box, offset_from_template, width_and_height
from .decoding import UnusableImage, decode
from .detection import SURE, UPRIGHT, Detector, Scene, most_prominent

MISPLACED = 0.125  # of a crop's side: detected landmarks of aligned faces, profiles too, lie nearer the template
_SMALL_FACE = 0.25  # of the image's longer side: its landmarks are then sought again, close up


class Acquired(NamedTuple):
    """The crops of one face, and how it was found."""

    status: Status
    images: dict[Crop, Array]  # black after a failure
    photo: int = 0  # equal for two copies of one file
    boxes: tuple[Array, ...] = ()  # of all the faces that were detected, from left to right


def wants_template(recognizer: str | None, crop: Crop) -> bool:
    """Whether a recogniser of this name is known to need aligned faces. A `trained` one knows its user's own crops."""
    return crop.kind == "landmarks" and recognizer != "trained"


def offset(scene: Scene) -> float | None:
    """How far the face in a supposedly aligned crop is from its place. None if no face shows clearly."""
    if scene.turns:
        return np.inf if scene.score >= UPRIGHT else None
    if scene.score < SURE:
        return None
    return min(offset_from_template(face.landmarks, len(scene.image)) for face in scene.faces)


def _given_face(box: Array | None, landmarks: Array | None) -> tuple[Status, Location] | None:
    """Where a data set says that a face is, and whether by landmarks or by a box. None if it does not say."""
    if box is not None and not is_box(box):
        box = None
    if landmarks is not None and are_landmarks(landmarks):
        face = Location.of_landmarks(landmarks) if box is None else Location(box, landmarks)
        return Status.FROM_LANDMARKS, face
    if box is not None:
        return Status.FROM_BOX, Location.of_box(box)
    return None


def _lies_outside(face: Location, image: Array) -> bool:
    """Whether no part of the face's box is in the image."""
    starts_after_it = (face.corner >= width_and_height(image)).any()
    ends_before_it = (face.corner + face.sides <= 0).any()
    return bool(starts_after_it or ends_before_it)


def _is_misplaced(scene: Scene) -> bool:
    """Whether a supposedly aligned crop clearly shows its face somewhere else."""
    distance = offset(scene)
    return distance is not None and distance > MISPLACED


def _distinct(crops: Sequence[Crop]) -> tuple[Crop, ...]:
    return tuple(dict.fromkeys(crops))


class Acquirer:
    """Finds the face in a photograph, and cuts each of `crops` from it.

    It uses given landmarks, else a given box, else the image itself if that has the first crop's size, else detection.
    """

    def __init__(
        self, crops: Sequence[Crop], aligned: bool | None = None, detector: StrPath | bool | None = None
    ) -> None:
        """`aligned` says whether the images are crops already, and None leaves that to the data set or their size.

        `detector` is the detector's file, or True for the usual one. With False, given boxes are cut as they are.
        """
        check_choice("aligned", aligned, (None, True, False))
        self.crops = _distinct(crops)
        self.aligned = aligned
        self.detector = Detector(None if isinstance(detector, bool) else detector)
        self.refines_boxes = None if detector is None else bool(detector)  # None: nobody has said
        self.inspects = False  # whether to make sure of each image that it is upright, and that a crop is aligned

    def but(self, **changes: object) -> "Acquirer":
        """A copy with other values for these attributes."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        changed.crops = _distinct(changed.crops)
        return changed

    def settings(self) -> tuple[object, ...]:
        """All that decides where a face is found, for the key of a cache."""
        return self.crops[0], self.aligned, self.detector.sha256, bool(self.refines_boxes), self.inspects

    def failure(self, status: Status, photo: int = 0) -> Acquired:
        """Black crops, which stand in for a face that could not be acquired."""
        black = {crop: np.zeros((crop.size, crop.size, 3), np.uint8) for crop in self.crops}
        return Acquired(status, black, photo)

    def face(self, faces: Faces, row: int, rng: np.random.Generator | None = None) -> Acquired:
        """The face in one row of a table, or a failure. `rng` shifts box crops at random, for training."""
        assert faces.source is not None
        box = None if faces.boxes is None else faces.boxes[row]
        landmarks = None if faces.landmarks is None else faces.landmarks[row]
        try:
            data = faces.source.read(faces.names[row].as_py())
            acquired = self.image(decode(data, upright=faces.upright), box, landmarks, faces.aligned, rng)
        except UnusableImage as error:
            return self.failure(error.status)
        except FileNotFoundError:
            return self.failure(Status.MISSING_FILE)
        except OSError:
            return self.failure(Status.UNREADABLE)
        # One photograph may show several faces, which are no copies of each other.
        where = b"".join(part.tobytes() for part in (box, landmarks) if part is not None)
        return acquired._replace(photo=short_hash(data + where))

    def image(
        self,
        image: Array,
        box: Array | None = None,
        landmarks: Array | None = None,
        aligned: bool | None = None,
        rng: np.random.Generator | None = None,
    ) -> Acquired:
        """The face in a decoded image. `aligned` is what its data set says, and counts if the user says nothing."""
        given = None if self.aligned else _given_face(box, landmarks)
        if given is not None:
            status, face = given
            return self._at_given_place(image, status, face, rng)

        if self.aligned is not None:
            aligned = self.aligned
        side = self.crops[0].size
        has_crop_size = image.shape[:2] == (side, side)
        if aligned is None and has_crop_size:
            if self.inspects:
                scene = self.detector.scene(image)
                if _is_misplaced(scene):
                    return self._main_face(scene, rng)
            aligned = True
        if aligned:
            status = Status.ALREADY_ALIGNED if has_crop_size else Status.RESIZED_AS_ALIGNED
            return Acquired(status, {crop: fit(image, crop.size) for crop in self.crops})
        return self._main_face(self.detector.scene(image, thorough=self.inspects), rng)

    def chosen(self, image: Array, number: int) -> Acquired:
        """One of the faces in an image, counting from 1 at the left."""
        scene = self.detector.scene(image, thorough=self.inspects)
        if not 1 <= number <= len(scene.faces):
            raise FaceuqError(f"There is no face {number} in an image in which {len(scene.faces)} were found.")
        return Acquired(Status.DETECTED, self._cut_detected(scene, scene.faces[number - 1], rng=None))

    def _at_given_place(
        self, image: Array, status: Status, face: Location, rng: np.random.Generator | None
    ) -> Acquired:
        """The face whose place a data set gives. The detector may add the landmarks that a box lacks."""
        if status == Status.FROM_BOX and self.refines_boxes:
            found = self.detector.near(image, face)
            if found is not None:
                status = Status.DETECTED
                face = Location(face.box, found.landmarks)
        if _lies_outside(face, image):
            raise UnusableImage(Status.NO_FACE_FOUND)
        return Acquired(status, self._cut(image, face, rng, smooth=status != Status.FROM_LANDMARKS))

    def _main_face(self, scene: Scene, rng: np.random.Generator | None) -> Acquired:
        """The most prominent of the detected faces, or a failure if there is none."""
        if not scene.faces:
            return self.failure(Status.NO_FACE_FOUND)
        face, is_contested = most_prominent(scene)
        if is_contested:
            status = Status.ONE_OF_SEVERAL
        elif scene.turns:
            status = Status.TURNED_UPRIGHT
        else:
            status = Status.DETECTED
        boxes = tuple(each.box for each in scene.faces)
        return Acquired(status, self._cut_detected(scene, face, rng), boxes=boxes)

    def _cut_detected(self, scene: Scene, face: Location, rng: np.random.Generator | None) -> dict[Crop, Array]:
        if face.sides.max() < _SMALL_FACE * max(scene.image.shape):
            close_up = self.detector.near(scene.image, face)
            if close_up is not None:
                face = close_up
        return self._cut(scene.image, face, rng, smooth=True)

    def _cut(self, image: Array, face: Location, rng: np.random.Generator | None, smooth: bool) -> dict[Crop, Array]:
        return {crop: cut(image, face, crop, rng, smooth=smooth) for crop in self.crops}
