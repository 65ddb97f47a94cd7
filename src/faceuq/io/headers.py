"""What the lines above a table's rows say. A title is passed over, and a header is obeyed or refused."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from .columns import LABEL_WORDS, column_name
from .lines import NUMBER, SEPARATORS, SPACES, Line, counts_up, line_error

log = logging.getLogger(__name__)

ANY = "..."  # in a layout: any number of further columns

_MOST_LOGGED_HEADINGS = 3
_LOGGED_CHARACTERS = 60
_LEAST_WORDS_OF_A_SENTENCE = 3
_VISIBLE_SEPARATORS = ",;|"

# These often mean something else, such as a system's own decision, and so give way to any other name for the column.
_VAGUE = frozenset(["match", "ismatch", "matched", "target", "class", "y", "name", "id", "ids"])


def _letters(name: str) -> str:
    """The form in which names are compared, so that `file_name` and `filename` are one."""
    return name.replace("_", "")


def _is_vague(name: str) -> bool:
    return _letters(name) in _VAGUE


@dataclass(frozen=True)
class Schema:
    """The columns that a reader needs, and how it finds them."""

    what: str  # how messages name the file
    named: Sequence[Sequence[str]]  # a header must hold all the names of one of these
    plain: Sequence[Sequence[str]] = ()  # the layouts of a file without a header
    aliases: Mapping[str, str] = field(default_factory=dict)  # the proper name for each other heading
    free: str | None = None  # a column that may have any heading, if it is the only one left

    @cached_property
    def _meanings(self) -> dict[str, str]:
        """The proper name for the letters of each known heading. A bare number is never one."""
        headings = dict(self.aliases)
        for layout in self.named:
            headings.update({name: name for name in layout})
        return {_letters(heading): name for heading, name in headings.items() if not _letters(heading).isdigit()}

    def knows(self, heading: str) -> bool:
        """Whether this is a name for one of the columns."""
        return _letters(column_name(heading)) in self._meanings

    def names(self, headings: Iterable[str]) -> list[str]:
        """The proper name for each heading. An alias gives way to a column that has the proper name."""
        given = [column_name(heading) for heading in headings]
        meanings = {name: self._meanings.get(_letters(name), name) for name in given}
        clearly_named = {meaning for name, meaning in meanings.items() if not _is_vague(name)}
        names = []
        for name in given:
            meaning = meanings[name]
            gives_way = meaning in meanings or (_is_vague(name) and meaning in clearly_named)
            names.append(name if gives_way else meaning)
        return names

    def is_met_by(self, names: Iterable[str]) -> bool:
        """Whether these proper names hold all that the reader needs."""
        present = set(names)
        return any(present.issuperset(layout) for layout in self.named)

    def layout(self, width: int) -> list[str] | None:
        """The names of this many columns in a file without a header, or None if no layout has that many."""
        for layout in self.plain:
            further_columns = width - (len(layout) - 1)
            if ANY in layout and further_columns >= 0:
                at = layout.index(ANY)
                unnamed = [""] * further_columns
                return [*layout[:at], *unnamed, *layout[at + 1 :]]
            if len(layout) == width:
                return list(layout)
        return None

    def expectation(self) -> str:
        """What a header should say, for a message."""
        return " or ".join(f"`{','.join(layout)}`" for layout in self.named)


class Header(NamedTuple):
    """The line that names a table's columns."""

    position: int  # among the file's first lines
    separator: str
    names: list[str]


def find_header(lines: Sequence[Line], schema: Schema) -> Header | None:
    """The first line that names the columns that the reader needs."""
    for position in range(len(lines)):
        for separator in SEPARATORS:
            header = _as_header(lines, position, separator, schema)
            if header is not None:
                return header
    return None


def _as_header(lines: Sequence[Line], position: int, separator: str, schema: Schema) -> Header | None:
    """The line at this position as a header with this separator, if it is one."""
    line = lines[position]
    if separator == SPACES and any(mark in line.text for mark in _VISIBLE_SEPARATORS):
        return None
    headings = _headings(line, separator)
    if not any(schema.knows(heading) for heading in headings):
        return None
    below = lines[min(position + 1, len(lines) - 1)]
    row = below.fields(separator)
    names = _with_first_column(schema.names(headings), row, separator, schema)
    is_prose = separator == SPACES and len(names) != len(row)
    if is_prose or not schema.is_met_by(names) or _follows_a_row(lines, position, separator):
        return None
    return Header(position, separator, names)


def _headings(line: Line, separator: str) -> list[str]:
    """A line's fields without a leading `#`, since NumPy writes a header as a comment."""
    return Line(line.number, line.text.lstrip("# ")).fields(separator)


