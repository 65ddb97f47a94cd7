"""Matching the file names of another tool's table to a data set's faces."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError
from faceuq.imaging.decoding import SUFFIXES
from faceuq.records import Array

_EXTENSIONS = "|".join(suffix.removeprefix(".") for suffix in sorted(SUFFIXES))
_EXTENSION = rf"(?i)\.({_EXTENSIONS})$"
_WHOLE_PATH = 99  # more parts than any path has
_DEPTHS = (1, 2, 3, 4, _WHOLE_PATH)


def row_names(count: int) -> pa.Array:
    """Names for faces that have none: their row numbers."""
    return pa.array(np.arange(count).astype(str))


def match(names: pa.Array, listed: pa.Array, values: Array, source: Path) -> Array:
    """For each name, its row in `listed`, or -1. Errors name `source`, the file that lists them.

    Tools write paths from different roots, so names are compared without their extension, by as few of their last
    parts as tell the faces apart. A file may be listed twice if its `values` agree.
    """
    names = names.cast(pa.large_string())
    listed = listed.cast(pa.large_string())
    if names.equals(listed):
        return np.arange(len(names))
    names = pc.utf8_normalize(names, "NFD")  # macOS stores accents apart
    listed = pc.utf8_normalize(listed, "NFD")
    distinct = pc.count_distinct(names).as_py()
    for wanted, offered in zip(_short_forms(names), _short_forms(listed), strict=True):
        if not _repeats_agree(offered, values) or pc.count_distinct(wanted).as_py() != distinct:
            continue
        rows = np.asarray(pc.index_in(wanted, offered).fill_null(-1))
        if (rows < 0).all():
            raise FaceuqError(
                f"{source} names none of the faces. It has {listed[0].as_py()!r}, and they are named like"
                f" {names[0].as_py()!r}."
            )
        return rows
    repeats, _ = _repeats(_endings(listed, _WHOLE_PATH))
    repeated = listed[int(repeats[0])].as_py()
    raise FaceuqError(f"{source} lists {repeated!r} twice, with different values. Keep one row for each file.")


def _short_forms(names: pa.Array) -> Iterator[pa.Array]:
    """The forms in which names are compared, from the shortest to the whole name with its extension."""
    stems = pc.replace_substring_regex(names, _EXTENSION, "")
    for paths in (stems, names):
        for depth in _DEPTHS:
            yield _endings(paths, depth)


def _endings(names: pa.Array, depth: int) -> pa.Array:
    """The last `depth` parts of each path."""
    folders = f"(?:[^/]*/){{0,{depth - 1}}}"
    return pc.extract_regex(names, f"(?s)(?P<ending>{folders}[^/]*)$").field("ending")


def _repeats(names: pa.Array) -> tuple[Array, Array]:
    """The rows whose name has occurred before, and for each the row in which it first did."""
    first = np.asarray(pc.index_in(names, names))
    repeats = np.flatnonzero(first != np.arange(len(first)))
    return repeats, first[repeats]


def _repeats_agree(names: pa.Array, values: Array) -> bool:
    """Whether all rows of one name have the same values."""
    repeats, originals = _repeats(names)
    return np.array_equal(values[repeats], values[originals], equal_nan=values.dtype.kind == "f")


def gathered(values: Array, rows: Array) -> Array:
    """`values[rows]`, with NaN where the row is -1."""
    result = values[rows]
    result[rows < 0] = np.nan
    return result
