"""Text files as people save them: which lines count, and what separates their fields."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import FaceuqError
from .text import NOT_TEXT, Text

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
BLANK = ' \t\r\n\xa0,;|"\x1a'
NUMBER = re.compile(r"[-+\u2212]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)

_FIRST_LINES = 60  # from which a table's form is judged
_MOST_BREAKS = 100  # in one quoted cell
_OPENS_A_CELL = re.compile(r'(?:^|[\t;|,])"(?:[^"]|"")*\Z')
_CLOSES_A_CELL = re.compile(r'(?:[^"]|"")*"(?=[\t;|,]|$)')


class Line(NamedTuple):
    """One row of a text file. `number` is the line on which it starts."""

    number: int
    text: str

    def fields(self, separator: str) -> list[str]:
        """Stripped, and without the empty ones at the end."""
        if separator == " " and '"' not in self.text:
            return self.text.split()
        try:
            (cells,) = csv.reader([self.text], delimiter=separator, skipinitialspace=True)
        except csv.Error:  # a line break that is in quotes only under another separator
            return [self.text]
        fields = [cell.strip() for cell in cells]
        while fields and not fields[-1]:
            fields.pop()
        return fields


def line_error(path: Path, number: int, problem: str) -> FaceuqError:
    """An error that says where to look."""
    return FaceuqError(f"{path}, line {number}: {problem}")


def _physical_lines(text: Text) -> Iterator[Line]:
    file = io.TextIOWrapper(io.BytesIO(text.data), text.encoding)
    for number, line in enumerate(iter(lambda: file.readline(limits.LINE_BYTES), ""), start=1):
        if "\0" in line:
            raise FaceuqError(f"{text.path} {NOT_TEXT}")
        if len(line) == limits.LINE_BYTES:
            raise line_error(
                text.path, number, f"the line is longer than the limit of {limits.LINE_BYTES:,} characters."
            )
        yield Line(number, line.removeprefix("\ufeff").rstrip("\n"))


def _lines_to_close(ahead: Sequence[Line]) -> int:
    """How many of these lines continue a cell whose quote is open: none, if that quote is a stray one."""
    for count, line in enumerate(ahead, start=1):
        if closing := _CLOSES_A_CELL.match(line.text):
            if not _OPENS_A_CELL.search(line.text, closing.end()):
                return count
        elif '"' in line.text.replace('""', ""):
            break
    return 0


def read_lines(text: Text) -> Iterator[Line]:
    """Every line that holds something. A line break inside a quoted cell does not end its line."""
    csv.field_size_limit(limits.LINE_BYTES)
    lines = _physical_lines(text)
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(lines, None)):
        if line.text.count('"') % 2 and _OPENS_A_CELL.search(line.text):
            ahead.extend(islice(lines, _MOST_BREAKS - len(ahead)))
            rest = [ahead.popleft().text for _ in range(_lines_to_close(ahead))]
            line = Line(line.number, "\n".join([line.text, *rest]))
        if line.text.strip(BLANK):
            yield line


def first_lines(text: Text) -> list[Line]:
    """The start of a file, which must hold something."""
    lines = list(islice(read_lines(text), _FIRST_LINES))
    if not lines:
        raise FaceuqError(f"{text.path} is empty.")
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
