"""Finding faces with OpenCV's YuNet."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..arrays import Array
from ..errors import FaceuqError, StrPath, existing_file
from ..hashing import file_sha256
from ..io.hub import YUNET
from .crops import Location, resize

_SIDES = (192, 640, 1280)  # a larger copy is searched only when the smaller shows no face
_BORDER = 32  # YuNet misses a face that fills the frame
_THRESHOLD = 0.7


class Detector:
    def __init__(self, weights: StrPath | None = None) -> None:
        """`weights` is a local file. With None or `"yunet"`, the model comes from the hub when first needed."""
        self.local = None if weights in (None, "yunet") else existing_file(str(weights), "detector file")
        self.sha256 = file_sha256(self.local) if self.local else YUNET.sha256
        self._idle: list[Any] = []  # a network serves one thread at a time

    def __getstate__(self) -> dict[str, Any]:
        return {"local": self.local, "sha256": self.sha256, "_idle": []}

    @cached_property
    def path(self) -> Path:
        return self.local or YUNET.fetch(
            "detector=FILE (--detector for faceuq). If the images are aligned crops, pass aligned=true"
        )

    def _take_network(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return cv2.FaceDetectorYN.create(
                "onnx", np.fromfile(self.path, np.uint8), np.empty(0, np.uint8), (320, 320), _THRESHOLD
            )
        except cv2.error as error:
            raise FaceuqError(f"{self.path} is not a YuNet model. Use {YUNET.name}.") from error

    def __call__(self, image: Array) -> list[Location]:
        longest, network = max(image.shape[:2]), self._take_network()
        for side in _SIDES:
            small = resize(image, side / longest)
            padded = cv2.copyMakeBorder(cv2.cvtColor(small, cv2.COLOR_RGB2BGR), *[_BORDER] * 4, cv2.BORDER_CONSTANT)
            network.setInputSize(padded.shape[1::-1])
            rows = network.detect(padded)[1]
            if rows is not None or side >= longest:
                break
        self._idle.append(network)
        faces = []
        for row in [] if rows is None else rows:
            points = (row[:14].reshape(7, 2) - _BORDER) * longest / side
            faces.append(Location(np.concatenate([points[0], row[2:4] * longest / side]), points[2:]))
        return faces

    def near(self, image: Array, face: Location) -> Location | None:
        """The detection that matches a known face, searched for around it at a size that suits the network."""
        reach = 0.9 * face.box[2:].max()
        left, top = corner = np.maximum(face.centre - reach, 0).astype(int)
        right, bottom = (face.centre + reach).astype(int)
        region = image[top : max(top, bottom), left : max(left, right)]
        found = [
            Location(each.box + np.append(corner, (0, 0)), each.landmarks + corner)
            for each in (self(region) if region.size else [])
        ]
        close = [each for each in found if np.linalg.norm(each.centre - face.centre) < reach / 3]
        return max(close, key=lambda each: each.box[2:].prod(), default=None)


def most_prominent(faces: list[Location], image: Array) -> tuple[Location, bool]:
    """The face with the greatest area, discounted by its distance from the centre, and whether another comes close."""
    middle, radius = np.array(image.shape[1::-1]) / 2, np.hypot(*image.shape[:2]) / 2
    prominence = np.array(
        [face.box[2:].prod() / (1 + 8 * (np.linalg.norm(face.centre - middle) / radius) ** 2) for face in faces]
    )
    return faces[int(prominence.argmax())], bool((prominence > prominence.max() / 2).sum() > 1)
