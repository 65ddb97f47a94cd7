"""Embeddings with no images."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath
from faceuq.io.columns import Table
from faceuq.io.tables import read_table
from faceuq.pairs.people import folder_levels, number_ids, refuse_blanks, refuse_near_spellings
from faceuq.records import DataSet, Faces, Pairs

from .base import FaceDataModule
from .embedding_files import StoredEmbeddings, read_embeddings
from .names import match, row_names
from .pairs import PAIR_LIST, identify, pairs_of

# In MagFace's pair.list only the label counts, and pair i is rows 2i and 2i + 1.
_PAIR_LIST = replace(PAIR_LIST, plain=[*PAIR_LIST.plain, ("mated",), ("", "mated")])


def _pairs_in_the_file(stored: StoredEmbeddings) -> Pairs:
    """The pairs that a file of arrays holds beside its embeddings."""
    index = stored.arrays["pairs"]
    mated = stored.arrays.get("mated", np.empty(0)).ravel()
    has_the_form = index.shape == (len(mated), 2) and index.dtype.kind in "iu" and np.isin(mated, (0, 1)).all()
    if not has_the_form or index.min() < 0 or index.max() >= len(stored.embeddings):
        raise FaceuqError(f"In {stored.path}, `pairs` must be (n, 2) row numbers, and `mated` n values of 0 or 1.")
    return Pairs(index.astype(np.int32), mated.astype(bool))


def _is_in_row_order(table: Table, names: pa.Array) -> bool:
    """Whether pair i of this list is rows 2i and 2i + 1 of the embeddings, as MagFace has it."""
    if table.has_header or 2 * len(table) != len(names):
        return False
    if "reference" not in table:
        return True
    # A list of the embeddings' own names only happens to be half as long as they are.
    is_known_name = pc.is_in(table.paths(0), names.cast(pa.large_string()))
    return not pc.all(is_known_name).as_py()


def _listed_pairs(table: Table, stored: StoredEmbeddings, names: pa.Array) -> Pairs:
    """The pairs of a list, as rows of the embeddings that have these names."""
    if _is_in_row_order(table, names):
        return Pairs(np.arange(len(names), dtype=np.int32).reshape(-1, 2), table.labels("mated"))
    listed, pairs = pairs_of(table)
    rows = match(listed, names, stored.embeddings, stored.path)
    if (rows < 0).any():
        unknown = listed[int(rows.argmin())].as_py()
        raise FaceuqError(f"{table.path} names {unknown!r}, which has no embedding in {stored.path}.")
    return replace(pairs, index=rows.astype(np.int32)[pairs.index])


def _with_people(faces: Faces, stored: StoredEmbeddings, pairs: Pairs | None) -> Faces:
    """The faces with the people that the file or the pairs give. If neither does, their names must have folders."""
    if stored.people is not None:
        person, people = number_ids(stored.people)
        refuse_blanks(person, people, stored.path)
        refuse_near_spellings(people, stored.path)
        return replace(faces, person=person, people=people)
    if pairs is not None:
        return identify(faces, pairs)
    if not folder_levels(faces.names):
        raise FaceuqError(f"{stored.path} does not say who is who. Add a `person` column, or pass data.pairs=FILE.")
    return faces


class Embeddings(FaceDataModule):
    """A file of embeddings that another program made, and perhaps a list of `pairs`.

    People come from a `person` column, from the pairs, or from the folders in the names.
    """

    def __init__(self, path: StrPath, pairs: StrPath | None = None, protocol: str = "pairs", **options: Any) -> None:
        super().__init__(**options)
        self._choose_protocol(protocol)
        self.path = path
        self.pairs = pairs

    def read(self) -> DataSet:
        """The embeddings with their people, and any pairs. Faces without names are named by their row."""
        stored = read_embeddings(self.path)
        names = row_names(len(stored.embeddings)) if stored.names is None else stored.names
        pairs = self._read_pairs(stored, names)
        faces = _with_people(Faces(names), stored, pairs)
        return DataSet(faces, pairs, embeddings=stored.embeddings, by_folder=faces.person is None, notes=stored.notes)

    def _read_pairs(self, stored: StoredEmbeddings, names: pa.Array) -> Pairs | None:
        if self.pairs is not None:
            return _listed_pairs(read_table(self.pairs, _PAIR_LIST), stored, names)
        if "pairs" in stored.arrays:
            return _pairs_in_the_file(stored)
        return None
