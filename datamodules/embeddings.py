"""Embeddings with no images."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.columns import Table
from faceuq.io.lines import first_lines
from faceuq.io.tables import find_header, read_columns
from faceuq.records import DataSet, Faces, Pairs

from .base import FaceDataModule
from .embedding_files import StoredEmbeddings, read_embeddings
from .names import match
from .pairs import COLUMNS, REQUIRED, identify, people_by_folder, read_pair_table


class Embeddings(FaceDataModule):
    """People come from a `person` column, from the pairs, or from each name's folder."""

    def __init__(self, path: StrPath, pairs: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.path, self.pairs = path, pairs

    def read(self) -> DataSet:
        stored = read_embeddings(self.path)
        names = pa.array(np.arange(len(stored.embeddings)).astype(str)) if stored.names is None else stored.names
        faces, pairs = Faces(names), self._read_pairs(stored, names)
        if stored.people is not None:
            faces = faces.with_people(stored.people)
        elif pairs is not None:
            faces = identify(faces, pairs)
        elif (named := people_by_folder(faces)) is not None:
            faces = named
        else:
            raise FaceuqError(f"{stored.path} does not say who is who. Add a `person` column, or pass data.pairs=FILE.")
        return DataSet(faces, pairs, embeddings=stored.embeddings)

    def _read_pairs(self, stored: StoredEmbeddings, names: pa.Array) -> Pairs | None:
        if self.pairs is None:
            if "pairs" not in stored.arrays:
                return None
            index, mated = stored.arrays["pairs"], stored.arrays.get("mated", np.empty(0))
            if (
                index.shape != (len(mated), 2)
                or index.dtype.kind not in "iu"
                or not np.isin(mated, (0, 1)).all()
                or not 0 <= index.min() <= index.max() < len(names)
            ):
                raise FaceuqError(
                    f"In {stored.path}, `pairs` must be (n, 2) row numbers, and `mated` n values of 0 or 1."
                )
            return Pairs(index.astype(np.int32), mated.astype(bool))
        file = existing_file(self.pairs, "pair list")
        if file.suffix != ".parquet" and not find_header(first_lines(file), REQUIRED, COLUMNS):
            # MagFace's pair.list: only the label counts, and pair i is rows 2i and 2i + 1.
            table = read_columns(file, "pair list", (1, 2, 3))
            if 2 * len(table) == len(names) and self._in_row_order(table, names):
                return Pairs(np.arange(len(names), dtype=np.int32).reshape(-1, 2), table.labels(-1))
        listed, pairs = read_pair_table(file)
        rows = match(listed, names, stored.embeddings, stored.path)
        if (rows < 0).any():
            raise FaceuqError(
                f"{file} names {listed[int(rows.argmin())].as_py()!r}, which has no embedding in {stored.path}."
            )
        return Pairs(rows.astype(np.int32)[pairs.index], pairs.mated, pairs.folds)

    @staticmethod
    def _in_row_order(table: Table, names: pa.Array) -> bool:
        """False for a list of names that only happens to be half as long as the embeddings."""
        return len(table.columns) < 3 or not pc.all(pc.is_in(table.paths(0), names.cast(pa.large_string()))).as_py()
