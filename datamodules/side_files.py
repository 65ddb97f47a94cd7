"""Files that add to any data set: landmarks or boxes, attributes, embeddings, and other tools' quality scores."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, PERSON, meaning
from faceuq.pairs.people import standard_ids
from faceuq.records import Array, DataSet, encode

from .embedding_files import read_embeddings
from .locations import read_locations
from .names import gathered, match

_ATTRIBUTES = Schema("attributes file", named=[("file",), ("person",)], aliases=FILE | PERSON)
_NO_ATTRIBUTES = ("", "index", "unnamed:_0", "file", "person")  # pandas' names for an index, and the keys
_LIKE_A_PATH = r"/|\.\w"  # a folder or an extension

_OFIQ_RAW = "unifiedqualityscore"  # a column by which OFIQ's files are known
_OFIQ = "unifiedqualityscore.scalar"  # its score from 0 to 100
_QUALITIES = Schema(
    "quality file",
    named=[("file", "quality")],
    plain=[("file", "quality")],
    aliases=FILE | meaning("quality", ("score", "quality_score", _OFIQ)),
    free="quality",
)


def _note_gaps(dataset: DataSet, rows: Array, what: str) -> DataSet:
    """The data set with a note of how many faces have no row in a file, if any have none."""
    gaps = int((rows < 0).sum())
    if not gaps:
        return dataset
    return replace(dataset, notes=(*dataset.notes, f"{gaps:,} faces have no {what}"))


def with_locations(dataset: DataSet, path: StrPath) -> DataSet:
    """The data set with the landmarks or the boxes that a file gives for its faces."""
    locations = read_locations(dataset.faces.names, path)
    dataset = replace(dataset, faces=locations.added_to(dataset.faces))
    return _note_gaps(dataset, locations.rows, f"given {locations.kind}, and are treated as if no face had any.")


def _is_about_people(table: Table) -> bool:
    """Whether each row of an attributes file describes a person, and not a file."""
    if "file" not in table:
        return "person" in table
    # Beside `person`, a column `name` is that person's, unless it holds files.
    holds_files = pc.any(pc.match_substring_regex(table.text("file", optional=True), _LIKE_A_PATH)).as_py()
    return "person" in table and not holds_files


def with_attributes(dataset: DataSet, path: StrPath) -> DataSet:
    """The data set with attributes from a table that has a `file` or a `person` column.

    Each other column divides the faces into groups.
    """
    table = read_table(path, _ATTRIBUTES)
    faces = dataset.faces
    by_person = _is_about_people(table)
    columns = {name: table.text(name, optional=True) for name in table.names if name not in _NO_ATTRIBUTES}
    if not columns or (by_person and faces.people is None):
        raise FaceuqError(
            f"{table.path} needs a `file` column (or `person`, if people are known) and at least one attribute column."
        )
    codes = np.stack([encode(values)[0] for values in columns.values()], axis=1)  # to compare rows that repeat
    if by_person:
        row_of_person = match(faces.people, standard_ids(table.text("person")), codes, table.path)
        rows = row_of_person[faces.person]
    else:
        rows = match(faces.names, table.paths("file"), codes, table.path)
    rows_or_null = pa.array(rows, mask=rows < 0)
    found = {name: values.take(rows_or_null).fill_null("") for name, values in columns.items()}
    dataset = replace(dataset, faces=replace(faces, attributes=faces.attributes | found))
    return _note_gaps(dataset, rows, "row in the attributes file, and so no group.")


def with_embeddings(dataset: DataSet, path: StrPath) -> DataSet:
    """The data set with stored embeddings, matched by name, or by position in a file that has no names."""
    stored = read_embeddings(path)
    names = dataset.faces.names
    if stored.names is None:
        if len(stored.embeddings) != len(names):
            raise FaceuqError(
                f"{path} has no names, and {len(stored.embeddings):,} rows for the data set's {len(names):,} faces."
            )
        return replace(dataset, embeddings=stored.embeddings)
    rows = match(names, stored.names, stored.embeddings, stored.path)
    same_order = np.array_equal(rows, np.arange(len(stored.embeddings)))
    embeddings = stored.embeddings if same_order else gathered(stored.embeddings, rows)  # a copy may take gigabytes
    dataset = replace(dataset, embeddings=embeddings)
    return _note_gaps(dataset, rows, "row in the embeddings file.")


def with_qualities(dataset: DataSet, name: str, path: StrPath) -> DataSet:
    """The data set with another tool's quality scores under this name.

    The file is OFIQ's CSV, in which -1 is a failure, one of CR-FIQA's lists, or any table of names and scores.
    """
    table = read_table(path, _QUALITIES)
    faces = dataset.faces
    listed = table.paths("file")
    values = table.numbers("quality", optional=True)
    if _OFIQ_RAW in table:
        values = np.where(values < 0, np.nan, values)
    has_names = pc.any(pc.is_valid(faces.names)).as_py()
    if not has_names:
        raise FaceuqError(
            f"The qualities in {table.path} need file names to match. Add reference and probe columns to the scores."
        )
    qualities = gathered(values, match(faces.names, listed, values, table.path))
    return replace(dataset, faces=replace(faces, qualities=faces.qualities | {name: qualities}))
