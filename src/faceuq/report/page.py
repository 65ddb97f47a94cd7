"""What a report consists of. HTML, plots, the terminal and W&B each show these records in their own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, NamedTuple

import numpy as np

from .._compute.arrays import Values, as_array
from ..evaluation.shapes import Density
from ..records import Array
from .wording import percent, percent_interval

TEXT = ""  # the format of a column that holds no numbers
PERCENT = "%"  # the format of a column of rates, as `wording.percent` writes them


class Series:
    """One line of a chart. A `reference` line, such as an oracle, is drawn in grey."""

    def __init__(self, label: str, x: Values, y: Values, reference: bool = False) -> None:
        self.label = label
        self.x = as_array(x)
        self.y = as_array(y)
        self.reference = reference


@dataclass(frozen=True)
class Chart:
    """Lines on one pair of axes. `name` is that of its files."""

    name: str
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log: str = ""  # the axes that are logarithmic: "x", "y" or "xy"
    shares: str = "xy"  # the axes that are shown in per cent


@dataclass(frozen=True)
class HeatMaps:
    """Confidence against score, in a titled panel for each confidence."""

    name: str
    title: str
    panels: dict[str, Density]
    threshold: float


@dataclass(frozen=True)
class Panels:
    """Charts of one kind in a grid, in which a line's label decides its style. A place may be empty."""

    name: str
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    charts: dict[tuple[str, str], Chart]  # by row and column


Plot = Chart | HeatMaps | Panels


@dataclass(frozen=True)
class Marked:
    """A number in a table, with a sign that the table's note explains."""

    value: float
    sign: str


BEST = "*"  # which LaTeX shows in bold
TIED = "†"
REFITTED = "‡"


def _cell_text(cell: Any, spec: str) -> str:
    if isinstance(cell, Marked):
        return _cell_text(cell.value, spec) + cell.sign
    if isinstance(cell, tuple):
        if spec == PERCENT and np.isfinite(cell).all():
            return percent_interval(*cell)
        return " to ".join(_cell_text(end, spec) for end in cell)
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "-"
    if isinstance(cell, str):
        return cell
    return percent(cell) if spec == PERCENT else format(cell, spec)


@dataclass(frozen=True)
class Table:
    """`formats` has a format specification for each column, or `PERCENT`. A cell that is a tuple is an interval."""

    name: str
    title: str
    header: Sequence[str]
    formats: Sequence[str]
    rows: Sequence[Sequence[Any]]
    has_blocks: bool = False  # whether the first column names blocks of rows
    note: str = ""

    @classmethod
    def of(cls, name: str, title: str, columns: Sequence[tuple[str, str]], rows: Sequence[Sequence[Any]]) -> "Table":
        """From the heading and the format of each column."""
        return cls(name, title, [heading for heading, _ in columns], [spec for _, spec in columns], rows)

    def text_rows(self) -> list[list[str]]:
        """Every cell as a reader sees it."""
        return [list(map(_cell_text, row, self.formats)) for row in self.rows]

    def plain_rows(self) -> list[list[Any]]:
        """Numbers stay numbers, and intervals become text."""

        def plain(cell: Any, spec: str) -> Any:
            if isinstance(cell, Marked):
                return cell.value
            return _cell_text(cell, spec) if isinstance(cell, tuple) else cell

        return [list(map(plain, row, self.formats)) for row in self.rows]

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self.text_rows())
        return f"<table><caption>{escape(self.title)}</caption>{line('th', self.header)}{body}</table>"


class Card(NamedTuple):
    """One or two faces, with lines of text below them."""

    pictures: list[Array]
    lines: list[str]


@dataclass(frozen=True)
class Gallery:
    """A row of cards."""

    title: str
    cards: list[Card]


class Finding(NamedTuple):
    """One sentence of the verdict."""

    tone: Literal["breach", "headline", "good", "bad", "neutral"]
    text: str


@dataclass(frozen=True)
class Section:
    """One topic of a page. A `private` one holds faces, or the user's own text such as file names."""

    title: str
    text: str = ""
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    private: bool = False


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    sections: list[Section]
    about: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def findings(self) -> list[Finding]:
        """The verdict: those of all sections, with any breach of a limit first."""
        findings = [finding for section in self.sections for finding in section.findings]
        return sorted(findings, key=lambda finding: finding.tone != "breach")

    @property
    def tables(self) -> dict[str, Table]:
        """Those of all sections, by name."""
        return {table.name: table for section in self.sections for table in section.tables}

    @property
    def figures(self) -> dict[str, Plot]:
        """Those of all sections, by name."""
        return {figure.name: figure for section in self.sections for figure in section.figures}

    @property
    def charts(self) -> list[Chart]:
        """The figures that consist of lines."""
        return [figure for figure in self.figures.values() if isinstance(figure, Chart)]

    def shareable(self) -> "Page":
        """Without faces, and without any of the user's file, person or group names."""
        return replace(self, sections=[section for section in self.sections if not section.private])
