"""Text files as people save them: which lines count, and what separates their fields."""

import csv
import io
import re
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import FaceuqError
from .text import NOT_TEXT, Text

SPACES = " "  # as a separator, this stands for any run of white space
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # in the order in which they are tried
BLANK = ' \t\r\n\xa0,;|"\x1a'  # all that an empty row may hold; the last ends a DOS file
NUMBER = re.compile(r"[-+\u2212]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)

_FIRST_LINES = 60  # from which a table's form is judged
_MOST_BREAKS = 100  # in one quoted cell
_QUOTED_CHARACTERS = 80  # of a line, in a message
_BYTE_ORDER_MARK = "\ufeff"
_OPENS_A_CELL = re.compile(r'(?:^|[\t;|,])"(?:[^"]|"")*\Z')
_CLOSES_A_CELL = re.compile(r'(?:[^"]|"")*"(?=[\t;|,]|$)')

_CELL_LIMIT = threading.Lock()


def _split_cells(row: str, separator: str) -> list[str]:
    """The csv module has one limit on a cell's length for the whole process, so it is put back at once."""
    with _CELL_LIMIT:
        before = csv.field_size_limit(max(csv.field_size_limit(), len(row)))
        try:
            (cells,) = csv.reader([row], delimiter=separator, skipinitialspace=True)
        finally:
            csv.field_size_limit(before)
    return cells


class Line(NamedTuple):
    """One row of a text file. `number` is the line on which it starts."""

    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        """Whether the line starts with `#`."""
        return self.text.startswith("#")

    @property
    def quoted(self) -> str:
        """The start of the line in quotes, for a message."""
        return repr(self.text[:_QUOTED_CHARACTERS])

    def fields(self, separator: str) -> list[str]:
        """The line's cells without the spaces around them, and without the empty ones at the end."""
        if separator == SPACES and '"' not in self.text:
            return self.text.split()
        try:
            cells = _split_cells(self.text, separator)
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
    """The lines as an editor counts them. One that is too long is refused before it is read whole."""
    file = io.TextIOWrapper(io.BytesIO(text.data), text.encoding)
    number = 0
    while line := file.readline(limits.LINE_BYTES):
        number += 1
        if "\0" in line:
            raise FaceuqError(f"{text.path} {NOT_TEXT}")
        if len(line) == limits.LINE_BYTES:
            problem = f"the line is longer than the limit of {limits.LINE_BYTES:,} characters."
            raise line_error(text.path, number, problem)
        yield Line(number, line.removeprefix(_BYTE_ORDER_MARK).rstrip("\n"))


def _lines_to_close(ahead: Sequence[Line]) -> int:
    """How many of these lines continue a cell whose quote is open: none, if that quote is a stray one."""
    for count, line in enumerate(ahead, start=1):
        closing = _CLOSES_A_CELL.match(line.text)
        if closing is None:
            has_stray_quote = '"' in line.text.replace('""', "")
            if has_stray_quote:
                return 0
        elif not _OPENS_A_CELL.search(line.text, closing.end()):
            return count
    return 0


def read_lines(text: Text) -> Iterator[Line]:
    """Every line that holds something. A line break inside a quoted cell does not end its line."""
    lines = _physical_lines(text)
    ahead: deque[Line] = deque()  # lines that were read in search of a closing quote, and are not yet used
    while True:
        line = ahead.popleft() if ahead else next(lines, None)
        if line is None:
            return
        has_odd_quotes = line.text.count('"') % 2 == 1
        if has_odd_quotes and _OPENS_A_CELL.search(line.text):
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
    """Whether these are row numbers from 0 or from 1, as an index column holds them."""
    if len(values) < 2 or values[0] not in ("0", "1"):
        return False
    return all(value == str(number) for number, value in enumerate(values, start=int(values[0])))


def find_separator(lines: Sequence[Line], single_column: bool = False) -> str:
    """The separator that at least half of the lines use. `single_column` says that a row may be one number alone."""
    for separator in SEPARATORS:
        using = [line for line in lines if separator in line.text.strip()]
        if len(using) < len(lines) / 2:
            continue
        if separator == "," and _commas_mark_decimals(using, single_column):
            continue
        return separator
    return SPACES


def _commas_mark_decimals(lines: Sequence[Line], single_column: bool) -> bool:
    """Whether the commas in these lines belong to numbers such as `0,25`, and so separate nothing."""
    rows = [line.text.split() for line in lines]
    for words in rows:
        if not all(NUMBER.fullmatch(word) for word in words if "," in word):
            return False
    if all(len(words) > 1 for words in rows):  # spaces separate the columns
        return True
    before_the_comma = [line.text.split(",")[0] for line in lines]
    return single_column and not counts_up(before_the_comma)
