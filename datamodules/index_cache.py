"""The table of a large training set, built once and then mapped from disk."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from faceuq.io.atomic import atomic
from faceuq.io.cache_folder import cache_folder, mark_used
from faceuq.io.hashing import file_stamp, fingerprint
from faceuq.records import Faces, ImageSource

log = logging.getLogger(__name__)

_VERSION = 1  # of what an index holds; a new one makes all earlier indexes stale
_CHECKSUM_BYTES = 8  # at the start of the file, before the Arrow table
_SHAPES = {"boxes": (4,), "landmarks": (5, 2)}  # for one face
_ATTRIBUTE = "attribute."  # before the name of an attribute's column


def _serialise(faces: Faces) -> pa.Buffer:
    """The faces as an Arrow file of one batch, whose columns can be used where they lie."""
    columns = {"names": faces.names, "person": pa.DictionaryArray.from_arrays(faces.person, faces.people)}
    for name, shape in _SHAPES.items():
        values = getattr(faces, name)
        if values is not None:
            columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), math.prod(shape))
    for name, values in faces.attributes.items():
        columns[_ATTRIBUTE + name] = values
    batch = pa.record_batch(columns)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def _write(path: Path, data: pa.Buffer) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(xxhash.xxh3_64_digest(data))
        file.write(data)


def _mapped_columns(path: Path) -> dict[str, pa.Array]:
    """The columns of an index, mapped from disk. Raises ValueError if it is damaged."""
    whole = pa.memory_map(str(path)).read_buffer()
    checksum = whole[:_CHECKSUM_BYTES].to_pybytes()
    data = whole[_CHECKSUM_BYTES:]
    if checksum != xxhash.xxh3_64_digest(data):
        raise ValueError("wrong checksum")
    batch = pa.ipc.open_file(data).get_batch(0)
    return dict(zip(batch.column_names, batch.columns, strict=True))


def _read(path: Path, source: ImageSource) -> Faces:
    """The faces in an index, whose images are in `source`."""
    columns = _mapped_columns(path)
    places: dict[str, Any] = {}
    attributes = {}
    for name, column in columns.items():
        if name in _SHAPES:
            places[name] = np.asarray(column.values).reshape(-1, *_SHAPES[name])
        elif name.startswith(_ATTRIBUTE):
            attributes[name.removeprefix(_ATTRIBUTE)] = column
    person = columns["person"]
    return Faces(
        columns["names"],
        source,
        person=np.asarray(person.indices),
        people=person.dictionary,
        attributes=attributes,
        **places,
    )


def cached_faces(inputs: Sequence[Path], source: ImageSource, build: Callable[[], Faces]) -> Faces:
    """The faces that `build` gives. It is called only if one of the `inputs` has changed since it last ran."""
    stamps = [(str(file.resolve()), file_stamp(file)) for file in inputs]
    path = cache_folder("indexes") / f"{fingerprint(_VERSION, stamps)}.arrow"
    try:
        faces = _read(path, source)
    except (OSError, ValueError):
        log.info("Indexing %s. Later runs reuse the index.", source.location)
    else:
        mark_used(path)
        return faces
    _write(path, _serialise(build()))
    return _read(path, source)
