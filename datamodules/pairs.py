"""A table of pairs: `reference,probe,mated`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.arrays import Array
from faceuq.errors import StrPath, existing_file, existing_folder
from faceuq.imaging.decoding import ImageFolder
from faceuq.io.columns import Table
from faceuq.io.lines import first_lines
from faceuq.io.tables import find_header, read_columns, read_table
from faceuq.protocols import infer_people
from faceuq.records import DataSet, Faces, Pairs, encode

from .base import FaceDataModule

REQUIRED = ("reference", "probe", "mated")
COLUMNS = {"ref": "reference", **dict.fromkeys(("label", "issame", "is_same", "same", "genuine"), "mated")}


def index_pairs(references: pa.Array, probes: pa.Array) -> tuple[Array, pa.Array]:
    """(n, 2) row numbers, and the distinct names that they stand for."""
    rows, names = encode(pa.concat_arrays([references, probes]))
    return np.ascontiguousarray(rows.reshape(2, -1).T), names


def read_pair_table(path: StrPath) -> tuple[pa.Array, Pairs]:
    """Without a header, the three columns are taken in that order."""
    file = existing_file(path, "pair list")
    lines = [] if file.suffix == ".parquet" else first_lines(file)
    if not lines or any(find_header(lines[:5], [name], COLUMNS) for name in REQUIRED):
        table = read_table(file, "pair list", REQUIRED, COLUMNS)
    else:
        table = read_columns(file, "pair list (reference, probe, mated)", (3,))
        table.names = list(REQUIRED)
    index, names = index_pairs(table.paths("reference"), table.paths("probe"))
    pairs = Pairs(index, table.labels("mated"), encode(table.text("fold"))[0] if "fold" in table else None)
    _refuse_contradictions(table, pairs)
    return names, pairs


def _refuse_contradictions(table: Table, pairs: Pairs) -> None:
    key = pairs.index.min(1).astype(np.int64) << 32 | pairs.index.max(1)
    mated = np.sort(key[pairs.mated])
    if (
        len(mated)
        and (both := (mated[np.searchsorted(mated, key).clip(max=len(mated) - 1)] == key) & ~pairs.mated).any()
    ):
        raise table.error(
            int(both.argmax()), "this pair is non-mated here, and mated on another line. Keep one of the two."
        )


def people_by_folder(faces: Faces) -> Faces | None:
    """None unless every name is in a folder."""
    folders = pc.extract_regex(faces.names, r"(?P<folder>[^/]+)/[^/]+$")
    return None if folders.null_count else faces.with_people(folders.field("folder"))


def identify(faces: Faces, pairs: Pairs) -> Faces:
    """People are the folders if every label agrees with them, and otherwise chains of mated pairs."""
    if (named := people_by_folder(faces)) is not None:
        assert named.person is not None
        if np.array_equal(np.equal(*named.person[pairs.index].T), pairs.mated):
            return named
    return replace(faces, person=infer_people(len(faces), pairs))


def paired_files(folder: Path, names: pa.Array, pairs: Pairs) -> Faces:
    return identify(Faces(names, ImageFolder.at(folder)), pairs)


class PairList(FaceDataModule):
    """Paths are relative to `root`, which defaults to the list's own folder."""

    def __init__(self, pairs: StrPath, root: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.root, self.pairs = root, pairs

    def read(self) -> DataSet:
        names, pairs = read_pair_table(self.pairs)
        folder = existing_folder(self.root or Path(self.pairs).parent, "data folder")
        return DataSet(paired_files(folder, names, pairs), pairs)
