"""The one reader of tables."""

import logging
from collections.abc import Collection, Mapping, Sequence
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .. import limits
from ..errors import FaceuqError, StrPath, existing_file
from .columns import Table, column_name
from .lines import BLANK, SEPARATORS, Line, counts_up, find_separator, first_lines, is_heading, line_error, read_lines

log = logging.getLogger(__name__)


def _regular_rows(
    path: Path, start: Line, separator: str, width: int, kind: pa.DataType
) -> list[pa.ChunkedArray] | None:
    """Arrow's threaded parser, or None if the rows are not all alike."""
    names = [str(at) for at in range(max(width, start.text.count(separator) + 1))]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=start.number - 1, column_names=names, block_size=2**22),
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


def _any_rows(path: Path, start: Line, separator: str, width: int) -> list[pa.ChunkedArray]:
    lines = dropwhile(lambda line: line.number < start.number, read_lines(path))
    chunks = []
    while batch := list(islice(lines, 2**16)):
        rows = [line.fields(separator) for line in batch]
        for line, row in zip(batch, rows, strict=True):
            if len(row) > width or (separator == " " and len(row) < width):
                raise line_error(path, line.number, f"there are {len(row)} fields where {width} are expected.")
            row.extend([""] * (width - len(row)))
        chunks.append([pa.array(column, pa.string()) for column in zip(*rows, strict=True)])
    return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]


def _read_body(path: Path, lines: Sequence[Line], separator: str, width: int, kind: pa.DataType) -> Table:
    if not lines:
        raise FaceuqError(f"{path} has a heading but no rows.")
    if path.stat().st_size > limits.PAIRS * (width + 1):
        with path.open("rb") as file:
            rows = sum(block.count(b"\n") for block in iter(lambda: file.read(2**24), b""))
        limits.check_pairs(rows, f"Split {path}.")
    columns = _regular_rows(path, lines[0], separator, width, kind)
    if columns is None and kind != pa.string():
        columns = _regular_rows(path, lines[0], separator, width, pa.string())
    return Table(path, lines[0].number, columns or _any_rows(path, lines[0], separator, width))


def _named(headings: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    """An alias gives way to a column that has the proper name."""
    given = [column_name(heading) for heading in headings]
    return [name if aliases.get(name) in given else aliases.get(name, name) for name in given]


def find_header(
    lines: Sequence[Line], required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]] | None:
    """The position of the first line that names all the required columns, its separator, and its names."""
    for at, line in enumerate(lines):
        for separator in SEPARATORS:
            names = _named(line.fields(separator), aliases)
            if set(required) <= set(names) and (separator != " " or not any(mark in line.text for mark in ",;|")):
                return at, separator, names
    return None


def read_table(path: StrPath, what: str, required: Collection[str], aliases: Mapping[str, str] | None = None) -> Table:
    """A text or Parquet table with a header. Names are matched in lower case, with `_` for spaces."""
    file, aliases = existing_file(path, what), aliases or {}
    if file.suffix.lower() == ".parquet":
        return _read_parquet(file, aliases)
    lines = first_lines(file)
    header = find_header(lines, required, aliases)
    if header is None:
        raise line_error(
            file,
            lines[0].number,
            f"a header with the columns {', '.join(required)} is expected, not {lines[0].text[:80]!r}.",
        )
    at, separator, names = header
    table = _read_body(file, lines[at + 1 :], separator, len(names), pa.string())
    table.names = names
    return table


def _read_parquet(file: Path, aliases: Mapping[str, str]) -> Table:
    try:
        limits.check_pairs(pyarrow.parquet.read_metadata(file).num_rows, f"Split {file}.")
        table = pyarrow.parquet.read_table(file)
    except (pa.ArrowException, OSError) as error:
        raise FaceuqError(f"{file} is damaged or is not a Parquet file: {error}") from error
    if not table.num_rows:
        raise FaceuqError(f"{file} has no rows.")
    return Table(file, 0, table.columns, _named(table.column_names, aliases))


def skip_headings(path: Path, lines: Sequence[Line], separator: str) -> list[Line]:
    width = len(lines[-1].fields(separator))
    body = list(dropwhile(lambda line: is_heading(line, separator, width), lines))
    for line in lines[: len(lines) - len(body)][:3]:
        log.info("%s, line %d is read as a heading: %r", path.name, line.number, line.text[:60])
    return body


def read_columns(path: StrPath, what: str, widths: Collection[int], integers: bool = False) -> Table:
    """A table whose columns are known by position, and whose rows each hold a number.

    `integers` says that every column holds them, which lets a long file be parsed in one step.
    """
    file = existing_file(path, what)
    lines = first_lines(file)
    separator = find_separator(lines, single_column=1 in widths)
    body = skip_headings(file, lines, separator)
    rows = [line.fields(separator) for line in body]
    width = max(map(len, rows), key=[len(row) for row in rows].count, default=0)
    indexed = width - 1 in widths and counts_up([row[0] for row in rows])
    if not body or (width not in widths and not indexed):
        expected = " or ".join(map(str, widths)) if len(widths) < 5 else f"at least {min(widths)}"
        first = (body or lines)[0]
        raise line_error(file, first.number, f"a row of the {what} has {expected} fields, unlike {first.text[:80]!r}.")
    table = _read_body(file, body, separator, width, pa.int32() if integers else pa.string())
    if indexed and (np.diff(table.integers(0)) == 1).all():
        del table.columns[0]
    return table
