"""InsightFace's training packs (`train.rec`, `train.idx`), read without MXNet.

A record is one or more parts. Each part is a frame, a piece of the payload, and padding to a whole 32-bit word. The
payload is a header, any number of labels, and the encoded image.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from faceuq import limits
from faceuq.errors import FaceuqError, StrPath, existing_file, user_path
from faceuq.imaging.decoding import UnusableImage
from faceuq.io.columns import Table
from faceuq.io.hashing import file_stamp
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.records import Array, DataSet, Faces, Status

from .base import FaceDataModule
from .index_cache import cached_faces

_WORD_BYTES = 4
_FRAME_BYTES = 8  # the magic number, and a word with the part's kind and length
_HEADER_BYTES = 24  # the count of labels, the label itself if that count is 0, and two ids
_MAGIC = 0xCED7230A
_LENGTH_BITS = 29  # the three bits above them are the kind of part
_LENGTH_MASK = 2**_LENGTH_BITS - 1
_WHOLE_RECORD = 0  # the two kinds of part that end a record
_LAST_PART = 3

# A record's frame, its header, and the word after them.
_RECORD_START = np.dtype(
    [
        ("magic", "<u4"),
        ("kind_and_length", "<u4"),
        ("label_count", "<u4"),
        ("only_label", "<f4"),
        ("ids", "<u4", 4),
        ("first_label", "<f4"),
    ]
)
_BLOCK_RECORDS = 2**18  # whose starts are gathered at a time, which bounds the memory for their positions
_PERSON_LIMIT = 2**31
_INDEX = Schema(
    "record index", named=[("key", "offset")], plain=[("key", "offset")], aliases={"id": "key", "index": "key"}
)


@dataclass(frozen=True)
class RecordFile:
    """The images in a `.rec` file, as an `ImageSource`. An image's name is its record's byte offset."""

    location: str

    def record(self, offset: int) -> tuple[float, bytes]:
        """The person's label and the encoded image in the record at this offset."""
        try:
            with open(self.location, "rb") as file:
                file.seek(offset)
                payload = _read_payload(file)
            (label_count,) = struct.unpack_from("<I", payload)
            label_offset = _HEADER_BYTES if label_count else _WORD_BYTES
            (label,) = struct.unpack_from("<f", payload, label_offset)
        except struct.error:
            raise UnusableImage(Status.UNREADABLE) from None
        return label, payload[_HEADER_BYTES + _WORD_BYTES * label_count :]

    def read(self, name: str) -> bytes:
        """The encoded image."""
        _, image = self.record(int(name))
        return image

    def stamps(self, names: Sequence[str]) -> Iterator[str]:
        """The file's own stamp for each image, since they all change with it."""
        return repeat(file_stamp(self.location), len(names))


def _read_payload(file: BinaryIO) -> bytes:
    """The payload of the record that starts where the file stands."""
    parts = []
    size = 0
    while True:
        magic, kind_and_length = struct.unpack("<II", file.read(_FRAME_BYTES))
        if magic != _MAGIC:
            raise UnusableImage(Status.UNREADABLE)
        length = kind_and_length & _LENGTH_MASK
        size += length + _WORD_BYTES
        if size > limits.IMAGE_BYTES:
            raise UnusableImage(Status.TOO_LARGE)
        padding = -length % _WORD_BYTES
        parts.append(file.read(length + padding)[:length])
        kind = kind_and_length >> _LENGTH_BITS
        if kind in (_WHOLE_RECORD, _LAST_PART):
            # A payload is split wherever it holds the magic number, and the number itself is left out.
            return struct.pack("<I", _MAGIC).join(parts)


def _record_starts(pack: Path, offsets: Array) -> Array:
    """The `_RECORD_START` at each of these offsets."""
    words = np.memmap(pack, "<u4", "r", shape=pack.stat().st_size // _WORD_BYTES)
    steps = np.arange(_RECORD_START.itemsize // _WORD_BYTES)
    blocks = np.array_split(offsets // _WORD_BYTES, 1 + len(offsets) // _BLOCK_RECORDS)
    starts = np.concatenate([words.take(block[:, None] + steps, mode="clip") for block in blocks])
    return starts.view(_RECORD_START).ravel()


def _checked_starts(pack: Path, table: Table, offsets: Array) -> Array:
    """The start of each listed record. An offset at which no whole record lies is refused."""
    size = pack.stat().st_size
    is_inside = (offsets >= 0) & (offsets <= size - _FRAME_BYTES - _HEADER_BYTES)
    table.check(is_inside, "offset", f"which is outside {pack.name}. Is that file complete?")
    starts = _record_starts(pack, offsets)
    is_record = (starts["magic"] == _MAGIC) & (offsets % _WORD_BYTES == 0)
    table.check(is_record, "offset", f"where no record of {pack.name} starts.")
    ends_inside = offsets + _FRAME_BYTES + _lengths(starts) <= size
    table.check(ends_inside, "offset", f"where a record runs past the end of {pack.name}. Is that file complete?")
    return starts


def _lengths(starts: Array) -> Array:
    return (starts["kind_and_length"] & _LENGTH_MASK).astype(np.int64)


def _labels(pack: Path, table: Table, offsets: Array) -> tuple[Array, Array]:
    """Each listed record's label, and whether it holds an image. The other records list ranges of identities."""
    starts = _checked_starts(pack, table, offsets)
    label_counts = starts["label_count"].astype(np.int64)
    labels = np.where(label_counts > 0, starts["first_label"], starts["only_label"])
    is_image = _lengths(starts) > _HEADER_BYTES + _WORD_BYTES * label_counts

    # The first part of a split record may end within its header, so those few are read whole.
    source = RecordFile(str(pack))
    is_split = (starts["kind_and_length"] >> _LENGTH_BITS) != _WHOLE_RECORD
    for row in np.flatnonzero(is_split):
        try:
            label, image = source.record(int(offsets[row]))
        except UnusableImage as error:
            raise table.error(int(row), f"the record is {error}.") from error
        labels[row] = label
        is_image[row] = bool(image)
    return labels, is_image


def _index(pack: Path, listing: Path) -> Faces:
    """The images of a pack, in the order in which they lie in it."""
    table = read_table(listing, _INDEX)
    offsets = table.integers("offset")
    # Each image's own label is used, since float32 rounds the identity ranges of the largest packs.
    labels, is_image = _labels(pack, table, offsets)
    is_person = (labels >= 0) & (labels < _PERSON_LIMIT)
    table.check(~is_image | is_person, "offset", "where a record's label is no person's number.")
    offsets, first_rows = np.unique(offsets[is_image], return_index=True)
    if not len(offsets):
        raise FaceuqError(f"{pack} holds no images.")
    names = pa.array(offsets).cast(pa.large_string())
    people = labels[is_image][first_rows].astype(np.int64)
    return Faces(names).with_people(people)


class RecordIO(FaceDataModule):
    """A training pack of aligned faces. `root` is the `.rec` file, or a folder with `train.rec`."""

    published = True

    def __init__(self, root: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.root = user_path(root)

    def read(self) -> DataSet:
        """The pack's faces and their people, from an index that is built on the first run."""
        path = self.root / "train.rec" if self.root.is_dir() else self.root
        pack = existing_file(path, "record file")
        listing = existing_file(pack.with_suffix(".idx"), "record index")
        source = RecordFile(str(pack.resolve()))
        faces = cached_faces([pack, listing], source, build=lambda: _index(pack, listing))
        return DataSet(replace(faces, aligned=True))
