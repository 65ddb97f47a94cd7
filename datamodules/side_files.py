"""Files that add to any data set: landmarks or boxes, attributes, embeddings, and other tools' quality scores."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, PERSON, meaning
from faceuq.pairs.people import standard_ids
from faceuq.records import Array, DataSet, encode

from .embedding_files import read_embeddings
from .locations import read_locations
from .names import gathered, match

_ATTRIBUTES = Schema("attributes file", [("file",), ("person",)], aliases=FILE | PERSON)
_OFIQ = "unifiedqualityscore.scalar"
_QUALITIES = Schema(
    "quality file",
    named=[("file", "quality")],
    plain=[("file", "quality")],
    aliases=FILE | meaning("quality", ("score", "quality_score", _OFIQ)),
    free="quality",
)


def _note_gaps(dataset: DataSet, rows: Array, what: str) -> DataSet:
    gaps = int((rows < 0).sum())
    return replace(dataset, notes=(*dataset.notes, f"{gaps:,} faces have no {what}")) if gaps else dataset


def with_locations(dataset: DataSet, path: StrPath) -> DataSet:
    column, values, rows = read_locations(dataset.faces.names, path)
    dataset = replace(dataset, faces=replace(dataset.faces, **{column: values}))  # type: ignore[arg-type]
    return _note_gaps(dataset, rows, f"given {column}, and are treated as if no face had any.")


def with_attributes(dataset: DataSet, path: StrPath) -> DataSet:
    """A table with a `file` or a `person` column. Each other column divides the faces into groups."""
    table, faces = read_table(path, _ATTRIBUTES), dataset.faces
    file = table.path
    # Beside `person`, a column `name` is that person's, unless it holds files.
    names_files = (
        "file" in table and pc.any(pc.match_substring_regex(table.text("file", optional=True), r"/|\.\w")).as_py()
    )
    key = "person" if "person" in table and not names_files else "file"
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
        rows = match(faces.people, standard_ids(table.text(key)), codes, file)[faces.person]
    found = {name: values.take(pa.array(rows, mask=rows < 0)).fill_null("") for name, values in columns.items()}
    dataset = replace(dataset, faces=replace(faces, attributes=faces.attributes | found))
    return _note_gaps(dataset, rows, "row in the attributes file, and so no group.")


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


def with_qualities(dataset: DataSet, name: str, path: StrPath) -> DataSet:
    """OFIQ's CSV, in which -1 is a failure, CR-FIQA's lists, or any table of names and scores."""
    table, faces = read_table(path, _QUALITIES), dataset.faces
    listed, values = table.paths("file"), table.numbers("quality", optional=True)
    if "unifiedqualityscore" in table:
        values = np.where(values < 0, np.nan, values)
    if not pc.any(pc.is_valid(faces.names)).as_py():
        raise FaceuqError(
            f"The qualities in {table.path} need file names to match. Add reference and probe columns to the scores."
        )
    qualities = gathered(values, match(faces.names, listed, values, table.path))
    return replace(dataset, faces=replace(faces, qualities=faces.qualities | {name: qualities}))
