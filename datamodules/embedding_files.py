"""Embeddings that another program stored: NPZ, NPY, Parquet, or MagFace's text list."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.arrays import Array
from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.columns import column_name
from faceuq.io.tables import read_columns, read_table

from .names import FILE_COLUMNS

_ALIASES = {
    **FILE_COLUMNS,
    **dict.fromkeys(("names", "files", "paths"), "file"),
    **dict.fromkeys(("embeddings", "features", "feature", "arr_0"), "embedding"),
    **dict.fromkeys(("people", "label", "labels", "identity", "subject", "subject_id"), "person"),
}


@dataclass(frozen=True)
class StoredEmbeddings:
    path: Path
    embeddings: Array
    names: pa.Array | None = None
    people: pa.Array | None = None
    arrays: dict[str, Array] = field(default_factory=dict)


def read_embeddings(path: StrPath) -> StoredEmbeddings:
    file = existing_file(path, "embeddings file")
    reader = {".npz": _read_numpy, ".npy": _read_numpy, ".parquet": _read_parquet}.get(file.suffix.lower(), _read_list)
    stored = reader(file)
    if any(column is not None and len(column) != len(stored.embeddings) for column in (stored.names, stored.people)):
        raise FaceuqError(
            f"{file} must have one name and one person for each of its {len(stored.embeddings):,} embeddings."
        )
    return stored


def _read_numpy(file: Path) -> StoredEmbeddings:
    try:
        loaded = np.load(file, mmap_mode="r", allow_pickle=False)
        items = {"embedding": loaded} if isinstance(loaded, np.ndarray) else loaded
        arrays = {_ALIASES.get(column_name(name), column_name(name)): items[name] for name in items}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FaceuqError(
            f"{file} is damaged, or holds Python objects, which could run code. Save names with np.array(names,"
            " dtype=str)."
        ) from error
    matrix = arrays.get("embedding")
    if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise FaceuqError(
            f"{file} needs an array named `embeddings` with one row per face. It has: {', '.join(items)}."
        )
    names, people = (pa.array(arrays[key].ravel().astype(str)) if key in arrays else None for key in ("file", "person"))
    return StoredEmbeddings(file, matrix.astype(np.float32, copy=False), names, people, arrays)


def _read_parquet(file: Path) -> StoredEmbeddings:
    table = read_table(file, "embeddings file", ["embedding"], _ALIASES)
    vectors = table.columns[table.names.index("embedding")] if "embedding" in table else None
    if vectors is None or not hasattr(vectors.type, "value_field"):
        raise FaceuqError(f"{file} needs a column named `embedding` that holds a list of numbers in each row.")
    lengths = np.asarray(pc.list_value_length(vectors).fill_null(0))
    if (odd := np.flatnonzero((lengths != lengths.max()) & (lengths > 0))).size:
        raise table.error(int(odd[0]), f"the embedding has {lengths[odd[0]]} numbers, and others have {lengths.max()}.")
    matrix = np.full((len(table), lengths.max()), np.nan, np.float32)
    matrix[lengths > 0] = np.asarray(pc.list_flatten(vectors)).reshape(-1, lengths.max())
    return StoredEmbeddings(
        file,
        matrix,
        table.paths("file") if "file" in table else None,
        table.text("person") if "person" in table else None,
    )


def _read_list(file: Path) -> StoredEmbeddings:
    table = read_columns(file, "embedding list (name, then numbers)", range(3, 2**14))
    return StoredEmbeddings(file, table.matrix(range(1, len(table.columns)), optional=True), table.paths(0))
