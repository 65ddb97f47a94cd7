"""The one reader of tables. It finds out which column is which, and `rows.py` parses them."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from .. import limits
from ..errors import FaceuqError, StrPath, existing_file
from .columns import NO_LINES, Table, list_of_columns
from .headers import Header, Schema, find_header, header_by_elimination, split_headings
from .lines import Line, counts_up, find_separator, first_lines, line_error
from .rows import read_rows
from .text import Text, read_text


def read_table(path: StrPath, schema: Schema, integers: bool = False) -> Table:
    """A text file, a workbook or a Parquet file, with its columns under their proper names.

    `integers` says that every column holds them, which lets a long file be parsed in one step.
    """
    file = existing_file(path, schema.what)
    if file.suffix.lower() == ".parquet":
        return _read_parquet(file, schema)
    text = read_text(file)
    lines = first_lines(text)
    cell_type = pa.int32() if integers else pa.string()

    header = find_header(lines, schema)
    if header is not None:
        return _read_below(header, text, lines, cell_type)
    if not schema.plain:
        problem = f"a header with the columns {schema.expectation()} is expected, not {lines[0].quoted}."
        raise line_error(file, lines[0].number, problem)

    separator = find_separator(lines, single_column=schema.layout(1) is not None)
    headings, body = split_headings(file, lines, separator)
    if not body:
        raise _unknown_layout(file, lines[0], schema)
    header = header_by_elimination(file, lines, headings, body[0], separator, schema)
    if header is not None:
        return _read_below(header, text, lines, cell_type)
    return _read_by_position(text, body, separator, schema, cell_type)


def _read_parquet(path: Path, schema: Schema) -> Table:
    try:
        with path.open("rb") as stored:
            file = pyarrow.parquet.ParquetFile(stored)
            limits.check_pairs(file.metadata.num_rows, f"Split {path}.")
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise FaceuqError(f"{path} is damaged or is not a Parquet file: {error}") from error
    if not table.num_rows:
        raise FaceuqError(f"{path} has no rows.")
    names = schema.names(table.column_names)
    if not schema.is_met_by(names):
        raise FaceuqError(f"{path} needs the columns {schema.expectation()}. It has: {list_of_columns(names)}.")
    return Table(path, NO_LINES, table.columns, names)


def _read_below(header: Header, text: Text, lines: Sequence[Line], cell_type: pa.DataType) -> Table:
    """The table under a header, which is one of these first `lines`."""
    body = lines[header.position + 1 :]
    if not body:
        raise FaceuqError(f"{text.path} has a heading but no rows.")
    return read_rows(text, body[0], header.separator, header.names, cell_type)


def _read_by_position(
    text: Text, body: Sequence[Line], separator: str, schema: Schema, cell_type: pa.DataType
) -> Table:
    """A table without a header, whose first rows are `body`. A first column that only counts the rows is dropped."""
    rows = [line.fields(separator) for line in body]
    width = statistics.mode(len(row) for row in rows)

    names_after_index = schema.layout(width - 1)
    if names_after_index and all(rows) and counts_up([row[0] for row in rows]):
        table = read_rows(text, body[0], separator, ["", *names_after_index], cell_type)
        counts_to_the_end = (np.diff(table.integers(0)) == 1).all()
        if counts_to_the_end:
            return replace(table, columns=table.columns[1:], names=names_after_index, has_header=False)

    names = schema.layout(width)
    if names is None:
        raise _unknown_layout(text.path, body[0], schema)
    table = read_rows(text, body[0], separator, names, cell_type)
    return replace(table, has_header=False)


def _unknown_layout(path: Path, line: Line, schema: Schema) -> FaceuqError:
    layouts = " or ".join(f"`{' '.join(layout)}`" for layout in schema.plain)
    problem = f"a row of the {schema.what} without a header is {layouts}, unlike {line.quoted}."
    return line_error(path, line.number, problem)
