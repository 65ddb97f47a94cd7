"""Finding faces with OpenCV's YuNet."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import FaceuqError, StrPath, existing_file
from ..io.hashing import file_sha256
from ..io.hub import YUNET
from ..records import Array
from .crops import Location, resize

_SIDES = (192, 640, 1280)  # a larger copy is searched only when the smaller shows no face, or only tiny ones
_TINY_FACE = 32  # pixels of such a copy: others of that size may have been missed
_BORDER = 32  # YuNet misses a face that fills the frame

# YuNet's scores. It finds most faces that are upside down too, with landmarks as if they were not.
_THRESHOLD = 0.7
SURE = 0.88  # a clear face reaches this, and hardly any that lies on its side
UPRIGHT = 0.915  # and hardly any that is upside down reaches this
_TURNING_GAIN = 0.01

_RIVAL_AREA = 1 / 3  # of the main face's, for a face that is wholly in the picture
_RIVAL_PROMINENCE = 0.5  # of the main face's, for any face


class Scene(NamedTuple):
    """An image that was given these quarter turns, and the faces in it from left to right."""

    image: Array
    faces: list[Location]
    turns: int = 0

    @property
    def score(self) -> float:
        """The best face's."""
        return max((face.score for face in self.faces), default=0.0)


class Detector:
    """Any number of threads can share one."""

    def __init__(self, weights: StrPath | None = None) -> None:
        """`weights` is a local file. With None or `"yunet"`, the model comes from the hub when first needed."""
        self.local = None if weights in (None, "yunet") else existing_file(str(weights), "detector file")
        self.sha256 = file_sha256(self.local) if self.local else YUNET.sha256
        self._idle: list[Any] = []  # a network serves one thread at a time

    def __getstate__(self) -> dict[str, Any]:
        return {"local": self.local, "sha256": self.sha256, "_idle": []}

    @cached_property
    def path(self) -> Path:
        """The model's file, downloaded if need be."""
        return self.local or YUNET.fetch(
            "detector=FILE (--detector for faceuq). It is needed to align the faces. If they are aligned crops after"
            " all, pass aligned=true. To cut given boxes as they are, which is less accurate, pass detector=false"
        )

    @cached_property
    def is_at_hand(self) -> bool:
        """Whether it can run without a download."""
        return bool(self.local or YUNET.cached())

    def _take_network(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return cv2.FaceDetectorYN.create(
                "onnx", np.fromfile(self.path, np.uint8), np.empty(0, np.uint8), (320, 320), _THRESHOLD
            )
        except cv2.error as error:
            raise FaceuqError(f"{self.path} is not a YuNet model. Use {YUNET.name}.") from error

    def _at_scale(self, image: Array, scale: float) -> list[Location]:
        small = cv2.cvtColor(resize(image, scale), cv2.COLOR_RGB2BGR)
        padded = cv2.copyMakeBorder(small, *[_BORDER] * 4, cv2.BORDER_CONSTANT)
        network = self._take_network()
        network.setInputSize(padded.shape[1::-1])
        rows = network.detect(padded)[1]
        self._idle.append(network)
        faces = []
        for row in [] if rows is None else rows:
            points = (row[:14].reshape(7, 2) - _BORDER) / scale
            faces.append(Location(np.concatenate([points[0], row[2:4] / scale]), points[2:], float(row[14])))
        return faces

    def _search(self, image: Array, largest_side: int) -> tuple[list[Location], int]:
        """The faces from left to right, and the side of the largest copy that was searched."""
        longest = max(image.shape[:2])
        faces: list[Location] = []
        for side in _SIDES:
            faces = self._at_scale(image, side / longest) or faces
            widest = max((face.box[2:].max() for face in faces), default=0)
            if side >= min(longest, largest_side) or widest * side / longest >= _TINY_FACE:
                break
        return sorted(faces, key=lambda face: face.centre[0]), side

    def __call__(self, image: Array) -> list[Location]:
        """The faces in an image as it lies, from left to right."""
        return self._search(image, _SIDES[-1])[0]

    def scene(self, image: Array, thorough: bool = False) -> Scene:
        """The faces in an image, which is turned if they then show more clearly. `thorough` doubts a clear one too."""
        faces, side = self._search(image, _SIDES[-1])
        best = given = Scene(image, faces)
        if given.score >= UPRIGHT and not thorough:
            return given
        for turns in (2,) if given.score >= SURE else (2, 1, 3):
            view = np.ascontiguousarray(np.rot90(image, turns))
            turned = Scene(view, self._search(view, side)[0], turns)
            if turned.score >= max(SURE, given.score + _TURNING_GAIN, best.score):
                best = turned
            if best.score >= UPRIGHT:
                break
        return best

    def near(self, image: Array, face: Location) -> Location | None:
        """The detection that matches a known face, searched for around it at a size that suits the network."""
        reach = 0.9 * face.box[2:].max()
        left, top = corner = np.maximum(face.centre - reach, 0).astype(int)
        right, bottom = (face.centre + reach).astype(int)
        region = image[top : max(top, bottom), left : max(left, right)]
        found = [
            Location(each.box + np.append(corner, (0, 0)), each.landmarks + corner, each.score)
            for each in (self(region) if region.size else [])
        ]
        close = [each for each in found if np.linalg.norm(each.centre - face.centre) < reach / 3]
        return max(close, key=lambda each: each.box[2:].prod(), default=None)


def most_prominent(scene: Scene) -> tuple[Location, bool]:
    """The largest face, with area discounted by distance from the centre, and whether another could be meant."""
    size = np.array(scene.image.shape[1::-1])
    boxes = np.stack([face.box for face in scene.faces])
    corners, sides = boxes[:, :2], boxes[:, 2:]
    areas = sides.prod(axis=1)
    off_centre = np.linalg.norm(2 * corners + sides - size, axis=1) / np.linalg.norm(size)
    prominence = areas / (1 + 8 * off_centre**2)
    main = int(prominence.argmax())
    is_whole = ((corners >= 0) & (corners + sides <= size)).all(axis=1)
    could_be_meant = (prominence > _RIVAL_PROMINENCE * prominence[main]) | (
        is_whole & (areas > _RIVAL_AREA * areas[main])
    )
    return scene.faces[main], bool(could_be_meant.sum() > 1)
