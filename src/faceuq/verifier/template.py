"""A template: all that a verifier needs of one person's images, in a few kilobytes."""

import struct
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import FaceuqError
from ..io.formats import VERSIONS, check_stamp
from ..records import Array

MOST_BYTES = 4096

_FORMAT = b"faceuq.template"
_HEADER = struct.Struct("<15sB16sHHH")  # the fields of `_Header`
_CHECKSUM = struct.Struct("<I")  # the CRC-32 of all before it
_FLOAT = np.dtype("<f4")
_LEVELS = (np.dtype("<i2"), np.dtype("i1"))  # of the embedding: the first that fits is used
_LEADING_FLOATS = 3  # the embedding's scale, its spread and the quality, before the traits


class _Header(NamedTuple):
    format: bytes
    version: int
    verifier: bytes  # the fingerprint of the probe, which is fitted for one recogniser
    faces: int
    dimensions: int
    traits: int

    def levels(self) -> np.dtype:
        """The type in which an embedding of this size is stored."""
        for dtype in _LEVELS:
            if self.size(dtype) <= MOST_BYTES:
                return dtype
        raise FaceuqError(
            f"An embedding of {self.dimensions:,} values does not fit a template of {MOST_BYTES:,} bytes."
        )

    def size(self, levels: np.dtype) -> int:
        """Of the whole template, in bytes."""
        floats = (_LEADING_FLOATS + self.traits) * _FLOAT.itemsize
        return _HEADER.size + floats + self.dimensions * levels.itemsize + _CHECKSUM.size


class Contents(NamedTuple):
    """What some templates hold, with a row for each."""

    means: Array  # of unit embeddings
    spread: Array  # under dropout, as a root mean square over the dimensions
    quality: Array
    traits: Array  # the rest of what the probe said of the faces


@dataclass(frozen=True)
class Template:
    """One person's faces, fused by `Verifier.enrol`. It holds no image, but is biometric data like one."""

    _data: bytes = field(repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False)  # on images that were passed over; not stored

    @classmethod
    def pack(cls, verifier: str, faces: int, contents: Contents, notes: tuple[str, ...] = ()) -> "Template":
        """From contents with one row. `verifier` is a fingerprint."""
        (mean,), (spread,), (quality,), (traits,) = contents
        header = _Header(_FORMAT, VERSIONS["template"], bytes.fromhex(verifier), faces, len(mean), len(traits))
        levels = header.levels()
        scale = np.abs(mean).max() / np.iinfo(levels).max
        floats = np.array([scale, spread, quality, *traits], _FLOAT)
        body = _HEADER.pack(*header) + floats.tobytes() + (mean / scale).round().astype(levels).tobytes()
        return cls(body + _CHECKSUM.pack(zlib.crc32(body)), notes)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Template":
        """The reverse of `to_bytes`. Anything else, and a damaged template, is refused."""
        if not isinstance(data, bytes | bytearray | memoryview) or bytes(data[: len(_FORMAT)]) != _FORMAT:
            raise FaceuqError("This is not a faceuq template.")
        data = bytes(data)
        body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
        damaged = FaceuqError("The template is damaged. Restore it, or enrol its images again.")
        if len(body) < _HEADER.size:
            raise damaged
        template = cls(data)
        header = template._header
        check_stamp({"format": _FORMAT.decode(), "format_version": header.version}, "template", "The template")
        if checksum != _CHECKSUM.pack(zlib.crc32(body)) or len(data) != header.size(header.levels()):
            raise damaged
        return template

    def to_bytes(self) -> bytes:
        """At most 4,096 of them."""
        return self._data

    @property
    def _header(self) -> _Header:
        return _Header(*_HEADER.unpack_from(self._data))

    @property
    def verifier(self) -> str:
        """The fingerprint of the fit that made it, which adapting and other limits leave as it is."""
        return self._header.verifier.hex()

    @property
    def faces(self) -> int:
        """How many images or templates it was made from."""
        return self._header.faces


def unpack(templates: list[bytes]) -> Contents:
    """The contents of one or more templates from one verifier, all at once."""
    header = _Header(*_HEADER.unpack_from(templates[0]))
    layout = np.dtype(
        [
            ("header", np.void, _HEADER.size),
            ("floats", _FLOAT, (_LEADING_FLOATS + header.traits,)),
            ("levels", header.levels(), (header.dimensions,)),
            ("checksum", np.void, _CHECKSUM.size),
        ]
    )
    records = np.frombuffer(b"".join(templates), layout)
    floats = records["floats"].astype(np.float32)
    scale, spread, quality = floats[:, :_LEADING_FLOATS].T
    return Contents(records["levels"] * scale[:, None], spread, quality, floats[:, _LEADING_FLOATS:])
