"""From a photograph to each crop that a run needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import StrPath, check_choice
from ..hashing import short_hash
from ..records import Faces
from .crops import Crop, Location, cut, fit
from .decoding import decode
from .detection import Detector, most_prominent
from .status import Status, UnusableImage

_SMALL_FACE = 0.25  # of the image's longer side: its landmarks are then sought again, close up


class Acquired(NamedTuple):
    status: Status
    images: dict[Crop, Array]  # black after a failure
    photo: int = 0


class Acquirer:
    """Uses given landmarks, else a given box, else the image itself if it has the first crop's size, else detection."""

    def __init__(self, crops: Sequence[Crop], aligned: bool | None = None, detector: StrPath | None = None) -> None:
        check_choice("aligned", aligned, (None, True, False))
        self.crops, self.aligned = tuple(dict.fromkeys(crops)), aligned
        self.detector, self.refines_boxes = Detector(detector), detector is not None

    def settings(self) -> tuple[object, ...]:
        """All that decides where a face is found."""
        return self.crops[0], self.aligned, self.detector.sha256, self.refines_boxes

    def failure(self, status: Status, photo: int = 0) -> Acquired:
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
        status, face = (Status.ALREADY_ALIGNED, None) if self.aligned else self._given(image, box, landmarks)
        if face is None:
            has_size = image.shape[:2] == (self.crops[0].size,) * 2
            if next(choice for choice in (self.aligned, aligned, has_size) if choice is not None):
                status = Status.ALREADY_ALIGNED if has_size else Status.RESIZED_AS_ALIGNED
                return Acquired(status, {crop: fit(image, crop.size) for crop in self.crops})
            found = self.detector(image)
            if not found:
                return self.failure(Status.NO_FACE_FOUND)
            face, contested = most_prominent(found, image)
            status = Status.ONE_OF_SEVERAL if contested else Status.DETECTED
            if face.box[2:].max() < _SMALL_FACE * max(image.shape):
                face = self.detector.near(image, face) or face
        return Acquired(
            status, {crop: cut(image, face, crop, rng, smooth=status != Status.FROM_LANDMARKS) for crop in self.crops}
        )

    def _given(self, image: Array, box: Array | None, landmarks: Array | None) -> tuple[Status, Location | None]:
        if box is not None and not (np.isfinite(box).all() and (box[2:] > 0).all()):
            box = None
        if landmarks is not None and np.isfinite(landmarks).all() and np.ptp(landmarks, axis=0).any():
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
