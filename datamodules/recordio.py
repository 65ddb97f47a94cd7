"""InsightFace's training packs (`train.rec`, `train.idx`), read without MXNet."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq import limits
from faceuq.errors import FaceuqError, StrPath, existing_file, user_path
from faceuq.imaging.decoding import UnusableImage
from faceuq.io.hashing import file_stamp
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.records import Array, DataSet, Faces, Status

from .base import FaceDataModule
from .index_cache import cached_faces

_MAGIC = 0xCED7230A
_LENGTH = 2**29 - 1
_HEADER = 24  # label count, label, and two ids
_WHOLE, _LAST = 0, 3
_INDEX = Schema("record index", [("key", "offset")], [("key", "offset")], {"id": "key", "index": "key"})


@dataclass(frozen=True)
class RecordFile:
    """An image's name is its record's byte offset."""

    location: str

    def record(self, offset: int) -> tuple[float, bytes]:
        """The person's label, and the encoded image."""
        parts: list[bytes] = []
        size = 0
        try:
            with open(self.location, "rb") as file:
                file.seek(offset)
                while True:
                    magic, word = struct.unpack("<II", file.read(8))
                    length = word & _LENGTH
                    if magic != _MAGIC:
                        raise UnusableImage(Status.UNREADABLE)
                    if (size := size + length + 4) > limits.IMAGE_BYTES:
                        raise UnusableImage(Status.TOO_LARGE)
                    parts.append(file.read(length + -length % 4)[:length])
                    if word >> 29 in (_WHOLE, _LAST):
                        break
            # A payload is split wherever it holds the magic number, and the number itself is left out.
            payload = struct.pack("<I", _MAGIC).join(parts)
            (labels,) = struct.unpack_from("<I", payload)
            return struct.unpack_from("<f", payload, _HEADER if labels else 4)[0], payload[_HEADER + 4 * labels :]
        except struct.error:
            raise UnusableImage(Status.UNREADABLE) from None

    def read(self, name: str) -> bytes:
        return self.record(int(name))[1]

    def stamps(self, names: Sequence[str]) -> Iterator[str]:
        return repeat(file_stamp(self.location), len(names))


def _headers(pack: Path, offsets: Array) -> Array:
    """The first nine words of each record."""
    words = np.memmap(pack, "<u4", "r", shape=pack.stat().st_size // 4)
    blocks = np.array_split(offsets // 4, 1 + len(offsets) // 2**18)
    return np.concatenate([words.take(block[:, None] + np.arange(9), mode="clip") for block in blocks])


def _index(pack: Path, listing: Path) -> Faces:
    table = read_table(listing, _INDEX)
    offsets, size, source = table.integers("offset"), pack.stat().st_size, RecordFile(str(pack))
    table.check(
        (offsets >= 0) & (offsets <= size - 8 - _HEADER),
        "offset",
        f"which is outside {pack.name}. Is that file complete?",
    )
    headers = _headers(pack, offsets)
    table.check((headers[:, 0] == _MAGIC) & (offsets % 4 == 0), "offset", f"where no record of {pack.name} starts.")
    length, labels = (headers[:, 1] & _LENGTH).astype(np.int64), headers[:, 2].astype(np.int64)
    table.check(
        offsets + 8 + length <= size,
        "offset",
        f"where a record runs past the end of {pack.name}. Is that file complete?",
    )
    # Each image's own label is used, since float32 rounds the identity ranges of the largest packs.
    person = np.where(labels > 0, headers[:, 8], headers[:, 3]).view("<f4")
    is_image = length > _HEADER + 4 * labels
    for row in np.flatnonzero(headers[:, 1] >> 29):
        try:
            person[row], image = source.record(int(offsets[row]))
        except UnusableImage as error:
            raise table.error(int(row), f"the record is {error}.") from error
        is_image[row] = bool(image)
    table.check(
        ~is_image | ((person >= 0) & (person < 2**31)), "offset", "where a record's label is no person's number."
    )
    offsets, first = np.unique(offsets[is_image], return_index=True)
    if not len(offsets):
        raise FaceuqError(f"{pack} holds no images.")
    return Faces(pa.array(offsets).cast(pa.large_string())).with_people(person[is_image][first].astype(np.int64))


class RecordIO(FaceDataModule):
    """`root` is the `.rec` file, or a folder with `train.rec`. The faces in a pack are aligned."""

    published = True

    def __init__(self, root: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.root = user_path(root)

    def read(self) -> DataSet:
        pack = existing_file(self.root / "train.rec" if self.root.is_dir() else self.root, "record file")
        listing = existing_file(pack.with_suffix(".idx"), "record index")
        faces = cached_faces([pack, listing], RecordFile(str(pack.resolve())), lambda: _index(pack, listing))
        return DataSet(replace(faces, aligned=True))
