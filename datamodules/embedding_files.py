"""Embeddings that another program stored: as arrays, or as a table."""

import re
import zipfile
import zlib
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
from faceuq.io.checkpoints import load_torch
from faceuq.io.columns import Table, standard_paths
from faceuq.io.formats import read_safetensors
from faceuq.io.headers import ANY, Schema
from faceuq.io.pickles import load_pickle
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
_SCHEMA = Schema(
    "embeddings file", named=[("file",), ("person",), ("embedding",)], plain=[("file", ANY)], aliases=_ALIASES
)
_NUMBERED = re.compile(r"(?P<stem>.*?)\d+")
_LEAST_DIMENSIONS = 2
_NUMERIC_KINDS = "fiu"  # of NumPy arrays
_MOST_NAMES_SHOWN = 20

_SAMPLE = 1000  # rows, from which the dimensions are judged
_WIDEST_SIGN_RANGE = 2  # a dimension that only holds -1, 0 and 1 counts nothing
_QUANTISED_SHARE = 0.5  # of the dimensions: where so many hold whole numbers, the embedding itself does


@dataclass(frozen=True)
class StoredEmbeddings:
    """One row per face, with all that the file says about them."""

    path: Path
    embeddings: Array
    names: pa.Array | None = None
    people: pa.Array | None = None
    arrays: dict[str, Array] = field(default_factory=dict)  # all that a file of arrays holds, by proper name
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


def _load_safetensors(file: Path) -> Any:
    _, tensors = read_safetensors(file)
    return tensors


# Each gives one array, or a dictionary of them.
_LOADERS: dict[str, Callable[[Path], Any]] = {
    ".npz": _load_numpy,
    ".npy": _load_numpy,
    ".pt": load_torch,
    ".pth": load_torch,
    ".pkl": load_pickle,
    ".pickle": load_pickle,
    ".mat": _load_matlab,
    ".safetensors": _load_safetensors,
}


def read_embeddings(path: StrPath) -> StoredEmbeddings:
    """The embeddings in a file, whose ending says what kind it is. Any that is not known is read as a table."""
    file = existing_file(path, _SCHEMA.what)
    load = _LOADERS.get(file.suffix.lower())
    stored = _from_arrays(file, load(file)) if load else _from_table(read_table(file, _SCHEMA))
    count = len(stored.embeddings)
    for column in (stored.names, stored.people):
        if column is not None and len(column) != count:
            raise FaceuqError(f"{file} must have one name and one person for each of its {count:,} embeddings.")
    _refuse_labels_among_the_dimensions(stored)
    if stored.names is not None and stored.people is not None and len(pc.unique(stored.people)) == count:
        return replace(stored, people=None)  # ids that never repeat are the rows' own
    return stored


