"""What the lines above a table's rows say. A title is passed over, and a header is obeyed or refused."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from .columns import LABEL_WORDS, column_name
from .lines import NUMBER, SEPARATORS, Line, counts_up, line_error

log = logging.getLogger(__name__)

_MOST_LOGGED = 3
ANY = "..."  # in a layout: any number of further columns

# These often mean something else, such as a system's own decision, and so give way to any other name for the column.
_VAGUE = frozenset(["match", "ismatch", "matched", "target", "class", "y", "name", "id", "ids"])


def _letters(name: str) -> str:
    return name.replace("_", "")


@dataclass(frozen=True)
class Schema:
    """The columns that a reader needs, and how it finds them."""

    what: str
    named: Sequence[Sequence[str]]  # a header must hold all the names of one of these
    plain: Sequence[Sequence[str]] = ()  # the layouts of a file without a header
    aliases: Mapping[str, str] = field(default_factory=dict)
    free: str | None = None  # a column that may have any heading, if it is the only one left

    @cached_property
    def _meanings(self) -> dict[str, str]:
        proper = {name: name for layout in self.named for name in layout}
        meanings = {_letters(heading): name for heading, name in (dict(self.aliases) | proper).items()}
        return {heading: name for heading, name in meanings.items() if not heading.isdigit()}

    def knows(self, heading: str) -> bool:
        """Whether this is a name for one of the columns."""
        return _letters(column_name(heading)) in self._meanings

    def names(self, headings: Iterable[str]) -> list[str]:
        """The proper name for each heading. An alias gives way to a column that has the proper name."""
        given = [column_name(heading) for heading in headings]
        meant = [self._meanings.get(_letters(name), name) for name in given]
        firm = {meaning for name, meaning in zip(given, meant, strict=True) if _letters(name) not in _VAGUE}
        names = []
        for name, meaning in zip(given, meant, strict=True):
            gives_way = meaning in given or (_letters(name) in _VAGUE and meaning in firm)
            names.append(name if gives_way else meaning)
        return names

    def is_met_by(self, names: Iterable[str]) -> bool:
        """Whether these proper names hold all that the reader needs."""
        present = set(names)
        return any(present.issuperset(layout) for layout in self.named)

    def layout(self, width: int) -> list[str] | None:
        """The names of this many columns without a header."""
        for layout in map(list, self.plain):
            if ANY in layout and width >= len(layout) - 1:
                at = layout.index(ANY)
                return layout[:at] + [""] * (width - len(layout) + 1) + layout[at + 1 :]
            if len(layout) == width:
                return layout
        return None

    def expectation(self) -> str:
        """What a header should say, for a message."""
        return " or ".join(f"`{','.join(layout)}`" for layout in self.named)


class Header(NamedTuple):
    """`position` is the header's place among the first lines."""

    position: int
    separator: str
    names: list[str]


def _headings(line: Line, separator: str) -> list[str]:
    """NumPy writes a header as a comment."""
    return line._replace(text=line.text.lstrip("# ")).fields(separator)


def _completed(names: list[str], row: Sequence[str], separator: str, schema: Schema) -> list[str]:
    """With a name for a first column that has none. pandas leaves its heading empty, and R leaves it out."""
    wants_file = "file" not in names and any("file" in layout for layout in schema.named)
    if len(row) == len(names) + 1 and (separator == " " or wants_file):
        names = ["", *names]
    if wants_file and names[:1] == [""] and row and not NUMBER.fullmatch(row[0]):
        return ["file", *names[1:]]
    return names


def _follows_a_row(lines: Sequence[Line], position: int, separator: str) -> bool:
    """Such a line is no header, or the rows above it would be lost."""
    if position == 0 or lines[position - 1].number + 1 < lines[position].number:
        return False
    above, width = lines[position - 1], len(lines[position].fields(separator))
    return len(above.fields(separator)) == width and not _is_heading(above, separator, width)


