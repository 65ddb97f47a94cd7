"""The one reader of tables."""

from collections.abc import Sequence
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .. import limits
from ..errors import FaceuqError, StrPath, existing_file
from .columns import Table
from .headers import Schema, find_header, header_by_elimination, split_headings
from .lines import BLANK, Line, counts_up, find_separator, first_lines, line_error, read_lines
from .text import Text, read_text


def _regular_rows(
    text: Text, start: Line, separator: str, width: int, kind: pa.DataType
) -> list[pa.ChunkedArray] | None:
    """Arrow's threaded parser, or None if the rows are not all alike."""
    names = [str(at) for at in range(max(width, start.text.count(separator) + 1))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.data),
            pyarrow.csv.ReadOptions(
                skip_rows=start.number - 1, column_names=names, block_size=2**22, encoding=text.encoding
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind), null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    if pa.types.is_string(kind):
        # Empty cells shift the columns of a space-separated file, and a space hides a quote from Arrow.
        must_be_filled = table.columns[:width] if separator == " " else table.columns[width - 1 : width]
        if (
            any(pc.any(pc.equal(pc.utf8_trim(column, BLANK), "")).as_py() for column in must_be_filled)
            or f'{separator} "' in start.text
        ):
            return None
        # A stray quote would swallow the lines after it.
        if any(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in table.columns):
            return None
        if any(pc.any(pc.not_equal(column, "")).as_py() for column in table.columns[width:]):
            return None
    return table.columns[:width] if len(names) == width or pa.types.is_string(kind) else None


def _any_rows(text: Text, start: Line, separator: str, width: int) -> list[pa.ChunkedArray]:
    lines = dropwhile(lambda line: line.number < start.number, read_lines(text))
    chunks = []
    while batch := list(islice(lines, 2**16)):
        rows = [line.fields(separator) for line in batch]
        for line, row in zip(batch, rows, strict=True):
            if len(row) > width or (separator == " " and len(row) < width):
                raise line_error(text.path, line.number, f"there are {len(row)} fields where {width} are expected.")
            row.extend([""] * (width - len(row)))
        chunks.append([pa.array(column, pa.string()) for column in zip(*rows, strict=True)])
    return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]


def _read_body(text: Text, lines: Sequence[Line], separator: str, names: list[str], kind: pa.DataType) -> Table:
    if not lines:
        raise FaceuqError(f"{text.path} has a heading but no rows.")
    width = len(names)
    could_pass_the_limit = len(text.data) > limits.PAIRS * (width + 1)
    if could_pass_the_limit:
        limits.check_pairs(text.data.count(b"\n"), f"Split {text.path}.")
    columns = _regular_rows(text, lines[0], separator, width, kind)
    if columns is None and kind != pa.string():
        columns = _regular_rows(text, lines[0], separator, width, pa.string())
    table = Table(text.path, lines[0].number, columns or _any_rows(text, lines[0], separator, width), names)
    if not could_pass_the_limit:
        limits.check_pairs(len(table), f"Split {text.path}.")
    pa.default_memory_pool().release_unused()  # parsing a long list takes gigabytes, which Arrow would keep
    return table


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
        raise FaceuqError(f"{path} needs the columns {schema.expectation()}. It has: {', '.join(names[:30])}.")
    return Table(path, 0, table.columns, names)


def _read_plain(text: Text, lines: Sequence[Line], schema: Schema, kind: pa.DataType) -> Table:
    """A table whose columns are known by position, and whose rows each hold a number or a label."""
    separator = find_separator(lines, single_column=schema.layout(1) is not None)
    headings, body = split_headings(text.path, lines, separator)
    if body and (header := header_by_elimination(text.path, lines, headings, body[0], separator, schema)):
        return _read_body(text, lines[header.position + 1 :], separator, header.names, kind)
    rows = [line.fields(separator) for line in body]
    width = max(map(len, rows), key=[len(row) for row in rows].count, default=0)
    names, indexed = schema.layout(width), schema.layout(width - 1)
    if body and indexed and counts_up([row[0] for row in rows]):
        table = _read_body(text, body, separator, ["", *indexed], kind)
        if (np.diff(table.integers(0)) == 1).all():
            return Table(text.path, table.first_line, table.columns[1:], indexed, has_header=False)
    if not body or names is None:
        first = (body or lines)[0]
        layouts = " or ".join(f"`{' '.join(layout)}`" for layout in schema.plain)
        problem = f"a row of the {schema.what} without a header is {layouts}, unlike {first.text[:80]!r}."
        raise line_error(text.path, first.number, problem)
    table = _read_body(text, body, separator, names, kind)
    table.has_header = False
    return table


def read_table(path: StrPath, schema: Schema, integers: bool = False) -> Table:
    """A text file, a workbook or a Parquet file, with its columns under their proper names.

    `integers` says that every column holds them, which lets a long file be parsed in one step.
    """
    file = existing_file(path, schema.what)
    if file.suffix.lower() == ".parquet":
        return _read_parquet(file, schema)
    text, kind = read_text(file), pa.int32() if integers else pa.string()
    lines = first_lines(text)
    if header := find_header(lines, schema):
        return _read_body(text, lines[header.position + 1 :], header.separator, header.names, kind)
    if not schema.plain:
        problem = f"a header with the columns {schema.expectation()} is expected, not {lines[0].text[:80]!r}."
        raise line_error(file, lines[0].number, problem)
    return _read_plain(text, lines, schema, kind)
