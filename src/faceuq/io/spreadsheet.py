"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from .atomic import write_text
from .printing import printable

_STARTS_OF_A_FORMULA = ("=", "+", "-", "@")


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith(_STARTS_OF_A_FORMULA):
        cell = f"'{cell}"
    return printable(cell)


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table as CSV text, in which no cell can act as a formula or command a terminal."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    for row in rows:
        writer.writerow(map(_as_text, row))
    return buffer.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table to a file, as `to_csv` spells it."""
    write_text(path, to_csv(header, rows))
