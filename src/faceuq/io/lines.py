"""Text files as people save them: which lines count, and what separates their fields."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import FaceuqError

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
BLANK = ' \t\r\n\xa0,;|"\x1a'
NUMBER = re.compile(r"[-+\u2212]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str

    def fields(self, separator: str) -> list[str]:
        """Stripped, and without the empty ones at the end."""
        if separator == " " and '"' not in self.text:
            return self.text.split()
        fields = [field.strip() for field in next(csv.reader([self.text], delimiter=separator, skipinitialspace=True))]
        while fields and not fields[-1]:
            fields.pop()
        return fields


def line_error(path: Path, number: int, problem: str) -> FaceuqError:
    return FaceuqError(f"{path}, line {number}: {problem}")


def read_lines(path: Path) -> Iterator[Line]:
    """Every line that holds something."""
    csv.field_size_limit(limits.LINE_BYTES)
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, text in enumerate(iter(lambda: file.readline(limits.LINE_BYTES), ""), start=1):
            if "\0" in text or (not text.isascii() and re.search("[\udc80-\udcff]", text)):
                raise line_error(path, number, "this is not UTF-8 text. Save the file as CSV or text in UTF-8.")
            if len(text) == limits.LINE_BYTES:
                raise line_error(
                    path, number, f"the line is longer than the limit of {limits.LINE_BYTES:,} characters."
                )
            if text.strip(BLANK):
                yield Line(number, text.rstrip("\r\n"))


def first_lines(path: Path) -> list[Line]:
    lines = list(islice(read_lines(path), 60))
    if not lines:
        raise FaceuqError(f"{path} is empty.")
    return lines


def counts_up(values: Sequence[str]) -> bool:
    """Whether these are row numbers, as an index column holds them."""
    return len(values) > 1 and any(
        list(values) == [str(at) for at in range(start, start + len(values))] for start in (0, 1)
    )


def find_separator(lines: Sequence[Line], single_column: bool = False) -> str:
    """The separator that most lines use. Commas inside numbers such as `0,25` are decimal marks."""
    for separator in SEPARATORS[:-1]:
        using = [line for line in lines if separator in line.text.strip()]
        if 2 * len(using) < len(lines):
            continue
        if separator == ",":
            words = [line.text.split() for line in using]
            decimal = all(NUMBER.fullmatch(word) for line in words for word in line if "," in word)
            indexed = counts_up([line.text.split(",")[0] for line in using])
            if decimal and (all(len(line) > 1 for line in words) or (single_column and not indexed)):
                continue
        return separator
    return " "


def is_heading(line: Line, separator: str, width: int) -> bool:
    """A title, a comment or a header, above rows of `width` fields that each hold a number."""
    fields = line.fields(separator)
    unnamed_index = len(fields) > 1 and not fields[0]
    could_be_a_row = 0 < len(fields) == width and NUMBER.fullmatch(fields[-1])
    sentence = separator == " " and not could_be_a_row and sum(len(word) > 1 and word.isalpha() for word in fields) > 2
    return line.text.startswith("#") or unnamed_index or sentence or not any(map(NUMBER.fullmatch, fields))
