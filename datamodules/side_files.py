"""Files that add to any data set: landmarks or boxes, attributes, embeddings, and other tools' quality scores."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.arrays import Array
from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.columns import Table
from faceuq.io.lines import first_lines
from faceuq.io.tables import find_header, read_columns, read_table
from faceuq.records import DataSet, encode

from .embedding_files import read_embeddings
from .names import FILE_COLUMNS, gathered, match

_OFIQ = "unifiedqualityscore.scalar"


def _note_gaps(dataset: DataSet, rows: Array, what: str) -> DataSet:
    gaps = int((rows < 0).sum())
    return replace(dataset, notes=(*dataset.notes, f"{gaps:,} faces have no {what}")) if gaps else dataset


def read_locations(names: pa.Array, path: StrPath) -> tuple[str, Array, Array]:
    """`boxes` or `landmarks`, their values for these names, and each name's row in the file."""
    table = read_columns(path, "landmarks file (name, then x y w h or five x y)", (5, 11, 12))
    boxes = len(table.columns) == 5
    values = table.matrix(range(1, 5 if boxes else 11), optional=True)
    rows = match(names, table.paths(0), values, table.path)
    return (
        ("boxes", gathered(values, rows), rows)
        if boxes
        else ("landmarks", gathered(values, rows).reshape(-1, 5, 2), rows)
    )


def with_locations(dataset: DataSet, path: StrPath) -> DataSet:
    column, values, rows = read_locations(dataset.faces.names, path)
    dataset = replace(dataset, faces=replace(dataset.faces, **{column: values}))  # type: ignore[arg-type]
    return _note_gaps(dataset, rows, f"given {column}, and are treated as if no face had any.")


def with_attributes(dataset: DataSet, path: StrPath) -> DataSet:
    """A table with a `file` or a `person` column. Each other column divides the faces into groups."""
    file, faces = existing_file(path, "attributes file"), dataset.faces
    by_person = file.suffix != ".parquet" and not find_header(
        first_lines(file), ["file"], {**FILE_COLUMNS, "name": "name"}
    )
    key = "person" if by_person and find_header(first_lines(file), ["person"], {}) else "file"
    table = read_table(file, "attributes file", [key], FILE_COLUMNS)
    key = key if key in table else "person"
    columns = {
        name: table.text(name, optional=True)
        for name in table.names
        if name not in ("", "index", "unnamed:_0", "file", "person")
    }
    if not columns or (key == "person" and faces.people is None):
        raise FaceuqError(
            f"{file} needs a `file` column (or `person`, if people are known) and at least one attribute column."
        )
    codes = np.stack([encode(values)[0] for values in columns.values()], axis=1)
    if key == "file":
        rows = match(faces.names, table.paths(key), codes, file)
    else:
        rows = match(faces.people, table.text(key), codes, file)[faces.person]
    found = {name: values.take(pa.array(rows, mask=rows < 0)).fill_null("") for name, values in columns.items()}
    dataset = replace(dataset, faces=replace(faces, attributes=faces.attributes | found))
    return _note_gaps(dataset, rows, "row in the attributes file, and fall in the group 'unknown'.")


def with_embeddings(dataset: DataSet, path: StrPath) -> DataSet:
    """Matched by name, or by position in a file that has no names."""
    stored, names = read_embeddings(path), dataset.faces.names
    if stored.names is None:
        if len(stored.embeddings) != len(names):
            raise FaceuqError(
                f"{path} has no names, and {len(stored.embeddings):,} rows for the data set's {len(names):,} faces."
            )
        return replace(dataset, embeddings=stored.embeddings)
    rows = match(names, stored.names, stored.embeddings, stored.path)
    same_order = np.array_equal(rows, np.arange(len(stored.embeddings)))
    dataset = replace(dataset, embeddings=stored.embeddings if same_order else gathered(stored.embeddings, rows))
    return _note_gaps(dataset, rows, "row in the embeddings file.")


def _read_qualities(path: StrPath) -> tuple[Table, pa.Array, Array]:
    file = existing_file(path, "quality file")
    aliases = {**FILE_COLUMNS, "score": "quality", "quality_score": "quality", _OFIQ: "quality"}
    if file.suffix == ".parquet" or find_header(first_lines(file), ["file", "quality"], aliases):
        table = read_table(file, "quality file", ["file", "quality"], aliases)
        values = table.numbers("quality", optional=True)
        return (
            table,
            table.paths("file"),
            np.where(values < 0, np.nan, values) if "unifiedqualityscore" in table else values,
        )
    table = read_columns(file, "quality file (name, score)", (2,))
    return table, table.paths(0), table.numbers(1, optional=True)


def with_qualities(dataset: DataSet, name: str, path: StrPath) -> DataSet:
    """OFIQ's CSV, in which -1 is a failure, CR-FIQA's lists, or any table of names and scores."""
    table, listed, values = _read_qualities(path)
    faces = dataset.faces
    if not pc.any(pc.is_valid(faces.names)).as_py():
        raise FaceuqError(
            f"The qualities in {table.path} need file names to match. Add reference and probe columns to the scores."
        )
    qualities = gathered(values, match(faces.names, listed, values, table.path))
    return replace(dataset, faces=replace(faces, qualities=faces.qualities | {name: qualities}))
