"""Tables for a paper."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from .page import BEST, REFITTED, TIED, Marked, Table

# With # for the number. The signs take no room, so that the digits of a column stay in line.
_MARKS = {BEST: r"\textbf{#}", TIED: r"#\rlap{$^\dagger$}", REFITTED: r"#\rlap{$^\ddagger$}"}

_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a line break, a bracket would open its optional argument
        **{character: "\\" + character for character in "&%$#_{}"},
    }
)


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)  # an empty line would end the table's row


def _cell(cell: Any, text: str) -> str:
    if not isinstance(cell, Marked):
        return _escaped(text)
    return _MARKS[cell.sign].replace("#", _escaped(text.removesuffix(cell.sign)))


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _blocks(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first cell of each row becomes the heading of its block."""
    lines = []
    for heading, block in groupby(rows, key=lambda row: row[0]):
        own = [row[1:] for row in block]
        lines.append(r"\midrule")
        span = r"\multicolumn{" + str(len(own[0])) + "}{l}"
        lines.append(_line([span + r"{\emph{" + heading + "}}"]))
        lines += map(_line, own)
    return lines


def to_latex(table: Table) -> str:
    """A `tabular` in the style of the booktabs package, after a comment with what its caption should say."""
    header = list(map(_escaped, table.header))
    rows = [list(map(_cell, cells, texts)) for cells, texts in zip(table.rows, table.text_rows(), strict=True)]
    if table.has_blocks:
        header, body = header[1:], _blocks(rows)
    else:
        body = [r"\midrule", *map(_line, rows)]
    alignment = "l" + "r" * (len(header) - 1)
    lines = [r"\begin{tabular}{" + alignment + "}", r"\toprule", _line(header), *body, r"\bottomrule", r"\end{tabular}"]
    if table.note:
        lines.insert(0, f"% {table.title}. {table.note.replace(BEST, 'Bold')}")
    return "\n".join(lines) + "\n"
