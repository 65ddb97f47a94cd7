"""Results in the terminal. Users' text is never read as markup."""

from collections.abc import Collection

import rich.box
import rich.console
import rich.table
from rich.text import Text

from ..io.printing import printable
from .page import Results, Table

_MARKS = {"headline": ("", "bold"), "good": ("+ ", "green"), "bad": ("- ", "red"), "neutral": ("  ", "")}


def print_table(table: Table, hidden: Collection[str] = ()) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    columns = [at for at, heading in enumerate(table.header) if heading not in hidden]
    for at in columns:
        shown.add_column(Text(printable(table.header[at])), justify="right" if at else "left", overflow="fold")
    for row in table.text_rows():
        shown.add_row(*(Text(printable(row[at])) for at in columns))
    rich.console.Console().print("", shown)


def print_results(results: Results, tables: Collection[str]) -> None:
    for table in (table for section in results.sections for table in section.tables if table.name in tables):
        print_table(table, hidden=("FMR, 95% interval", "Behind the best by", "p"))
    console = rich.console.Console(soft_wrap=True)
    console.print()
    for tone, text in results.findings:
        console.print(
            Text.assemble((_MARKS[tone][0], _MARKS[tone][1]), (printable(text), "bold" if tone == "headline" else ""))
        )
    for note in results.notes:
        console.print(Text(f"  {printable(note)}", "dim"))
