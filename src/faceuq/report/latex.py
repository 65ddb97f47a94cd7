"""Tables for a paper."""

from collections.abc import Sequence

from .page import Table

_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",  # after a line break, a bracket would open its optional argument
        **{character: "\\" + character for character in "&%$#_{}"},
    }
)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(_ESCAPES) for cell in cells) + r" \\"


def to_latex(table: Table) -> str:
    """A `tabular` in the style of the booktabs package."""
    alignment = "l" + "r" * (len(table.header) - 1)
    lines = [
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        _line(table.header),
        r"\midrule",
        *map(_line, table.text_rows()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
