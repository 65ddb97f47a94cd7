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

Column = str | int
_MISSING = ["", "na", "n/a", "#n/a", "none", "null", "nan"]
LABEL_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "mated", "genuine", "same", "match"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "non_mated", "nonmated", "impostor", "imposter", "different"), 0),
    **dict.fromkeys(("non_match", "nonmatch", "no_match", "mismatch"), 0),
}


def standard_paths(names: pa.Array) -> pa.Array:
    """File names with forward slashes and no leading `./`."""
    return pc.replace_substring_regex(pc.replace_substring(names, "\\", "/"), r"^(\./)+", "")


def column_name(heading: str) -> str:
    """In lower case, with `_` for spaces."""
    return re.sub(r"[\s-]+", "_", heading.strip("# ").lower())


def _label(word: str) -> int:
    """1 for mated, 0 or -1 for non-mated, and 2 for anything else."""
    if NUMBER.fullmatch(word):
        number = float(word.replace(",", ".").replace("\u2212", "-"))
        return int(number) if number in (-1, 0, 1) else 2
    return LABEL_WORDS.get(column_name(word), 2)


@dataclass
class Table:
    """Columns by name or position. A column holds text, or the numbers that Arrow has already parsed."""

    path: Path
    first_line: int
    columns: list[pa.ChunkedArray]
    names: list[str]
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def error(self, row: int, problem: str) -> FaceuqError:
        if not self.first_line:
            return FaceuqError(f"{self.path}, row {row + 1}: {problem}")
        body = (line.number for line in read_lines(read_text(self.path)) if line.number >= self.first_line)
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
        """File names, as `standard_paths` spells them."""
        return standard_paths(self.text(column))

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

    def holds_labels(self, column: Column) -> bool:
        """Whether every cell could say mated or non-mated."""
        words = pc.unique(self.text(column, optional=True))
        return len(words) <= len(LABEL_WORDS) and all(abs(_label(word)) <= 1 for word in words.to_pylist())

    def labels(self, column: Column) -> Array:
        """True for mated."""
        if pa.types.is_integer(self._raw(column).type):
            values = self.integers(column)
        else:
            words = self.text(column).dictionary_encode()
            values = np.array([_label(word) for word in words.dictionary.to_pylist()], np.int8)[words.indices]
        self.check(np.abs(values) <= 1, column, "but it must be 1 (mated) or 0 (non-mated).")
        return values == 1
