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
from .names import match
from .pairs import PAIR_LIST, identify, pairs_of

# In MagFace's pair.list only the label counts, and pair i is rows 2i and 2i + 1.
_PAIR_LIST = replace(PAIR_LIST, plain=[*PAIR_LIST.plain, ("mated",), ("", "mated")])


def _pairs_in_the_file(stored: StoredEmbeddings) -> Pairs:
    index, mated = stored.arrays["pairs"], stored.arrays.get("mated", np.empty(0)).ravel()
    if (
        index.shape != (len(mated), 2)
        or index.dtype.kind not in "iu"
        or not np.isin(mated, (0, 1)).all()
        or not 0 <= index.min() <= index.max() < len(stored.embeddings)
    ):
        raise FaceuqError(f"In {stored.path}, `pairs` must be (n, 2) row numbers, and `mated` n values of 0 or 1.")
    return Pairs(index.astype(np.int32), mated.astype(bool))


def _is_in_row_order(table: Table, names: pa.Array) -> bool:
    """False for a list of names that only happens to be half as long as the embeddings."""
    if table.has_header or 2 * len(table) != len(names):
        return False
    return "reference" not in table or not pc.all(pc.is_in(table.paths(0), names.cast(pa.large_string()))).as_py()


def _listed_pairs(table: Table, stored: StoredEmbeddings, names: pa.Array) -> Pairs:
    if _is_in_row_order(table, names):
        return Pairs(np.arange(len(names), dtype=np.int32).reshape(-1, 2), table.labels("mated"))
    listed, pairs = pairs_of(table)
    rows = match(listed, names, stored.embeddings, stored.path)
    if (rows < 0).any():
        raise FaceuqError(
            f"{table.path} names {listed[int(rows.argmin())].as_py()!r}, which has no embedding in {stored.path}."
        )
    return replace(pairs, index=rows.astype(np.int32)[pairs.index])


class Embeddings(FaceDataModule):
    """People come from a `person` column, from the pairs, or from the folders in the names."""

    def __init__(self, path: StrPath, pairs: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.path, self.pairs = path, pairs

    def read(self) -> DataSet:
        stored = read_embeddings(self.path)
        names = pa.array(np.arange(len(stored.embeddings)).astype(str)) if stored.names is None else stored.names
        faces, pairs = Faces(names), None
        if self.pairs is not None:
            pairs = _listed_pairs(read_table(self.pairs, _PAIR_LIST), stored, names)
        elif "pairs" in stored.arrays:
            pairs = _pairs_in_the_file(stored)

        if stored.people is not None:
            person, people = number_ids(stored.people)
            refuse_blanks(person, people, stored.path)
            refuse_near_spellings(people, stored.path)
            faces = replace(faces, person=person, people=people)
        elif pairs is not None:
            faces = identify(faces, pairs)
        elif not folder_levels(names):
            raise FaceuqError(f"{stored.path} does not say who is who. Add a `person` column, or pass data.pairs=FILE.")
        return DataSet(faces, pairs, embeddings=stored.embeddings, by_folder=faces.person is None, notes=stored.notes)
