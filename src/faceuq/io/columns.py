"""A table's columns as text, numbers or labels. Every complaint names the file and the line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FaceuqError
from ..records import Array
from .lines import NUMBER, line_error, read_lines
from .text import read_text

Column = str | int  # a name, or a position

NO_LINES = 0  # the `first_line` of a table that is not text, such as Parquet

_MATED = 1
_NON_MATED = 0  # some tools write -1
_NO_LABEL = 2
LABEL_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "mated", "genuine", "same", "match"), _MATED),
    **dict.fromkeys(("false", "f", "no", "n", "non_mated", "nonmated", "different"), _NON_MATED),
    **dict.fromkeys(("impostor", "imposter", "non_match", "nonmatch", "no_match", "mismatch"), _NON_MATED),
}

_MISSING = ["", "na", "n/a", "#n/a", "none", "null", "nan"]
_MINUS_SIGN = "\u2212"  # as typesetting programs write it
_WRITTEN_NUMBER = r"^([-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan)$"
_COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"  # such as 1,234
_EXACT_INTEGERS = 2**53  # float64 holds every whole number below this
_MOST_NAMES_SHOWN = 30


def standard_paths(names: pa.Array) -> pa.Array:
    """File names with forward slashes and no leading `./`."""
    with_slashes = pc.replace_substring(names, "\\", "/")
    return pc.replace_substring_regex(with_slashes, r"^(\./)+", "")


def column_name(heading: str) -> str:
    """A heading in lower case, with `_` for spaces and hyphens, and without a comment's `#`."""
    return re.sub(r"[\s-]+", "_", heading.strip("# ").lower())


def list_of_columns(names: list[str]) -> str:
    """Column names for a message, which shows only the first of a great many."""
    return ", ".join(names[:_MOST_NAMES_SHOWN])


def _label(word: str) -> int:
    """What a cell says: 1 for mated, 0 or -1 for non-mated, or `_NO_LABEL`."""
    if not NUMBER.fullmatch(word):
        return LABEL_WORDS.get(column_name(word), _NO_LABEL)
    number = float(word.replace(",", ".").replace(_MINUS_SIGN, "-"))
    return int(number) if number in (-1, 0, 1) else _NO_LABEL


@dataclass
class Table:
    """Columns by name or position. A column holds text, or the numbers that Arrow has already parsed."""

    path: Path
    first_line: int  # on which the first row stands
    columns: list[pa.ChunkedArray]
    names: list[str]
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def error(self, row: int, problem: str) -> FaceuqError:
        """An error that names the line of this row. The file is read again to find it."""
        if self.first_line == NO_LINES:
            return FaceuqError(f"{self.path}, row {row + 1}: {problem}")
        lines = read_lines(read_text(self.path))
        row_numbers = (line.number for line in lines if line.number >= self.first_line)
        number = next(islice(row_numbers, row, None), self.first_line)
        return line_error(self.path, number, problem)

    def check(self, good: Array | pa.ChunkedArray, column: Column, problem: str) -> None:
        """Refuse the first row that is not `good`, and show its cell in this column."""
        is_good = np.asarray(good)
        if is_good.all():
            return
        row = int(is_good.argmin())
        label = column if isinstance(column, str) else f"field {column % len(self.columns) + 1}"
        cell = self._raw(column)[row].as_py()
        raise self.error(row, f"{label} is {cell!r}, {problem}")

    def _raw(self, column: Column) -> pa.ChunkedArray:
        """A column as it was parsed."""
        if not isinstance(column, str):
            return self.columns[column]
        if self.names.count(column) != 1:
            how_many = "more than one" if column in self else "no"
            raise FaceuqError(
                f"{self.path} has {how_many} column named {column!r}. Its columns are: {list_of_columns(self.names)}."
            )
        return self.columns[self.names.index(column)]

    def text(self, column: Column, optional: bool = False) -> pa.Array:
        """A column's cells without the spaces around them. Only an `optional` column may have empty ones."""
        values = self._raw(column).cast(pa.large_string()).fill_null("")
        values = pc.utf8_trim_whitespace(values)
        values = values.combine_chunks()
        if not optional:
            self.check(pc.not_equal(values, ""), column, "but it needs a value.")
        return values

    def paths(self, column: Column) -> pa.Array:
        """A column of file names, as `standard_paths` spells them."""
        return standard_paths(self.text(column))

    def numbers(self, column: Column, optional: bool = False) -> Array:
        """A column of finite numbers. An `optional` one may have gaps, which become NaN."""
        raw = self._raw(column)
        try:
            values = np.asarray(raw if pa.types.is_float32(raw.type) else raw.cast(pa.float64()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = self._written_numbers(column)
        is_allowed = ~np.isinf(values) if optional else np.isfinite(values)
        self.check(is_allowed, column, "which is not a finite number.")
        return values

    def _written_numbers(self, column: Column) -> Array:
        """Numbers as people write them: with decimal commas, a typographic minus, or a word for a gap."""
        text = pc.utf8_lower(self.text(column, optional=True))
        text = pc.replace_substring(text, _MINUS_SIGN, "-")
        text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), "nan", text)
        self.check(pc.match_substring_regex(text, _WRITTEN_NUMBER), column, "which is not a number.")
        self._refuse_unclear_commas(text, column)
        return np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64()))

    def _refuse_unclear_commas(self, text: pa.Array, column: Column) -> None:
        """Commas mark decimals only if no cell has a point, and some comma could not mark thousands."""
        has_comma = np.asarray(pc.match_substring(text, ","))
        could_be_thousands = np.asarray(pc.match_substring_regex(text, _COULD_BE_THOUSANDS))
        some_have_a_point = pc.any(pc.match_substring(text, ".")).as_py()
        if some_have_a_point or (has_comma == could_be_thousands).all():
            problem = "where the comma could mark decimals or thousands. Write numbers as 1234.5."
            self.check(~has_comma, column, problem)

    def matrix(self, columns: Iterable[Column], optional: bool = False) -> Array:
        """Several columns of `numbers` side by side, in float32."""
        return np.stack([self.numbers(column, optional) for column in columns], axis=1, dtype=np.float32)

    def integers(self, column: Column) -> Array:
        """A column of whole numbers, which may be written as `7.0`."""
        raw = self._raw(column)
        if pa.types.is_integer(raw.type) and not raw.null_count:
            return np.asarray(raw)
        values = self.numbers(column)
        is_whole = (values == values.round()) & (np.abs(values) < _EXACT_INTEGERS)
        self.check(is_whole, column, "which is not a whole number.")
        return values.astype(np.int64)

    def holds_labels(self, column: Column) -> bool:
        """Whether every cell could say mated or non-mated."""
        words = pc.unique(self.text(column, optional=True))
        if len(words) > len(LABEL_WORDS):
            return False
        return all(_label(word) != _NO_LABEL for word in words.to_pylist())

    def labels(self, column: Column) -> Array:
        """A column of labels, written as numbers or words. True is mated."""
        if pa.types.is_integer(self._raw(column).type):
            values = self.integers(column)
        else:
            words = self.text(column).dictionary_encode()
            label_of_word = np.array([_label(word) for word in words.dictionary.to_pylist()], np.int8)
            values = label_of_word[words.indices]
        self.check(np.abs(values) <= 1, column, "but it must be 1 (mated) or 0 (non-mated).")
        return values == _MATED
