"""What an analysis produces. Reports, plots and loggers are all made from these records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._compute.arrays import Values, as_array
from ..records import Array

_LEAST_SHARE, _NEARLY_ALL = 1e-9, 0.999
_NEGLIGIBLE = 1e-3  # the lower end of an interval, as a share of its upper end
_LABELS = {
    "pcnet": "PCNet",
    "magface": "MagFace's quality",
    "mnet": "MNet",
    "qnet": "QNet",
    "ser_fiq": "SER-FIQ",
    "insightface": "InsightFace's pooling",
    "mean": "unweighted mean",
    "score_uncertainty_full": "score uncertainty, full covariance",
}


def label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " "))


def percent(share: float) -> str:
    """With three significant digits, since error rates span many decades. Only 0 and 1 are shown as 0% and 100%."""
    if 0 < share < _LEAST_SHARE:
        return f"under {percent(_LEAST_SHARE)}"
    if _NEARLY_ALL < share < 1:
        return f"over {percent(_NEARLY_ALL)}"
    return np.format_float_positional(100 * share, precision=3, fractional=False, trim="-") + "%"


def percent_interval(low: float, high: float) -> str:
    """A lower end that is as good as nothing is rounded down to it."""
    return f"{percent(0 if low < _NEGLIGIBLE * high else low)} to {percent(high)}"


class Series:
    """A `reference` line, such as an oracle, is drawn in grey."""

    def __init__(self, label: str, x: Values, y: Values, reference: bool = False) -> None:
        self.label, self.x, self.y, self.reference = label, as_array(x), as_array(y), reference


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log: str = ""  # the axes that are logarithmic: "x", "y" or "xy"
    shares: str = "xy"  # the axes that are shown in per cent


class Panel(NamedTuple):
    title: str
    counts: Array
    extent: tuple[float, float, float, float]


@dataclass(frozen=True)
class HeatMaps:
    """Confidence against score."""

    name: str
    title: str
    panels: list[Panel]
    threshold: float


@dataclass(frozen=True)
class Table:
    """`formats` has a format specification for each column, or `%` for `percent`. A tuple is an interval."""

    name: str
    title: str
    header: Sequence[str]
    formats: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @staticmethod
    def _text(cell: Any, spec: str) -> str:
        if isinstance(cell, tuple) and spec == "%" and np.isfinite(cell).all():
            return percent_interval(*cell)
        if isinstance(cell, tuple):
            return " to ".join(Table._text(end, spec) for end in cell)
        if cell is None or cell != cell:
            return "-"
        return cell if isinstance(cell, str) else percent(cell) if spec == "%" else format(cell, spec)

    def text_rows(self) -> list[list[str]]:
        return [list(map(self._text, row, self.formats)) for row in self.rows]

    def plain_rows(self) -> list[list[Any]]:
        """Numbers stay numbers, and intervals become text."""
        return [
            [
                self._text(cell, spec) if isinstance(cell, tuple) else cell
                for cell, spec in zip(row, self.formats, strict=True)
            ]
            for row in self.rows
        ]


class Card(NamedTuple):
    pictures: list[Array]
    lines: list[str]


@dataclass(frozen=True)
class Gallery:
    title: str
    cards: list[Card]


class Finding(NamedTuple):
    tone: str  # "headline", "good", "bad" or "neutral"
    text: str


@dataclass
class Section:
    """A `private` section holds faces, or the user's own text such as file names."""

    title: str
    text: str = ""
    findings: list[Finding] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    figures: list[Chart | HeatMaps] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    private: bool = False


@dataclass(frozen=True)
class Results:
    title: str
    about: dict[str, str]
    notes: list[str]
    sections: list[Section]

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def metrics(self) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for key, value in (item for section in self.sections for item in section.metrics.items()):
            merged[key] = merged[key] | value if key in merged else value
        return merged
