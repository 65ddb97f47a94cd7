"""Finding faces with OpenCV's YuNet."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import FaceuqError, StrPath, existing_file
from ..io.hashing import file_sha256
from ..io.hub import YUNET
from ..records import Array
from .crops import Location, resize, width_and_height

_SIDES = (192, 640, 1280)  # a larger copy is searched only when the smaller shows no face, or only tiny ones
_TINY_FACE = 32  # pixels of such a copy: others of that size may have been missed
_BORDER = 32  # pixels around each copy, since YuNet misses a face that fills the frame
_FIRST_INPUT_SIZE = (320, 320)  # OpenCV asks for one, and each image then sets its own

# Where things stand in the row of numbers that YuNet gives for a face.
_CORNER = slice(0, 2)
_BOX_SIDES = slice(2, 4)
_LANDMARKS = slice(4, 14)
_SCORE = 14

# YuNet's scores. It finds most faces that are upside down too, with landmarks as if they were not.
_THRESHOLD = 0.7  # below this, it is no face
SURE = 0.88  # a clear face reaches this, and hardly any that lies on its side
UPRIGHT = 0.915  # and hardly any that is upside down reaches this
_TURNING_GAIN = 0.01  # by which a turned image must beat the image as it lies

# Quarter turns, in the order in which they are tried.
_UPSIDE_DOWN = (2,)
_ALL_TURNS = (2, 1, 3)

_NEARBY = 0.9  # of a known face's longer side: so far from its centre, it is sought again
_SAME_FACE_DIVISOR = 3  # a detection within a third of that reach is the same face

_CORNER_DISCOUNT = 8  # a face in the very corner counts as 1 / (1 + 8) of its area

_RIVAL_AREA = 1 / 3  # of the main face's, for a face that is wholly in the picture
_RIVAL_PROMINENCE = 0.5  # of the main face's, for any face

_LOG_LEVEL = threading.Lock()


@contextmanager
def _without_warnings() -> Iterator[None]:
    """OpenCV 5 warns about its own choice of engine each time that a network is made."""
    log = cv2.utils.logging
    with _LOG_LEVEL:
        before = log.getLogLevel()
        log.setLogLevel(min(before, log.LOG_LEVEL_ERROR))
        try:
            yield
        finally:
            log.setLogLevel(before)


class Scene(NamedTuple):
    """An image that was given these quarter turns, and the faces in it from left to right."""

    image: Array
    faces: list[Location]
    turns: int = 0

    @property
    def score(self) -> float:
        """The detector's confidence in the clearest face, or 0 if there is none."""
        return max((face.score for face in self.faces), default=0.0)


