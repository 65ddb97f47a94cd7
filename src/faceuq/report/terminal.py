"""Results in the terminal. Users' text is never read as markup."""

from collections.abc import Collection

import rich.box
import rich.console
import rich.table
from rich.text import Text

from ..analysis.results import Results, Table

_MARKS = {"headline": ("", "bold"), "good": ("+ ", "green"), "bad": ("- ", "red"), "neutral": ("  ", "")}


def printable(text: str) -> str:
    """Without control characters, with which a file name could command the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def print_table(table: Table, columns: int | None = None) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    for at, heading in enumerate(table.header[:columns]):
        shown.add_column(Text(heading), justify="right" if at else "left", overflow="fold")
    for row in table.text_rows():
        shown.add_row(*(Text(printable(cell)) for cell in row[:columns]))
    rich.console.Console().print("", shown)


def print_results(results: Results, tables: Collection[str]) -> None:
    for table in (table for section in results.sections for table in section.tables if table.name in tables):
        print_table(table, {"operating_points": 6, "pauc": 3, "decision_risk": 3}.get(table.name))
    console = rich.console.Console(soft_wrap=True)
    console.print()
    for tone, text in results.findings:
        console.print(
            Text.assemble(
                (_MARKS[tone][0], _MARKS[tone][1]), (printable(text), "bold" if tone == "headline" else "")
            )
        )
    for note in results.notes:
        console.print(Text(f"  {printable(note)}", "dim"))
