"""The table of a large training set, built once and then mapped from disk."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from faceuq.io.atomic import atomic
from faceuq.io.cache_folder import cache_folder
from faceuq.io.hashing import file_stamp, fingerprint
from faceuq.records import Faces, ImageSource

log = logging.getLogger(__name__)

_VERSION = 1
_SHAPES = {"boxes": (4,), "landmarks": (5, 2)}


def _serialise(faces: Faces) -> pa.Buffer:
    columns = {"names": faces.names, "person": pa.DictionaryArray.from_arrays(faces.person, faces.people)}
    for name, shape in _SHAPES.items():
        if (values := getattr(faces, name)) is not None:
            columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), int(np.prod(shape)))
    batch = pa.record_batch(columns | {f"attribute.{name}": values for name, values in faces.attributes.items()})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def _map(path: Path) -> Faces:
    whole = pa.memory_map(str(path)).read_buffer()
    if whole.size < 8 or whole[:8].to_pybytes() != xxhash.xxh3_64_digest(whole[8:]):
        raise ValueError("wrong checksum")
    batch = pa.ipc.open_file(whole[8:]).get_batch(0)
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    places: dict[str, Any] = {
        name: np.asarray(columns[name].values).reshape(-1, *shape) for name, shape in _SHAPES.items() if name in columns
    }
    return Faces(
        columns["names"],
        person=np.asarray(columns["person"].indices),
        people=columns["person"].dictionary,
        attributes={
            name.removeprefix("attribute."): values for name, values in columns.items() if name.startswith("attribute.")
        },
        **places,
    )


def cached_faces(inputs: Sequence[Path], source: ImageSource, build: Callable[[], Faces]) -> Faces:
    """`build()`, unless none of the `inputs` has changed since it last ran."""
    key = fingerprint(_VERSION, [(str(file.resolve()), file_stamp(file)) for file in inputs])
    path = cache_folder("indexes") / f"{key}.arrow"
    try:
        return replace(_map(path), source=source)
    except (OSError, ValueError):
        log.info("Indexing %s. Later runs reuse the index.", source.location)
    data = _serialise(build())
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(xxhash.xxh3_64_digest(data))
        file.write(data)
    return replace(_map(path), source=source)
