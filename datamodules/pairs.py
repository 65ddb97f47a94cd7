"""A table of pairs: `reference,probe,mated`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq.errors import StrPath, user_path
from faceuq.imaging.folders import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import MATED, PAIR_FILES, sided
from faceuq.pairs.people import folder_levels, folder_paths, number_ids
from faceuq.pairs.protocols import infer_people, unordered_keys
from faceuq.records import Array, DataSet, Faces, Pairs, encode

from .base import FaceDataModule
from .layouts import data_folder

_COLUMNS = ("reference", "probe", "mated")
_NAMES = PAIR_FILES | sided(("reference", "probe"), ("", "name", "face", "id"))
PAIR_LIST = Schema("pair list", named=[_COLUMNS], plain=[_COLUMNS], aliases=_NAMES | MATED)


def index_pairs(references: pa.Array, probes: pa.Array) -> tuple[Array, pa.Array]:
    """Pairs of names as (n, 2) row numbers, and the distinct names that those stand for."""
    rows, names = encode(pa.concat_arrays([references, probes]))
    return np.ascontiguousarray(rows.reshape(2, -1).T), names


def same_person(person: Array, index: Array) -> Array:
    """For each of the (n, 2) pairs of rows, whether `person` is the same for both."""
    return person[index[:, 0]] == person[index[:, 1]]


def pairs_of(table: Table) -> tuple[pa.Array, Pairs]:
    """The distinct names in a `PAIR_LIST`, and its pairs with any folds and groups."""
    index, names = index_pairs(table.paths("reference"), table.paths("probe"))
    mated = table.labels("mated")
    refuse_contradictions(table, index, mated)
    folds = None
    if "fold" in table:
        folds, _ = number_ids(table.text("fold"))
    groups = {}
    if "group" in table:
        groups["group"] = table.text("group", optional=True)
    return names, Pairs(index, mated, folds=folds, groups=groups)


def refuse_contradictions(table: Table, index: Array, mated: Array) -> None:
    """Refuse a table that lists one pair with both labels, in either order."""
    keys = unordered_keys(index[:, 0], index[:, 1])
    mated_keys = np.sort(keys[mated])
    if not len(mated_keys):
        return
    last = len(mated_keys) - 1
    is_listed_as_mated = mated_keys[np.searchsorted(mated_keys, keys).clip(max=last)] == keys
    contradicts = is_listed_as_mated & ~mated
    if contradicts.any():
        row = int(contradicts.argmax())
        raise table.error(row, "this pair is non-mated here, and mated on another line. Keep one of the two.")


def identify(faces: Faces, pairs: Pairs) -> Faces:
    """The faces with their people: the folders of a level with which every label agrees, or chains of mated pairs."""
    levels = folder_levels(faces.names)
    nested = [folder_paths(levels[:depth]) for depth in range(2, len(levels) + 1)]
    for folders in [*levels, *nested]:
        person, people = number_ids(folders)
        if np.array_equal(same_person(person, pairs.index), pairs.mated):
            return replace(faces, person=person, people=people)
    return replace(faces, person=infer_people(len(faces), pairs))


class PairList(FaceDataModule):
    """A table of labelled pairs of images. Its paths are relative to `root`, which defaults to its own folder."""

    kind = "pairs"

    def __init__(self, pairs: StrPath, root: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.root = root
        self.pairs = pairs

    def read(self) -> DataSet:
        """The listed pairs, and the faces that they name."""
        names, pairs = pairs_of(read_table(self.pairs, PAIR_LIST))
        folder = data_folder(self.root or user_path(self.pairs).parent)
        faces = Faces(names, ImageFolder.at(folder))
        return DataSet(identify(faces, pairs), pairs)
