"""From a photograph to each crop that a run needs."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import FaceuqError, StrPath, check_choice
from ..io.hashing import short_hash
from ..records import Array, Faces, Status
from .crops import Crop, Location, are_landmarks, cut, fit, is_box, offset_from_template
from .decoding import UnusableImage, decode
from .detection import SURE, UPRIGHT, Detector, Scene, most_prominent

MISPLACED = 0.125  # of a crop's side: detected landmarks of aligned faces, profiles too, lie nearer the template
_SMALL_FACE = 0.25  # of the image's longer side: its landmarks are then sought again, close up


class Acquired(NamedTuple):
    """The crops of one face, and how it was found."""

    status: Status
    images: dict[Crop, Array]  # black after a failure
    photo: int = 0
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


class Acquirer:
    """Uses given landmarks, else a given box, else the image itself if it has the first crop's size, else detection."""

    def __init__(
        self, crops: Sequence[Crop], aligned: bool | None = None, detector: StrPath | bool | None = None
    ) -> None:
        """With `detector=False`, given boxes are cut as they are."""
        check_choice("aligned", aligned, (None, True, False))
        self.crops, self.aligned = tuple(dict.fromkeys(crops)), aligned
        self.detector = Detector(None if isinstance(detector, bool) else detector)
        self.refines_boxes = None if detector is None else bool(detector)  # None: nobody has said
        self.inspects = False  # whether to make sure of each image that it is upright, and that a crop is aligned

    def but(self, **changes: object) -> "Acquirer":
        """A copy with other values for these attributes."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        changed.crops = tuple(dict.fromkeys(changed.crops))
        return changed

    def settings(self) -> tuple[object, ...]:
        """All that decides where a face is found."""
        return self.crops[0], self.aligned, self.detector.sha256, bool(self.refines_boxes), self.inspects

    def failure(self, status: Status, photo: int = 0) -> Acquired:
        """What stands in for a face that could not be acquired."""
        return Acquired(status, {crop: np.zeros((crop.size, crop.size, 3), np.uint8) for crop in self.crops}, photo)

    def face(self, faces: Faces, row: int, rng: np.random.Generator | None = None) -> Acquired:
        """Row `row` of a table. `rng` shifts box crops at random, for training."""
        assert faces.source is not None
        try:
            data = faces.source.read(faces.names[row].as_py())
            box, landmarks = (None if column is None else column[row] for column in (faces.boxes, faces.landmarks))
            acquired = self.image(decode(data, faces.upright), box, landmarks, faces.aligned, rng)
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
        status, face = (Status.ALREADY_ALIGNED, None) if self.aligned else self._given(image, box, landmarks)
        if face is not None:
            return Acquired(status, self._cut(image, face, rng, smooth=status != Status.FROM_LANDMARKS))
        has_size = image.shape[:2] == (self.crops[0].size,) * 2
        stated = aligned if self.aligned is None else self.aligned
        if stated is None and has_size and self.inspects:
            scene = self.detector.scene(image)
            if (offset(scene) or 0) > MISPLACED:
                return self._main_face(scene, rng)
        if stated or (stated is None and has_size):
            status = Status.ALREADY_ALIGNED if has_size else Status.RESIZED_AS_ALIGNED
            return Acquired(status, {crop: fit(image, crop.size) for crop in self.crops})
        return self._main_face(self.detector.scene(image, self.inspects), rng)

    def chosen(self, image: Array, number: int) -> Acquired:
        """One of the faces in an image, counting from 1 at the left."""
        scene = self.detector.scene(image, self.inspects)
        if not 1 <= number <= len(scene.faces):
            raise FaceuqError(f"There is no face {number} in an image in which {len(scene.faces)} were found.")
        return Acquired(Status.DETECTED, self._cut_detected(scene, scene.faces[number - 1], None))

    def _main_face(self, scene: Scene, rng: np.random.Generator | None) -> Acquired:
        if not scene.faces:
            return self.failure(Status.NO_FACE_FOUND)
        face, contested = most_prominent(scene)
        status = Status.TURNED_UPRIGHT if scene.turns else Status.DETECTED
        boxes = tuple(each.box for each in scene.faces)
        return Acquired(
            Status.ONE_OF_SEVERAL if contested else status, self._cut_detected(scene, face, rng), boxes=boxes
        )

    def _cut_detected(self, scene: Scene, face: Location, rng: np.random.Generator | None) -> dict[Crop, Array]:
        if face.box[2:].max() < _SMALL_FACE * max(scene.image.shape):
            face = self.detector.near(scene.image, face) or face
        return self._cut(scene.image, face, rng, smooth=True)

    def _cut(self, image: Array, face: Location, rng: np.random.Generator | None, smooth: bool) -> dict[Crop, Array]:
        return {crop: cut(image, face, crop, rng, smooth) for crop in self.crops}

    def _given(self, image: Array, box: Array | None, landmarks: Array | None) -> tuple[Status, Location | None]:
        if box is not None and not is_box(box):
            box = None
        if landmarks is not None and are_landmarks(landmarks):
            status, face = (
                Status.FROM_LANDMARKS,
                Location.of_landmarks(landmarks) if box is None else Location(box, landmarks),
            )
        elif box is not None:
            status, face = Status.FROM_BOX, Location.of_box(box)
            if self.refines_boxes and (found := self.detector.near(image, face)):
                status, face = Status.DETECTED, Location(box, found.landmarks)
        else:
            return Status.DETECTED, None
        if (face.box[:2] >= image.shape[1::-1]).any() or (face.box[:2] + face.box[2:] <= 0).any():
            raise UnusableImage(Status.NO_FACE_FOUND)
        return status, face
