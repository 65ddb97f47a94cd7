"""Parsing the rows of a text table: with Arrow where they are regular, and line by line where they are not."""

from itertools import dropwhile, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .. import limits
from .columns import Table
from .lines import BLANK, SPACES, Line, line_error, read_lines
from .text import Text

Columns = list[pa.ChunkedArray]

_BLOCK_BYTES = 2**22  # that one of Arrow's threads parses at a time, which must hold the longest line
_BATCH_ROWS = 2**16  # that are held as Python strings at a time


def read_rows(text: Text, start: Line, separator: str, names: list[str], cell_type: pa.DataType) -> Table:
    """The rows from `start` to the end, under these names. Cells that are not all of `cell_type` are read as text."""
    width = len(names)
    remedy = f"Split {text.path}."
    could_pass_the_limit = len(text.data) > limits.PAIRS * (width + 1)
    if could_pass_the_limit:  # count the lines before memory is spent on them
        limits.check_pairs(text.data.count(b"\n"), remedy)

    columns = _regular_rows(text, start, separator, width, cell_type)
    if columns is None and cell_type != pa.string():
        columns = _regular_rows(text, start, separator, width, pa.string())
    if columns is None:
        columns = _any_rows(text, start, separator, width)
    table = Table(text.path, start.number, columns, names)

    if not could_pass_the_limit:
        limits.check_pairs(len(table), remedy)
    pa.default_memory_pool().release_unused()  # parsing a long list takes gigabytes, which Arrow would keep
    return table


def _regular_rows(text: Text, start: Line, separator: str, width: int, cell_type: pa.DataType) -> Columns | None:
    """The columns from Arrow's threaded parser, or None if the rows are not all alike."""
    parsed_width = max(width, start.text.count(separator) + 1)  # rows may end in separators
    names = [str(at) for at in range(parsed_width)]
    reading = pyarrow.csv.ReadOptions(
        skip_rows=start.number - 1, column_names=names, block_size=_BLOCK_BYTES, encoding=text.encoding
    )
    parsing = pyarrow.csv.ParseOptions(delimiter=separator)
    converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, cell_type), null_values=[])
    try:
        columns = pyarrow.csv.read_csv(pa.BufferReader(text.data), reading, parsing, converting).columns
    except pa.ArrowInvalid:
        return None
    if not pa.types.is_string(cell_type):
        return columns if parsed_width == width else None
    if _may_be_misread(columns, start, separator, width):
        return None
    return columns[:width]


def _may_be_misread(columns: Columns, start: Line, separator: str, width: int) -> bool:
    """Whether Arrow's text columns may differ from what reading line by line would give."""
    # Empty cells shift the columns of a space-separated file. In any file, an empty last cell may be an empty row.
    must_be_filled = columns[:width] if separator == SPACES else columns[width - 1 : width]
    if any(_has_blank_cell(column) for column in must_be_filled):
        return True
    if f'{separator} "' in start.text:  # a space hides a quote from Arrow
        return True
    if any(_has_line_break(column) for column in columns):  # a stray quote swallows the lines after it
        return True
    return any(_has_content(surplus) for surplus in columns[width:])


def _has_blank_cell(column: pa.ChunkedArray) -> bool:
    return pc.any(pc.equal(pc.utf8_trim(column, BLANK), "")).as_py()


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py()


def _has_content(column: pa.ChunkedArray) -> bool:
    return pc.any(pc.not_equal(column, "")).as_py()


def _any_rows(text: Text, start: Line, separator: str, width: int) -> Columns:
    """The columns as text, read line by line. A short row gets empty cells, unless spaces separate them."""
    lines = dropwhile(lambda line: line.number < start.number, read_lines(text))
    chunks = []
    while batch := list(islice(lines, _BATCH_ROWS)):
        rows = [line.fields(separator) for line in batch]
        for line, row in zip(batch, rows, strict=True):
            missing = width - len(row)
            if missing < 0 or (missing > 0 and separator == SPACES):
                raise line_error(text.path, line.number, f"there are {len(row)} fields where {width} are expected.")
            row.extend([""] * missing)
        chunks.append([pa.array(column, pa.string()) for column in zip(*rows, strict=True)])
    return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]