def _refuse_labels_among_the_dimensions(stored: StoredEmbeddings) -> None:
    """Refuse a dimension of whole numbers among fractions, which would outweigh them all."""
    step = max(1, len(stored.embeddings) // _SAMPLE)
    sample = stored.embeddings[::step]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not len(sample):
        return
    is_whole = (sample == sample.round()).all(axis=0)
    counts_something = is_whole & (np.ptp(sample, axis=0) > _WIDEST_SIGN_RANGE)
    if counts_something.any() and is_whole.mean() < _QUANTISED_SHARE:
        raise FaceuqError(
            f"In {stored.path}, dimension {counts_something.argmax() + 1} holds whole numbers and the others do not,"
            " so it seems to be a label or an index. Remove it, or give it the heading `person`."
        )


def _array(value: Any) -> Array:
    """An array from an array, a tensor, or a list of either. It is empty if they do not form one."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
        value = [as_array(item) for item in value]
    try:
        return as_array(value)
    except ValueError:  # rows of unequal length
        return np.empty(0)


def _named_arrays(items: Mapping[Any, Any]) -> dict[str, Array]:
    """A file's arrays under their proper names. Keys that look like file names each have one embedding."""
    keys = [str(key) for key in items]
    values = [_array(value) for value in items.values()]
    arrays = dict(zip(_SCHEMA.names(keys), values, strict=True))
    has_file_names = any("/" in key or "." in key for key in keys)
    if "embedding" not in arrays and has_file_names:
        return {"file": np.array(keys), "embedding": _array(list(items.values()))}
    return arrays


def _from_arrays(file: Path, loaded: Any) -> StoredEmbeddings:
    """The embeddings in what one of the `_LOADERS` gave."""
    items = loaded if isinstance(loaded, Mapping) else {"embedding": loaded}
    arrays = _named_arrays(items)
    matrix = arrays.get("embedding", np.empty(0))
    if matrix.ndim > 2 and matrix[:1].squeeze().ndim == 1:  # such as (n, 1, d), from a batch of one at a time
        matrix = matrix.reshape(len(matrix), -1)
    if matrix.ndim != 2 or matrix.dtype.kind not in _NUMERIC_KINDS or not matrix.size:
        shown = ", ".join(str(key) for key in list(items)[:_MOST_NAMES_SHOWN])
        raise FaceuqError(f"{file} needs an array named `embeddings` with one row per face. It has: {shown}.")
    names = standard_paths(_text(arrays["file"])) if "file" in arrays else None
    people = _text(arrays["person"]) if "person" in arrays else None
    return StoredEmbeddings(file, matrix.astype(np.float32, copy=False), names, people, arrays)


def _text(values: Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(values.ravel().astype(str), pa.large_string()))


def _from_table(table: Table) -> StoredEmbeddings:
    """The embeddings in a table: in one column of lists, or in a column for each dimension."""
    names = table.paths("file") if "file" in table else None
    people = table.text("person", optional=True) if "person" in table else None
    if "embedding" in table:
        return StoredEmbeddings(table.path, _lists(table), names, people)
    dimensions = _dimensions(table)
    others = [name for at, name in enumerate(table.names) if at not in dimensions]
    unused = [name for name in others if name not in ("", "file", "person")]
    notes = (f"These columns are no part of the embeddings: {', '.join(unused)}.",) if unused else ()
    return StoredEmbeddings(table.path, table.matrix(dimensions, optional=True), names, people, notes=notes)


def _dimensions(table: Table) -> list[int]:
    """The positions of the columns that hold the embedding. Without a header, they are all but the first."""
    dimensions = _longest_series(table.names) if table.has_header else list(range(1, len(table.columns)))
    if len(dimensions) < _LEAST_DIMENSIONS:
        raise FaceuqError(f"{table.path} needs numbered columns for the embedding, as in `name,person,f0,f1,f2`.")
    return dimensions


def _longest_series(names: list[str]) -> list[int]:
    """The positions of the most names that differ only in a final number, as `f0,f1,f2` do."""
    series: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        numbered = _NUMBERED.fullmatch(name)
        if numbered:
            series.setdefault(numbered["stem"], []).append(position)
    return max(series.values(), key=len, default=[])


def _lists(table: Table) -> Array:
    """The embeddings in Parquet's column of lists. An empty one is a face that was not acquired, and gives NaN."""
    vectors = table.columns[table.names.index("embedding")]
    if not hasattr(vectors.type, "value_field"):
        raise FaceuqError(
            f"In {table.path}, `embedding` must hold a list of numbers in each row, as Parquet can. In a text file,"
            " give each number a column, as in `name,f0,f1,f2`."
        )
    lengths = np.asarray(pc.list_value_length(vectors).fill_null(0))
    width = lengths.max()
    is_filled = lengths > 0
    is_short = is_filled & (lengths != width)
    if is_short.any():
        row = int(is_short.argmax())
        raise table.error(row, f"the embedding has {lengths[row]} numbers, and others have {width}.")
    matrix = np.full((len(table), width), np.nan, np.float32)
    matrix[is_filled] = np.asarray(pc.list_flatten(vectors)).reshape(-1, width)
    return matrix
