"""LFW's form of a pair list, in which a mated row is `name i j` and a non-mated one `name i name j`."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.headers import split_headings
from faceuq.io.lines import Line, counts_up, find_separator, first_lines, line_error, read_lines
from faceuq.io.text import read_text

_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}([.,]0+)?")  # a spreadsheet may write 7 as 7.0 or 7,0


class Row(NamedTuple):
    """The file names of one pair, and its label."""

    reference: str
    probe: str
    mated: bool


class PairFile(NamedTuple):
    """What one pair list holds."""

    rows: list[Row]
    declared: list[int]  # on its first line, if at all: perhaps the folds, and then the pairs of each class in a fold


def image_name(person: str, number: str | int) -> str:
    """The file of a person's image with this number."""
    return f"{person}/{person}_{_whole_part(str(number)):04d}.jpg"


def read_pair_file(path: StrPath) -> PairFile:
    """The pairs in a list, which must be as many as its first line announces."""
    file = existing_file(path, "pair list")
    lines, table = _read_fields(file)
    rows = []
    declared = []
    for line, fields in zip(lines, table, strict=True):
        if line is lines[0] and len(fields) in (1, 2) and _are_numbers(*fields):
            declared = [_whole_part(field) for field in fields]
        else:
            rows.append(_row(file, line, fields))
    announced = 2 * math.prod(declared)
    if declared and (not rows or len(rows) != announced):
        raise FaceuqError(f"{file} has {len(rows):,} pairs, but its first line announces {announced:,}.")
    if not rows:
        raise FaceuqError(f"{file} has 0 pairs.")
    return PairFile(rows, declared)


def _read_fields(file: Path) -> tuple[list[Line], list[list[str]]]:
    """The lines below any heading, and the fields of each, without a column that only counts the rows."""
    text = read_text(file)
    separator = find_separator(first_lines(text))
    _, lines = split_headings(file, list(read_lines(text)), separator)  # each row's own form says what it holds
    table = [line.fields(separator) for line in lines]
    if counts_up([fields[0] for fields in table if fields]):
        table = [fields[1:] for fields in table]
    return lines, table


def _row(file: Path, line: Line, fields: list[str]) -> Row:
    match fields:
        case [person, first, second] if _are_numbers(first, second):
            return Row(image_name(person, first), image_name(person, second), mated=True)
        case [person, first, other, second] if _are_numbers(first, second):
            return Row(image_name(person, first), image_name(other, second), mated=False)
    raise line_error(file, line.number, f"`name i j` or `name i name j` is expected, not {line.quoted}.")


def _are_numbers(*fields: str) -> bool:
    return all(_WHOLE_NUMBER.fullmatch(field) for field in fields)


def _whole_part(number: str) -> int:
    return int(re.split("[.,]", number)[0])
