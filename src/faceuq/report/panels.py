"""A grid of charts for a paper, which can be read in grey at the width of a column."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .axes import COLOURS, GREY, drawable, scale_axes
from .page import Chart, Panels

# Their numbers have no common factor with each other's, so each line differs from the next in all three.
_MARKERS = ("o", "s", "^", "v", "D", "x", "+", "*", "<", ">", "p")
_DASHES = ("-", (0, (4, 1.5)), (0, (4, 1, 1, 1)))
_REFERENCE_DASHES = {"random": ":"}  # any other reference, such as the oracle, is solid
_MARKS_PER_LINE = 4
_TURNS = 5  # the marks of so many lines are staggered

# In inches.
_COLUMN_WIDTH, _PAGE_WIDTH = 3.15, 6.5
_MOST_IN_A_COLUMN = 2  # panels side by side
_PANEL_HEIGHT, _LEGEND_ROW, _MARGINS = 1.65, 0.125, 0.4
_LEGEND_COLUMN_WIDTH = 1.5

_SMALL_TEXT = 6  # points
_TICKS = 5


def _styles(panels: Panels) -> dict[str, dict[str, Any]]:
    """For each label, in the order in which they first appear, with the references last."""
    lines = [line for chart in panels.charts.values() for line in chart.series]
    styles: dict[str, dict[str, Any]] = {}
    for number, label in enumerate(dict.fromkeys(line.label for line in lines if not line.reference)):
        styles[label] = {
            "color": COLOURS[number % len(COLOURS)],
            "linestyle": _DASHES[number % len(_DASHES)],
            "marker": _MARKERS[number % len(_MARKERS)],
            "markevery": ((number % _TURNS + 0.5) / _TURNS / _MARKS_PER_LINE, 1 / _MARKS_PER_LINE),
            "markersize": 3,
            "markeredgewidth": 0.6,
            "markerfacecolor": "white",
            "linewidth": 0.8,
        }
    for line in lines:
        if line.reference:
            styles[line.label] = {"color": GREY, "linestyle": _REFERENCE_DASHES.get(line.label, "-"), "linewidth": 0.6}
    return styles


def _draw_panel(axes: Axes, chart: Chart, styles: dict[str, dict[str, Any]]) -> None:
    for line in chart.series:
        shown = drawable(line, chart.log)
        axes.plot(line.x[shown], line.y[shown], label=line.label, **styles[line.label])
    axes.xaxis.set_major_locator(MaxNLocator(_TICKS, steps=[1, 2, 5, 10]))
    scale_axes(axes, chart)
    axes.tick_params(labelsize=_SMALL_TEXT, length=2, pad=1.5)
    axes.grid(visible=True)


def draw_panels(panels: Panels, figure: Figure) -> Figure:
    """Draw into an empty figure with a constrained layout, and give it its size."""
    styles = _styles(panels)
    width = _COLUMN_WIDTH if len(panels.columns) <= _MOST_IN_A_COLUMN else _PAGE_WIDTH
    legend_columns = int(width / _LEGEND_COLUMN_WIDTH)
    legend_height = _LEGEND_ROW * math.ceil(len(styles) / legend_columns)
    figure.set_size_inches(width, _PANEL_HEIGHT * len(panels.rows) + legend_height + _MARGINS)

    grid = figure.subplots(len(panels.rows), len(panels.columns), squeeze=False)
    drawn: dict[object, Any] = {}
    for row, row_of_axes in zip(panels.rows, grid, strict=True):
        for column, axes in zip(panels.columns, row_of_axes, strict=True):
            chart = panels.charts.get((row, column))
            if chart is None:
                axes.set_visible(False)
                continue
            _draw_panel(axes, chart, styles)
            axes.set_title(f"{row}\n{column}", fontsize=_SMALL_TEXT + 1, pad=2)
            axes.set_xlabel(chart.x_label if row == panels.rows[-1] else "", fontsize=_SMALL_TEXT + 1, labelpad=2)
            axes.set_ylabel(chart.y_label if column == panels.columns[0] else "", fontsize=_SMALL_TEXT + 1, labelpad=2)
            drawn |= {line.get_label(): line for line in axes.get_lines()}
    figure.legend(
        handles=[drawn[label] for label in styles],
        labels=list(styles),
        loc="outside lower center",
        ncols=legend_columns,
        fontsize=_SMALL_TEXT,
        handlelength=3.5,
        columnspacing=1,
        labelspacing=0.3,
    )
    return figure
