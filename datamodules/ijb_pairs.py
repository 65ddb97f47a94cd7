"""IJB's lists of template pairs, which have many millions of rows and are alike in all releases."""

from pathlib import Path

import numpy as np
import torch

from faceuq._compute.arrays import as_tensor
from faceuq.errors import FaceuqError
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, MATED, meaning, sided
from faceuq.records import Array

_PIECE = 2**18  # pairs that are looked up together, in the processor's cache
_ID_LIMIT = 2**27  # the look-up table has an entry for every id, and so stays within half a gigabyte
_UNKNOWN = -1
_SIDES = ("reference", "probe")
_ALIASES = {
    **FILE,
    **MATED,
    **sided(_SIDES, ("", "template", "template_id", "tid", "t", "p", "id")),
    **meaning("template", ("template_id", "tid")),
    **meaning("medium", ("media", "media_id", "mid")),
}


def listing(what: str, *columns: str) -> Schema:
    """The schema for one of the lists that are published without a header."""
    return Schema(what, named=[columns], plain=[columns], aliases=_ALIASES)


def read_template_pairs(path: Path, ids: Array, labelled: bool) -> tuple[Array, Table]:
    """A list's pairs as (n, 2) positions in the sorted template `ids`, and its table, for the labels."""
    columns = (*_SIDES, "mated") if labelled else _SIDES
    table = read_table(path, listing("list of template pairs", *columns), integers=True)
    positions = _look_up_table(ids)
    index = np.empty((2, len(table)), np.int32)
    for side, column in enumerate(_SIDES):
        _look_up(table.integers(column), positions, out=index[side])
        table.check(index[side] != _UNKNOWN, column, "which is not in the template lists.")
    return index.T, table


def _look_up_table(ids: Array) -> Array:
    """The position of each id, stored at `id + 1`. The first and the last entry stand for all ids out of range."""
    lowest = ids[0]
    highest = ids[-1]
    if lowest < 0 or highest >= _ID_LIMIT:
        raise FaceuqError(f"Template ids must be from 0 to {_ID_LIMIT:,}, but they run from {lowest} to {highest}.")
    positions = np.full(highest + 3, _UNKNOWN, np.int32)
    positions[ids + 1] = np.arange(len(ids))
    return positions


def _look_up(listed: Array, positions: Array, out: Array) -> None:
    """Write the position of each listed id to `out`. torch does this on every core, and with 32-bit indices."""
    table = as_tensor(positions)
    pieces = as_tensor(listed).split(_PIECE)
    results = as_tensor(out).split(_PIECE)
    for piece, result in zip(pieces, results, strict=True):
        entries = (piece + 1).clamp_(0, len(positions) - 1)
        torch.index_select(table, 0, entries, out=result)
