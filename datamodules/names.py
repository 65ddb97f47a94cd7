"""Matching the file names of another tool's table to a data set's faces."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError
from faceuq.imaging.decoding import SUFFIXES
from faceuq.records import Array

_EXTENSION = rf"(?i)\.({'|'.join(suffix[1:] for suffix in sorted(SUFFIXES))})$"


def _endings(names: pa.Array, depth: int) -> pa.Array:
    return pc.extract_regex(names, rf"(?s)(?P<ending>(?:[^/]*/){{0,{depth - 1}}}[^/]*)$").field("ending")


def match(names: pa.Array, listed: pa.Array, values: Array, source: Path) -> Array:
    """For each name, its row in `listed`, or -1.

    Tools write paths from different roots, so names are compared without their extension, by as few of their last
    parts as tell the faces apart. A file may be listed twice if its `values` agree.
    """
    names, listed = names.cast(pa.large_string()), listed.cast(pa.large_string())
    if names.equals(listed):
        return np.arange(len(names))
    names, listed = (pc.utf8_normalize(each, "NFD") for each in (names, listed))  # macOS stores accents apart
    distinct = pc.count_distinct(names).as_py()
    stems = [pc.replace_substring_regex(each, _EXTENSION, "") for each in (names, listed)]
    for ours, theirs in (stems, (names, listed)):
        for depth in (1, 2, 3, 4, 99):
            wanted, offered = _endings(ours, depth), _endings(theirs, depth)
            first = np.asarray(pc.index_in(offered, offered))
            repeats = np.flatnonzero(first != np.arange(len(first)))
            agree = np.array_equal(values[repeats], values[first[repeats]], equal_nan=values.dtype.kind == "f")
            if agree and pc.count_distinct(wanted).as_py() == distinct:
                rows = np.asarray(pc.index_in(wanted, offered).fill_null(-1))
                if (rows >= 0).any():
                    return rows
                raise FaceuqError(
                    f"{source} names none of the faces. It has {listed[0].as_py()!r}, and they are named like"
                    f" {names[0].as_py()!r}."
                )
    raise FaceuqError(
        f"{source} lists {listed[int(repeats[0])].as_py()!r} twice, with different values. Keep one row for each file."
    )


def gathered(values: Array, rows: Array) -> Array:
    """`values[rows]`, with NaN where the row is -1."""
    result = values[rows]
    result[rows < 0] = np.nan
    return result
