"""Embeddings that another program stored: as arrays, or as a table."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from faceuq._compute.arrays import as_array
from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.columns import Table, standard_paths
from faceuq.io.formats import read_safetensors
from faceuq.io.headers import ANY, Schema
from faceuq.io.pickles import load_pickle, load_torch
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, PERSON, meaning
from faceuq.records import Array

_ALIASES = {
    **FILE,
    **PERSON,
    **meaning("file", ("names", "files", "filenames", "paths")),
    **meaning("embedding", ("embeddings", "features", "feature", "feats", "arr_0")),
    **meaning("person", ("people", "label", "labels", "ids")),
}
_SCHEMA = Schema("embeddings file", [("file",), ("person",), ("embedding",)], [("file", ANY)], _ALIASES)
_NUMBERED = re.compile(r"(.*?)\d+")
_LEAST_DIMENSIONS = 2
_SAMPLE = 1000


@dataclass(frozen=True)
class StoredEmbeddings:
    """One row per face, with all that the file says about them."""

    path: Path
    embeddings: Array
    names: pa.Array | None = None
    people: pa.Array | None = None
    arrays: dict[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def _load_numpy(file: Path) -> Any:
    try:
        loaded = np.load(file, mmap_mode="r", allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FaceuqError(
            f"{file} is damaged, or holds Python objects, which could run code. Save names with np.array(names,"
            " dtype=str)."
        ) from error


def _load_matlab(file: Path) -> Any:
    from scipy.io import loadmat

    try:
        loaded = loadmat(file, simplify_cells=True)
    except Exception as error:  # a damaged file can raise nearly anything
        raise FaceuqError(f"{file} is damaged, or is a MATLAB file of version 7.3. Save it with -v7.") from error
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


_LOADERS: dict[str, Callable[[Path], Any]] = {
    ".npz": _load_numpy,
    ".npy": _load_numpy,
    ".pt": load_torch,
    ".pth": load_torch,
    ".pkl": load_pickle,
    ".pickle": load_pickle,
    ".mat": _load_matlab,
    ".safetensors": lambda file: read_safetensors(file)[1],
}


def read_embeddings(path: StrPath) -> StoredEmbeddings:
    """The file's ending says what kind it is. Any that is not known is read as a table."""
    file = existing_file(path, _SCHEMA.what)
    loader = _LOADERS.get(file.suffix.lower())
    stored = _from_arrays(file, loader(file)) if loader else _from_table(read_table(file, _SCHEMA))
    if any(column is not None and len(column) != len(stored.embeddings) for column in (stored.names, stored.people)):
        raise FaceuqError(
            f"{file} must have one name and one person for each of its {len(stored.embeddings):,} embeddings."
        )
    _refuse_labels_among_the_dimensions(stored)
    if stored.names is not None and stored.people is not None and len(pc.unique(stored.people)) == len(stored.people):
        return replace(stored, people=None)  # ids that never repeat are the rows' own
    return stored


def _refuse_labels_among_the_dimensions(stored: StoredEmbeddings) -> None:
    sample = stored.embeddings[:: max(1, len(stored.embeddings) // _SAMPLE)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not len(sample):
        return
    whole = (sample == sample.round()).all(axis=0)
    counting = whole & (np.ptp(sample, axis=0) > _LEAST_DIMENSIONS)
    if counting.any() and whole.mean() < 0.5:
        raise FaceuqError(
            f"In {stored.path}, dimension {counting.argmax() + 1} holds whole numbers and the others do not, so it"
            " seems to be a label or an index. Remove it, or give it the heading `person`."
        )


def _array(value: Any) -> Array:
    """From an array, a tensor, or a list of either."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
        value = [as_array(item) for item in value]
    try:
        return as_array(value)
    except ValueError:  # rows of unequal length
        return np.empty(0)


def _from_arrays(file: Path, loaded: Any) -> StoredEmbeddings:
    items = loaded if isinstance(loaded, Mapping) else {"embedding": loaded}
    given = [str(key) for key in items]
    arrays = dict(zip(_SCHEMA.names(given), map(_array, items.values()), strict=True))
    if "embedding" not in arrays and any("/" in name or "." in name for name in given):
        arrays = {"file": np.array(given), "embedding": _array(list(items.values()))}  # an embedding for each name
    matrix = arrays.get("embedding", np.empty(0))
    if matrix.ndim > 2 and matrix[:1].squeeze().ndim == 1:  # such as (n, 1, d), from a batch of one at a time
        matrix = matrix.reshape(len(matrix), -1)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise FaceuqError(
            f"{file} needs an array named `embeddings` with one row per face. It has: {', '.join(given[:20])}."
        )
    names = standard_paths(_text(arrays["file"])) if "file" in arrays else None
    people = _text(arrays["person"]) if "person" in arrays else None
    return StoredEmbeddings(file, matrix.astype(np.float32, copy=False), names, people, arrays)


def _text(values: Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(values.ravel().astype(str), pa.large_string()))


def _from_table(table: Table) -> StoredEmbeddings:
    names = table.paths("file") if "file" in table else None
    people = table.text("person", optional=True) if "person" in table else None
    if "embedding" in table:
        return StoredEmbeddings(table.path, _lists(table), names, people)
    dimensions = _dimensions(table)
    unused = [
        name for at, name in enumerate(table.names) if at not in dimensions and name not in ("", "file", "person")
    ]
    notes = (f"These columns are no part of the embeddings: {', '.join(unused)}.",) if unused else ()
    return StoredEmbeddings(table.path, table.matrix(dimensions, optional=True), names, people, notes=notes)


def _dimensions(table: Table) -> list[int]:
    """The columns that hold the embedding. In a header they are numbered, as in `f0,f1,f2`."""
    if table.has_header:
        stems = {at: found[1] for at, name in enumerate(table.names) if (found := _NUMBERED.fullmatch(name))}
        sizes = Counter(stems.values())
        dimensions = [at for at, stem in stems.items() if stem == max(sizes, key=sizes.__getitem__)]
    else:
        dimensions = list(range(1, len(table.columns)))
    if len(dimensions) < _LEAST_DIMENSIONS:
        raise FaceuqError(f"{table.path} needs numbered columns for the embedding, as in `name,person,f0,f1,f2`.")
    return dimensions


def _lists(table: Table) -> Array:
    """Parquet's column of lists. An empty one is a face that was not acquired."""
    vectors = table.columns[table.names.index("embedding")]
    if not hasattr(vectors.type, "value_field"):
        raise FaceuqError(
            f"In {table.path}, `embedding` must hold a list of numbers in each row, as Parquet can. In a text file,"
            " give each number a column, as in `name,f0,f1,f2`."
        )
    lengths = np.asarray(pc.list_value_length(vectors).fill_null(0))
    if (odd := np.flatnonzero((lengths != lengths.max()) & (lengths > 0))).size:
        raise table.error(int(odd[0]), f"the embedding has {lengths[odd[0]]} numbers, and others have {lengths.max()}.")
    matrix = np.full((len(table), lengths.max()), np.nan, np.float32)
    matrix[lengths > 0] = np.asarray(pc.list_flatten(vectors)).reshape(-1, lengths.max())
    return matrix
