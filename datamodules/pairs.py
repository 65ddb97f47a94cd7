"""A table of pairs: `reference,probe,mated`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq.errors import StrPath, existing_folder, user_path
from faceuq.imaging.folders import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import MATED, PAIR_FILES, sided
from faceuq.pairs.people import folder_levels, folder_paths, number_ids
from faceuq.pairs.protocols import infer_people, unordered_keys
from faceuq.records import Array, DataSet, Faces, Pairs, encode

from .base import FaceDataModule

_COLUMNS = ("reference", "probe", "mated")
_NAMES = PAIR_FILES | sided(("reference", "probe"), ("", "name", "face", "id"))
PAIR_LIST = Schema("pair list", [_COLUMNS], [_COLUMNS], _NAMES | MATED)


def index_pairs(references: pa.Array, probes: pa.Array) -> tuple[Array, pa.Array]:
    """(n, 2) row numbers, and the distinct names that they stand for."""
    rows, names = encode(pa.concat_arrays([references, probes]))
    return np.ascontiguousarray(rows.reshape(2, -1).T), names


def pairs_of(table: Table) -> tuple[pa.Array, Pairs]:
    """The names in a `PAIR_LIST`, and its pairs."""
    index, names = index_pairs(table.paths("reference"), table.paths("probe"))
    mated = table.labels("mated")
    refuse_contradictions(table, index, mated)
    folds = number_ids(table.text("fold"))[0] if "fold" in table else None
    groups = {"group": table.text("group", optional=True)} if "group" in table else {}
    return names, Pairs(index, mated, folds, groups)


def refuse_contradictions(table: Table, index: Array, mated: Array) -> None:
    """One pair cannot have both labels, in either order."""
    keys = unordered_keys(index[:, 0], index[:, 1])
    known = np.sort(keys[mated])
    if not len(known):
        return
    is_also_mated = known[np.searchsorted(known, keys).clip(max=len(known) - 1)] == keys
    both = is_also_mated & ~mated
    if both.any():
        raise table.error(
            int(both.argmax()), "this pair is non-mated here, and mated on another line. Keep one of the two."
        )


def identify(faces: Faces, pairs: Pairs) -> Faces:
    """People are the folders of a level with which every label agrees, and otherwise chains of mated pairs."""
    levels = folder_levels(faces.names)
    candidates = [*levels, *(folder_paths(levels[:depth]) for depth in range(2, len(levels) + 1))]
    for folders in candidates:
        person, people = number_ids(folders)
        if np.array_equal(np.equal(*person[pairs.index].T), pairs.mated):
            return replace(faces, person=person, people=people)
    return replace(faces, person=infer_people(len(faces), pairs))


class PairList(FaceDataModule):
    """Paths are relative to `root`, which defaults to the list's own folder."""

    def __init__(self, pairs: StrPath, root: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.root, self.pairs = root, pairs

    def read(self) -> DataSet:
        names, pairs = pairs_of(read_table(self.pairs, PAIR_LIST))
        folder = existing_folder(self.root or user_path(self.pairs).parent, "data folder")
        return DataSet(identify(Faces(names, ImageFolder.at(folder)), pairs), pairs)
