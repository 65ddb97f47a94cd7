"""From a picture, in any form that a user has it, to a face that a verifier can judge."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from .._compute.arrays import unit_rows
from .._compute.precision import precision
from .._compute.threads import in_threads
from ..errors import FaceuqError, StrPath, existing_file
from ..estimators import Observer
from ..imaging.acquisition import Acquirer, wants_template
from ..imaging.copies import thumbnail
from ..imaging.decoding import UnusableImage, decode, from_pillow, read_file
from ..records import Array, Status, is_acquired
from .judging import is_familiar
from .parts import Parts

WholePicture = StrPath | bytes | Array | Image.Image
"""A file, its bytes, a Pillow image, or a (height, width, 3) array of RGB bytes."""

_BATCH = 64
_MOST_NAMED = 12  # faces of a group photograph


@dataclass(frozen=True)
class FaceIn:
    """One of the faces in a picture, counting from 1 at the left."""

    picture: WholePicture
    number: int


Picture = WholePicture | FaceIn


class Face(NamedTuple):
    """`problem` says why the face cannot carry a decision. A face that was not acquired has no measurements."""

    sha256: str | None
    problem: str | None
    quality: float | None = None
    crop: Array | None = None
    unit: torch.Tensor | None = None
    std: torch.Tensor | None = None
    descriptor: torch.Tensor | None = None
    thumbnail: Array | None = None
    bystanders: int = 0  # other faces in the picture, too small or too far out to be meant


def _without_pillow(picture: Picture) -> Picture:
    """A Pillow image reads its file on first use, which two threads must not do at once."""
    if isinstance(picture, FaceIn) and isinstance(picture.picture, Image.Image):
        return replace(picture, picture=from_pillow(picture.picture))
    return from_pillow(picture) if isinstance(picture, Image.Image) else picture


def _load(picture: object) -> tuple[str, Array]:
    if isinstance(picture, np.ndarray):
        if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8 or not picture.size:
            raise FaceuqError(
                f"An image array must be (height, width, 3) RGB bytes, not {picture.shape} of {picture.dtype}."
            )
        return hashlib.sha256(picture.tobytes()).hexdigest(), np.ascontiguousarray(picture)
    data = picture if isinstance(picture, bytes) else read_file(existing_file(picture, "image"))  # type: ignore[arg-type]
    return hashlib.sha256(data).hexdigest(), decode(data)


def _several_faces(boxes: Sequence[Array]) -> str:
    places = [
        f"{number} at x {x:.0f}, y {y:.0f}, {width:.0f} pixels wide"
        for number, (x, y, width, _) in enumerate(boxes[:_MOST_NAMED], start=1)
    ]
    return f"several faces ({len(boxes)} found: {'; '.join(places)}), so say which is meant"


class Examiner:
    """Finds, embeds and assesses faces. Any number of threads can share one."""

    def __init__(self, parts: Parts, detector: StrPath | None, aligned: bool | None, device: torch.device) -> None:
        assert parts.recognizer is not None
        assert parts.probe is not None
        self._parts, self._device = parts, device
        self._probe = parts.probe.to(device)
        self._observer = Observer(parts.recognizer, mirror=parts.settings.mirror)
        self.acquirer = Acquirer([parts.recognizer.crop], aligned, detector or parts.detector)
        # There are no other pictures to learn from, so each is looked at closely.
        if wants_template(parts.settings.recognizer, parts.recognizer.crop):
            self.acquirer.inspects = self.acquirer.detector.is_at_hand

    def __call__(self, pictures: Sequence[Picture], keep_crops: bool = False) -> list[Face]:
        """One face for each picture."""
        faces = []
        for start in range(0, len(pictures), _BATCH):
            batch = self._measure(in_threads(self._acquire, map(_without_pillow, pictures[start : start + _BATCH])))
            faces += batch if keep_crops else [face._replace(crop=None) for face in batch]
        return faces

    def _acquire(self, picture: Picture) -> Face:
        try:
            digest, image = _load(picture.picture if isinstance(picture, FaceIn) else picture)
        except UnusableImage as error:
            return Face(None, error.status.label)
        if isinstance(picture, FaceIn):
            acquired = self.acquirer.chosen(image, picture.number)
        else:
            acquired = self.acquirer.image(image)
        if not is_acquired(acquired.status):
            return Face(digest, acquired.status.label)
        crop = acquired.images[self._observer.crop]
        face = Face(digest, None, crop=crop, thumbnail=thumbnail(crop))
        if acquired.status == Status.ONE_OF_SEVERAL:
            return face._replace(problem=_several_faces(acquired.boxes))
        return face._replace(bystanders=len(acquired.boxes[1:]))

    @torch.no_grad()
    def _measure(self, faces: list[Face]) -> list[Face]:
        crops = {at: face.crop for at, face in enumerate(faces) if face.crop is not None}
        if not crops:
            return faces
        images = torch.from_numpy(np.stack(list(crops.values()))).to(self._device)
        with precision(self._device):
            seen = self._observer({self._observer.crop: images}, stages=True)
            descriptors, units, std = self._probe(seen).cpu(), unit_rows(seen.embeddings).cpu(), seen.std.cpu()
        described = self._probe.split(descriptors)
        familiar = is_familiar(self._parts, described)
        for row, at in enumerate(crops):
            strange = None if familiar[row] else "unlike the upright, aligned faces that the verifier was fitted on"
            faces[at] = faces[at]._replace(
                problem=faces[at].problem or strange,
                quality=float(described.quality[row]),
                unit=units[row],
                std=std[row],
                descriptor=descriptors[row],
            )
        return faces
