"""Reports in the terminal. Users' text is never read as markup."""

from collections.abc import Collection

import rich.box
import rich.console
import rich.table
from rich.text import Text

from ..io.printing import printable
from .page import Page, Table

_MARKS = {
    "breach": ("! ", "bold red"),
    "headline": ("", "bold"),
    "good": ("+ ", "green"),
    "bad": ("- ", "red"),
    "neutral": ("  ", ""),
}
_TOO_WIDE = ("FMR, 95% interval", "Behind the best by", "p")  # columns that only the HTML page has room for


def print_table(table: Table, hidden: Collection[str] = ()) -> None:
    """Without the columns whose headings are `hidden`."""
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    columns = [at for at, heading in enumerate(table.header) if heading not in hidden]
    for at in columns:
        shown.add_column(Text(printable(table.header[at])), justify="right" if at else "left", overflow="fold")
    for row in table.text_rows():
        shown.add_row(*(Text(printable(row[at])) for at in columns))
    rich.console.Console().print("", shown)
    if table.note:
        rich.console.Console().print(Text(table.note, "dim"))


def print_page(page: Page, tables: Collection[str]) -> None:
    """The tables of these names, and then the verdict and the notes."""
    for name, table in page.tables.items():
        if name in tables:
            print_table(table, _TOO_WIDE)
    console = rich.console.Console(soft_wrap=True)
    console.print()
    for tone, text in page.findings:
        style = "bold" if tone in ("breach", "headline") else ""
        console.print(Text.assemble(_MARKS[tone], (printable(text), style)))
    for note in page.notes:
        console.print(Text(f"  {printable(note)}", "dim"))
