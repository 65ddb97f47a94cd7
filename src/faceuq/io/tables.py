"""The one reader of text tables. Every complaint names the file and the line."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .. import limits
from ..arrays import Array
from ..errors import FaceuqError, StrPath, existing_file
from .lines import (
    BLANK,
    NUMBER,
    SEPARATORS,
    Line,
    counts_up,
    find_separator,
    first_lines,
    is_heading,
    line_error,
    read_lines,
)

log = logging.getLogger(__name__)

Column = str | int
_MISSING = ["", "na", "n/a", "#n/a", "none", "null", "nan"]
_LABELS = {
    **dict.fromkeys(("true", "t", "yes", "y", "mated", "genuine", "same"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "non_mated", "nonmated", "impostor", "imposter", "different"), 0),
}


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip("# ").lower())


def _label(word: str) -> int:
    """1 for mated, 0 or -1 for non-mated, and 2 for anything else."""
    if NUMBER.fullmatch(word):
        number = float(word.replace(",", ".").replace("\u2212", "-"))
        return int(number) if number in (-1, 0, 1) else 2
    return _LABELS.get(column_name(word), 2)


@dataclass
class Table:
    """Columns by name or position. A column holds text, or the numbers that Arrow has already parsed."""

    path: Path
    first_line: int
    columns: list[pa.ChunkedArray]
    names: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def error(self, row: int, problem: str) -> FaceuqError:
        if not self.first_line:
            return FaceuqError(f"{self.path}, row {row + 1}: {problem}")
        body = (line.number for line in read_lines(self.path) if line.number >= self.first_line)
        return line_error(self.path, next(islice(body, row, None), self.first_line), problem)

    def check(self, good: Array | pa.ChunkedArray, column: Column, problem: str) -> None:
        """Refuse the first row that is not `good`."""
        if not (mask := np.asarray(good)).all():
            row = int(mask.argmin())
            label = column if isinstance(column, str) else f"field {column % len(self.columns) + 1}"
            raise self.error(row, f"{label} is {self._raw(column)[row].as_py()!r}, {problem}")

    def _raw(self, column: Column) -> pa.ChunkedArray:
        if isinstance(column, str) and self.names.count(column) != 1:
            many = "more than one" if column in self else "no"
            raise FaceuqError(
                f"{self.path} has {many} column named {column!r}. Its columns are: {', '.join(self.names[:30])}."
            )
        return self.columns[self.names.index(column) if isinstance(column, str) else column]

    def text(self, column: Column, optional: bool = False) -> pa.Array:
        values = pc.utf8_trim_whitespace(self._raw(column).cast(pa.large_string()).fill_null("")).combine_chunks()
        if not optional:
            self.check(pc.not_equal(values, ""), column, "but it needs a value.")
        return values

    def paths(self, column: Column) -> pa.Array:
        """File names with forward slashes and no leading `./`."""
        return pc.replace_substring_regex(pc.replace_substring(self.text(column), "\\", "/"), r"^(\./)+", "")

    def numbers(self, column: Column, optional: bool = False) -> Array:
        """With `optional`, an empty cell or NaN is NaN."""
        raw = self._raw(column)
        try:
            values = np.asarray(raw if pa.types.is_float32(raw.type) else raw.cast(pa.float64()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = self._typed_numbers(column)
        self.check(~np.isinf(values) if optional else np.isfinite(values), column, "which is not a finite number.")
        return values

    def _typed_numbers(self, column: Column) -> Array:
        text = pc.replace_substring(pc.utf8_lower(self.text(column, optional=True)), "\u2212", "-")
        text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), "nan", text)
        number = r"^([-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan)$"
        self.check(pc.match_substring_regex(text, number), column, "which is not a number.")
        commas = np.asarray(pc.match_substring(text, ","))
        thousands = np.asarray(pc.match_substring_regex(text, r"^[-+]?[1-9]\d{0,2},\d{3}$"))
        if pc.any(pc.match_substring(text, ".")).as_py() or (commas == thousands).all():
            self.check(~commas, column, "where the comma could mark decimals or thousands. Write numbers as 1234.5.")
        return np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64()))

    def matrix(self, columns: Iterable[Column], optional: bool = False) -> Array:
        return np.stack([self.numbers(column, optional) for column in columns], axis=1, dtype=np.float32)

    def integers(self, column: Column) -> Array:
        raw = self._raw(column)
        if pa.types.is_integer(raw.type) and not raw.null_count:
            return np.asarray(raw)
        values = self.numbers(column)
        self.check((values == values.round()) & (np.abs(values) < 2**53), column, "which is not a whole number.")
        return values.astype(np.int64)

    def labels(self, column: Column) -> Array:
        """True for mated."""
        if pa.types.is_integer(self._raw(column).type):
            values = self.integers(column)
        else:
            words = self.text(column).dictionary_encode()
            values = np.array([_label(word) for word in words.dictionary.to_pylist()], np.int8)[words.indices]
        self.check(np.abs(values) <= 1, column, "but it must be 1 (mated) or 0 (non-mated).")
        return values == 1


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


def find_header(
    lines: Sequence[Line], required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]] | None:
    """The position of the first line that names all the required columns, its separator, and its names."""
    for at, line in enumerate(lines):
        for separator in SEPARATORS:
            given = [column_name(heading) for heading in line.fields(separator)]
            names = [name if aliases.get(name) in given else aliases.get(name, name) for name in given]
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
    given = [column_name(name) for name in table.column_names]
    return Table(
        file, 0, table.columns, [name if aliases.get(name) in given else aliases.get(name, name) for name in given]
    )


def skip_headings(path: Path, lines: Sequence[Line], separator: str) -> list[Line]:
    body = list(dropwhile(lambda line: is_heading(line, separator), lines))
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
