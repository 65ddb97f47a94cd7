"""InsightFace's verification packs, such as `lfw.bin` and `agedb_30.bin`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.hashing import file_stamp
from faceuq.io.pickles import load_pickle
from faceuq.pairs.protocols import infer_people
from faceuq.records import Array, DataSet, Faces, Pairs

from .base import FaceDataModule
from .names import row_names

_FOLDS = 10


@dataclass(frozen=True)
class _Images:
    """A pack's images in memory, as an `ImageSource`. An image's name is its position."""

    location: str
    images: list[bytes]

    def read(self, name: str) -> bytes:
        """The encoded image."""
        return self.images[int(name)]

    def stamps(self, names: Sequence[str]) -> Iterator[str]:
        """The pack's own stamp for each image, since they all change with it."""
        return repeat(file_stamp(self.location), len(names))


def _is_label(value: object) -> bool:
    return isinstance(value, int | np.generic) and value in (0, 1)


def _is_pack(content: Any) -> bool:
    """Whether a pickle's content is a list of 2n encoded images, and n labels."""
    if not isinstance(content, list) or len(content) != 2:
        return False
    images, labels = content
    if not isinstance(images, list) or not isinstance(labels, list | np.ndarray):
        return False
    if not all(isinstance(image, bytes | np.ndarray) for image in images):
        return False
    each_label = np.atleast_1d(np.array(labels, dtype=object))
    if not all(_is_label(label) for label in each_label):
        return False
    return len(images) > 0 and len(images) == 2 * np.size(labels)


def _distinct(images: Sequence[bytes | Array]) -> tuple[list[bytes], Array]:
    """Each different image once, and the position among those of each of the given ones."""
    positions: dict[bytes, int] = {}
    index = []
    for image in images:
        data = image if isinstance(image, bytes) else image.tobytes()
        if data not in positions:
            positions[data] = len(positions)
        index.append(positions[data])
    return list(positions), np.array(index, np.int32)


def _contiguous_folds(pairs: int) -> Array:
    """The fold of each pair. If they do not divide evenly, the first folds get one more."""
    size, left_over = divmod(pairs, _FOLDS)
    sizes = np.full(_FOLDS, size)
    sizes[:left_over] += 1
    return np.repeat(np.arange(_FOLDS), sizes)


class VerificationPack(FaceDataModule):
    """One `.bin` file of aligned pairs, which is scored in ten contiguous folds and with mirroring."""

    kind = "bin"
    published = True

    def __init__(self, path: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.path = path

    def read(self) -> DataSet:
        """The pack's pairs. An image that it repeats becomes one face, and so is embedded once."""
        file = existing_file(self.path, "verification pack")
        content = load_pickle(file)
        if not _is_pack(content):
            raise FaceuqError(
                f"{file} is not a verification pack: a list of 2n encoded images, and a list of n labels."
            )
        listed, labels = content
        images, index = _distinct(listed)
        mated = np.array(labels, dtype=bool)
        pairs = Pairs(index.reshape(-1, 2), mated, folds=_contiguous_folds(len(mated)))
        source = _Images(str(file.resolve()), images)
        faces = Faces(row_names(len(images)), source, person=infer_people(len(images), pairs), aligned=True)
        return DataSet(faces, pairs, mirror=True, official=True)