class Detector:
    """Finds faces and their five landmarks. Any number of threads can share one."""

    def __init__(self, weights: StrPath | None = None) -> None:
        """`weights` is a local file. With None or `"yunet"`, the model comes from the hub when first needed."""
        self.local: Path | None = None
        self.sha256 = YUNET.sha256
        if weights not in (None, "yunet"):
            self.local = existing_file(str(weights), "detector file")
            self.sha256 = file_sha256(self.local)
        self._idle: list[Any] = []  # a network serves one thread at a time

    def __getstate__(self) -> dict[str, Any]:
        """All but OpenCV's networks, which cannot be pickled."""
        return {"local": self.local, "sha256": self.sha256, "_idle": []}

    @cached_property
    def path(self) -> Path:
        """The model's file, downloaded if need be."""
        if self.local is not None:
            return self.local
        return YUNET.fetch(
            "detector=FILE (--detector for faceuq). It is needed to align the faces. If they are aligned crops after"
            " all, pass aligned=true. To cut given boxes as they are, which is less accurate, pass detector=false"
        )

    @cached_property
    def is_at_hand(self) -> bool:
        """Whether it can run without a download."""
        return bool(self.local or YUNET.cached())

    def _take_network(self) -> Any:
        """A network that no other thread is using."""
        with suppress(IndexError):
            return self._idle.pop()
        model = np.fromfile(self.path, np.uint8)
        no_configuration = np.empty(0, np.uint8)
        try:
            with _without_warnings():
                return cv2.FaceDetectorYN.create("onnx", model, no_configuration, _FIRST_INPUT_SIZE, _THRESHOLD)
        except cv2.error as error:
            raise FaceuqError(f"{self.path} is not a YuNet model. Use {YUNET.name}.") from error

    def _at_scale(self, image: Array, scale: float) -> list[Location]:
        """The faces that show in a copy at this scale, in the coordinates of the image itself."""
        small = cv2.cvtColor(resize(image, scale), cv2.COLOR_RGB2BGR)
        padded = cv2.copyMakeBorder(small, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_CONSTANT)
        network = self._take_network()
        network.setInputSize(width_and_height(padded))
        _, rows = network.detect(padded)
        self._idle.append(network)
        if rows is None:
            return []
        return [_location(row, scale) for row in rows]

    def _search(self, image: Array, largest_side: int) -> tuple[list[Location], int]:
        """The faces from left to right, and the side of the largest copy that was searched."""
        longest = max(image.shape[:2])
        faces: list[Location] = []
        for side in _SIDES:
            found = self._at_scale(image, side / longest)
            if found:
                faces = found
            largest_face = max((face.sides.max() for face in faces), default=0)
            shows_a_face_well = largest_face * side / longest >= _TINY_FACE
            if shows_a_face_well or side >= min(longest, largest_side):
                break
        return sorted(faces, key=lambda face: face.centre[0]), side

    def __call__(self, image: Array) -> list[Location]:
        """The faces in an image as it lies, from left to right."""
        faces, _ = self._search(image, max(_SIDES))
        return faces

    def scene(self, image: Array, thorough: bool = False) -> Scene:
        """The faces in an image, which is turned if they then show more clearly. `thorough` doubts a clear one too."""
        faces, side = self._search(image, max(_SIDES))
        given = Scene(image, faces)
        if given.score >= UPRIGHT and not thorough:
            return given
        worth_trying = _UPSIDE_DOWN if given.score >= SURE else _ALL_TURNS
        best = given
        for turns in worth_trying:
            view = np.ascontiguousarray(np.rot90(image, turns))
            faces, _ = self._search(view, side)
            turned = Scene(view, faces, turns)
            if turned.score >= max(SURE, given.score + _TURNING_GAIN, best.score):
                best = turned
            if best.score >= UPRIGHT:
                break
        return best

    def near(self, image: Array, face: Location) -> Location | None:
        """The detection that matches a known face, searched for around it at a size that suits the network."""
        reach = _NEARBY * face.sides.max()
        corner = np.maximum(face.centre - reach, 0).astype(int)
        left, top = corner
        right, bottom = (face.centre + reach).astype(int)
        region = image[top : max(top, bottom), left : max(left, right)]
        if not region.size:
            return None
        found = [_shifted(each, corner) for each in self(region)]
        close = [each for each in found if np.linalg.norm(each.centre - face.centre) < reach / _SAME_FACE_DIVISOR]
        return max(close, key=lambda each: each.sides.prod(), default=None)


def _location(row: Array, scale: float) -> Location:
    """A face from YuNet's row for a padded copy at this scale."""
    corner = (row[_CORNER] - _BORDER) / scale
    sides = row[_BOX_SIDES] / scale
    landmarks = (row[_LANDMARKS].reshape(5, 2) - _BORDER) / scale
    return Location(np.concatenate([corner, sides]), landmarks, float(row[_SCORE]))


def _shifted(face: Location, shift: Array) -> Location:
    """The same face, moved by this x and y."""
    box = np.concatenate([face.corner + shift, face.sides])
    return Location(box, face.landmarks + shift, face.score)


def most_prominent(scene: Scene) -> tuple[Location, bool]:
    """The largest face, with area discounted by distance from the centre, and whether another could be meant."""
    size = np.array(width_and_height(scene.image))
    corners = np.stack([face.corner for face in scene.faces])
    sides = np.stack([face.sides for face in scene.faces])
    areas = sides.prod(axis=1)
    off_centre = np.linalg.norm(2 * corners + sides - size, axis=1) / np.linalg.norm(size)  # 1 in a corner
    prominence = areas / (1 + _CORNER_DISCOUNT * off_centre**2)
    main = int(prominence.argmax())

    is_prominent = prominence > _RIVAL_PROMINENCE * prominence[main]
    is_large = areas > _RIVAL_AREA * areas[main]
    is_whole = ((corners >= 0) & (corners + sides <= size)).all(axis=1)
    could_be_meant = is_prominent | (is_whole & is_large)
    return scene.faces[main], bool(could_be_meant.sum() > 1)
