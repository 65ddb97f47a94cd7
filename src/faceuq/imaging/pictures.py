"""From a picture, in any form that a user has it, to its aligned face."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from .._compute.threads import in_threads
from ..errors import FaceuqError, StrPath, existing_file
from ..io.hashing import short_hash
from ..records import Array, Status, is_acquired
from .acquisition import Acquired, Acquirer
from .crops import Crop
from .decoding import UnusableImage, decode, from_pillow, read_file

WholePicture = StrPath | bytes | Array | Image.Image
"""A file, its bytes, a Pillow image, or a (height, width, 3) array of RGB bytes."""

_MOST_NAMED = 12  # faces of a group photograph


@dataclass(frozen=True)
class FaceIn:
    """One of the faces in a picture, counting from 1 at the left."""

    picture: WholePicture
    number: int


Picture = WholePicture | FaceIn


class Found(NamedTuple):
    """The face in a picture, and the picture's hash if it could be read."""

    sha256: str | None
    face: Acquired

    @property
    def problem(self) -> str | None:
        """Why there is no one face that is clearly meant."""
        if not is_acquired(self.face.status):
            return self.face.status.label
        if self.face.status == Status.ONE_OF_SEVERAL:
            return _several_faces(self.face.boxes)
        return None


def _several_faces(boxes: Sequence[Array]) -> str:
    places = []
    for number, (x, y, width, _) in enumerate(boxes[:_MOST_NAMED], start=1):
        places.append(f"{number} at x {x:.0f}, y {y:.0f}, {width:.0f} pixels wide")
    return f"several faces ({len(boxes)} found: {'; '.join(places)}), so say which is meant"


def whole(picture: Picture) -> WholePicture:
    """The picture itself, whether or not one of its faces is chosen."""
    return picture.picture if isinstance(picture, FaceIn) else picture


def _without_pillow(picture: Picture) -> Picture:
    """A Pillow image reads its file on first use, which two threads must not do at once."""
    image = whole(picture)
    if not isinstance(image, Image.Image):
        return picture
    array = from_pillow(image)
    return replace(picture, picture=array) if isinstance(picture, FaceIn) else array


def _load(picture: WholePicture) -> tuple[bytes, Array]:
    """The picture's bytes, and its pixels."""
    if isinstance(picture, np.ndarray):
        if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8 or not picture.size:
            raise FaceuqError(
                f"An image array must be (height, width, 3) RGB bytes, not {picture.shape} of {picture.dtype}."
            )
        return picture.tobytes(), np.ascontiguousarray(picture)
    if isinstance(picture, str | os.PathLike):
        picture = read_file(existing_file(picture, "image"))
    if not isinstance(picture, bytes):
        raise FaceuqError(f"An image is a path, bytes, a Pillow image or an array, not a {type(picture).__name__}.")
    return picture, decode(picture)


def find_faces(pictures: Sequence[Picture], acquirer: Acquirer) -> list[Found]:
    """One face for each picture."""

    def find(picture: Picture) -> Found:
        try:
            data, image = _load(whole(picture))
        except UnusableImage as error:
            return Found(None, acquirer.failure(error.status))
        face = acquirer.chosen(image, picture.number) if isinstance(picture, FaceIn) else acquirer.image(image)
        return Found(hashlib.sha256(data).hexdigest(), face._replace(photo=short_hash(data)))

    return in_threads(find, map(_without_pillow, pictures))


def align(picture: Picture, crop: Crop | None = None, *, detector: StrPath | None = None) -> Array:
    """The face in a photograph, upright and aligned, as (height, width, 3) RGB bytes.

    `crop` is a recogniser's, by default InsightFace's template at 112 pixels. `detector` is a YuNet file, by default
    the hub's. A photograph with no face, or with several that could be meant, is refused: choose one with `FaceIn`.
    """
    crop = crop or Crop()
    acquirer = Acquirer([crop], aligned=False, detector=detector).but(inspects=True)
    (found,) = find_faces([picture], acquirer)
    if found.problem:
        raise FaceuqError(f"The image cannot be aligned: {found.problem}.")
    return found.face.images[crop]