def _with_first_column(names: list[str], row: Sequence[str], separator: str, schema: Schema) -> list[str]:
    """With a name for a first column that has none. pandas leaves its heading empty, and R leaves it out."""
    wants_file = "file" not in names and any("file" in layout for layout in schema.named)
    lacks_one_heading = len(row) == len(names) + 1
    if lacks_one_heading and (separator == SPACES or wants_file):
        names = ["", *names]
    first_is_unnamed = bool(names) and names[0] == ""
    first_holds_text = bool(row) and not NUMBER.fullmatch(row[0])
    if wants_file and first_is_unnamed and first_holds_text:
        return ["file", *names[1:]]
    return names


def _follows_a_row(lines: Sequence[Line], position: int, separator: str) -> bool:
    """Whether a row stands right above this line. It is then no header, or the rows above it would be lost."""
    if position == 0:
        return False
    above = lines[position - 1]
    line = lines[position]
    if _stand_apart(above, line):
        return False
    width = len(line.fields(separator))
    return len(above.fields(separator)) == width and not _is_heading(above, separator, width)


def _stand_apart(upper: Line, lower: Line) -> bool:
    """Whether any line, such as an empty one, comes between these two."""
    return upper.number + 1 < lower.number


def _is_heading(line: Line, separator: str, width: int) -> bool:
    """Whether this is a title, a comment or a header, above rows of `width` fields that hold a number or a label."""
    fields = line.fields(separator)
    if not fields or line.is_comment:
        return True
    if len(fields) > 1 and not fields[0]:  # the heading of an index column
        return True
    ends_in_a_number = bool(NUMBER.fullmatch(fields[-1]))
    ends_in_a_label = width > 1 and column_name(fields[-1]) in LABEL_WORDS
    if len(fields) == width and (ends_in_a_number or ends_in_a_label):
        return False
    if separator == SPACES and _is_sentence(fields):
        return True
    return not any(NUMBER.fullmatch(cell) for cell in fields)


def _is_sentence(fields: Sequence[str]) -> bool:
    words = [cell for cell in fields if len(cell) > 1 and cell.isalpha()]
    return len(words) >= _LEAST_WORDS_OF_A_SENTENCE


def _numbers_the_columns(lines: Sequence[Line], separator: str) -> bool:
    """Whether the first line is the `0,1,2` that pandas writes for columns without names."""
    fields = lines[0].fields(separator)
    if not counts_up(fields) or fields[0] != "0":
        return False
    could_be_a_row = fields == ["0", "1"] and all(_holds_whole_numbers(line, separator) for line in lines)
    return not could_be_a_row


def _holds_whole_numbers(line: Line, separator: str) -> bool:
    return all(cell.lstrip("-").isdigit() for cell in line.fields(separator))


def split_headings(path: Path, lines: Sequence[Line], separator: str) -> tuple[list[Line], list[Line]]:
    """The lines above the rows, and the rows. A line that only numbers the columns is in neither."""
    width = len(lines[-1].fields(separator))
    rows = list(dropwhile(lambda line: _is_heading(line, separator, width), lines))
    above = lines[: len(lines) - len(rows)]
    headings = [line for line in above if not counts_up(line.fields(separator)[1:])]
    if rows and _numbers_the_columns(rows, separator):
        del rows[0]
    for line in headings[:_MOST_LOGGED_HEADINGS]:
        log.info("%s, line %d is read as a heading: %r", path.name, line.number, line.text[:_LOGGED_CHARACTERS])
    return headings, rows


def header_by_elimination(
    path: Path, lines: Sequence[Line], headings: Sequence[Line], first_row: Line, separator: str, schema: Schema
) -> Header | None:
    """The header of a file in which `find_header` finds none, if its one unknown heading can be the `free` column.

    Returns None if the `headings` are only titles, and refuses a header that stays unclear.
    """
    candidates = [line for line in headings if _could_be_a_header(line, first_row, separator, schema)]
    if not candidates:
        return None
    for line in candidates:
        names = schema.names(_headings(line, separator))
        names = _with_first_column(names, first_row.fields(separator), separator, schema)
        unknown = [at for at, name in enumerate(names) if name and not schema.knows(name)]
        if schema.free and len(unknown) == 1:
            names[unknown[0]] = schema.free
        if schema.is_met_by(names):
            return Header(lines.index(line), separator, names)
    problem = (
        f"the header {candidates[0].quoted} does not say which column is which. The {schema.what} needs"
        f" {schema.expectation()}. Rename the columns, or put # before a line that is only a title."
    )
    raise line_error(path, candidates[0].number, problem)


def _could_be_a_header(line: Line, first_row: Line, separator: str, schema: Schema) -> bool:
    """Whether a line above the rows has a header's shape, and not a title's."""
    headings = _headings(line, separator)
    width = len(first_row.fields(separator))
    if separator != SPACES and not line.is_comment:
        return len(headings) > 1 and len(headings) >= width - 1
    if len(headings) != width:
        return False
    if any(schema.knows(heading) for heading in headings):
        return True
    # A title can have as many words as a row has fields. It then stands apart, or is a comment.
    return not line.is_comment and not _stand_apart(line, first_row)