def find_header(lines: Sequence[Line], schema: Schema) -> Header | None:
    """The first line that names the columns that the reader needs."""
    for position, line in enumerate(lines):
        for separator in SEPARATORS:
            if separator == " " and any(mark in line.text for mark in ",;|"):
                continue
            headings = _headings(line, separator)
            if not any(map(schema.knows, headings)):
                continue
            row = lines[min(position + 1, len(lines) - 1)].fields(separator)
            names = _completed(schema.names(headings), row, separator, schema)
            is_prose = separator == " " and len(names) != len(row)
            if schema.is_met_by(names) and not is_prose and not _follows_a_row(lines, position, separator):
                return Header(position, separator, names)
    return None


def _is_heading(line: Line, separator: str, width: int) -> bool:
    """A title, a comment or a header, above rows of `width` fields that each hold a number or a label."""
    fields = line.fields(separator)
    if not fields or line.text.startswith("#") or (len(fields) > 1 and not fields[0]):
        return True
    ends_as_a_row = NUMBER.fullmatch(fields[-1]) or (width > 1 and column_name(fields[-1]) in LABEL_WORDS)
    if len(fields) == width and ends_as_a_row:
        return False
    is_sentence = separator == " " and sum(len(word) > 1 and word.isalpha() for word in fields) > 2
    return is_sentence or not any(map(NUMBER.fullmatch, fields))


def _numbers_the_columns(lines: Sequence[Line], separator: str) -> bool:
    """Whether the first line is the `0,1,2` that pandas writes for columns without names."""
    fields = lines[0].fields(separator)
    if fields[:1] != ["0"] or not counts_up(fields):
        return False
    # `0,1` could be a row, but only among other rows of whole numbers.
    whole = all(cell.lstrip("-").isdigit() for line in lines for cell in line.fields(separator))
    return len(fields) > 2 or not whole


def split_headings(path: Path, lines: Sequence[Line], separator: str) -> tuple[list[Line], list[Line]]:
    """The lines above the rows, and the rows. Columns that are only numbered have no heading."""
    width = len(lines[-1].fields(separator))
    rows = list(dropwhile(lambda line: _is_heading(line, separator, width), lines))
    headings = [line for line in lines[: len(lines) - len(rows)] if not counts_up(line.fields(separator)[1:])]
    if rows and _numbers_the_columns(rows, separator):
        del rows[0]
    for line in headings[:_MOST_LOGGED]:
        log.info("%s, line %d is read as a heading: %r", path.name, line.number, line.text[:60])
    return headings, rows


def _could_be_a_header(line: Line, first_row: Line, separator: str, schema: Schema) -> bool:
    headings, width = _headings(line, separator), len(first_row.fields(separator))
    if separator != " " and not line.text.startswith("#"):
        return len(headings) >= max(2, width - 1)
    if len(headings) != width:
        return False
    # A title can have as many words as a row has fields. It then stands apart, or is a comment.
    stands_apart = line.text.startswith("#") or line.number + 1 < first_row.number
    return any(map(schema.knows, headings)) or not stands_apart


def header_by_elimination(
    path: Path, lines: Sequence[Line], headings: Sequence[Line], first_row: Line, separator: str, schema: Schema
) -> Header | None:
    """For a file in which `find_header` finds nothing. None if its headings are only titles."""
    candidates = [line for line in headings if _could_be_a_header(line, first_row, separator, schema)]
    for line in candidates:
        names = _completed(schema.names(_headings(line, separator)), first_row.fields(separator), separator, schema)
        unknown = [at for at, name in enumerate(names) if name and not schema.knows(name)]
        if schema.free and len(unknown) == 1:
            names[unknown[0]] = schema.free
        if schema.is_met_by(names):
            return Header(lines.index(line), separator, names)
    if candidates:
        raise line_error(
            path,
            candidates[0].number,
            f"the header {candidates[0].text[:80]!r} does not say which column is which. The {schema.what} needs"
            f" {schema.expectation()}. Rename the columns, or put # before a line that is only a title.",
        )
    return None
