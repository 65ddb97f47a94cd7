"""Charts as PDF and PNG, at the width of a paper's column."""

import io
import math
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ..io.atomic import write_bytes
from .axes import COLOURS, GREY, drawable, scale_axes
from .page import Chart, HeatMaps, Page, Panels, Plot
from .panels import draw_panels

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a user's label is text
}
_DOTS_PER_INCH = 200
_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},  # so that the same results give the same bytes
    "png": {"pil_kwargs": {"compress_level": 3}},
}

# A chart's layout, in inches. It is fixed, since working it out takes longer than drawing.
_WIDTH, _HEIGHT = 4.0, 2.75  # without the legend
_AXES_BOTTOM, _AXES_HEIGHT = 0.45, 2.05
_AXES_LEFT, _AXES_WIDTH = 0.17, 0.79  # as shares of the width
_LEGEND_ROW, _LEGEND_MARGIN = 0.16, 0.1
_PANEL_WIDTH, _PANEL_HEIGHT, _COLOUR_BAR_WIDTH = 2.2, 2.5, 0.8

_LONGEST_IN_TWO_COLUMNS = 34  # characters of a label in the legend
_MOST_MARKED = 19  # points of a line, up to which each is marked
_LEAST_COLOUR_RANGE = 10  # pairs


class _ShownFigure(Figure):
    """A notebook shows it without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        return _encode(self, "png")


def _line_styles() -> Iterator[tuple[str, str]]:
    for dash in cycle(("-", "--", "-.")):
        for colour in COLOURS:
            yield colour, dash


def _draw_lines(axes: Axes, chart: Chart) -> None:
    styles, reference_dashes = _line_styles(), cycle((":", "--"))
    for line in chart.series:
        colour, dash = (GREY, next(reference_dashes)) if line.reference else next(styles)
        shown = drawable(line, chart.log)
        is_marked = shown.sum() <= _MOST_MARKED and not line.reference
        axes.plot(line.x[shown], line.y[shown], dash, color=colour, label=line.label, marker="." if is_marked else "")


def _chart(chart: Chart) -> Figure:
    has_legend = len(chart.series) > 1
    columns = 1 if max(len(line.label) for line in chart.series) > _LONGEST_IN_TWO_COLUMNS else 2
    legend_height = _LEGEND_ROW * math.ceil(len(chart.series) / columns) + _LEGEND_MARGIN if has_legend else 0
    height = _HEIGHT + legend_height
    figure = _ShownFigure((_WIDTH, height))
    axes = figure.add_axes((_AXES_LEFT, (legend_height + _AXES_BOTTOM) / height, _AXES_WIDTH, _AXES_HEIGHT / height))
    _draw_lines(axes, chart)
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    scale_axes(axes, chart)
    axes.grid(visible=True)
    if has_legend:
        figure.legend(loc="lower center", ncols=columns, columnspacing=1.2, borderaxespad=0.1)
    return figure


def _heat_maps(maps: HeatMaps) -> Figure:
    figure = _ShownFigure((_PANEL_WIDTH * len(maps.panels) + _COLOUR_BAR_WIDTH, _PANEL_HEIGHT), layout="constrained")
    (row,) = figure.subplots(1, len(maps.panels), squeeze=False)
    fullest = max(density.counts.max() for density in maps.panels.values())
    scale = LogNorm(1, max(_LEAST_COLOUR_RANGE, fullest))
    for axes, (title, density) in zip(row, maps.panels.items(), strict=True):
        extent = (*density.x_range, *density.y_range)
        image = axes.imshow(
            density.counts, origin="lower", extent=extent, aspect="auto", norm=scale, interpolation="none"
        )
        axes.axvline(maps.threshold, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="Score")
    row[0].set_ylabel("Confidence")
    figure.colorbar(image, ax=row, label="Pairs", format="%g")
    return figure


def draw(plot: Plot) -> Figure:
    """A new Matplotlib figure."""
    with matplotlib.rc_context(_STYLE):
        if isinstance(plot, Panels):
            return draw_panels(plot, _ShownFigure(layout="constrained"))
        return _chart(plot) if isinstance(plot, Chart) else _heat_maps(plot)


def _encode(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure.savefig(buffer, format=kind, dpi=_DOTS_PER_INCH, **_FILE_OPTIONS[kind])
    return buffer.getvalue()


def to_png(plot: Plot) -> bytes:
    """As a page shows it."""
    return _encode(draw(plot), "png")


def save_plot(plot: Plot, folder: Path) -> bytes:
    """Write a PDF and a PNG, and return the PNG."""
    figure = draw(plot)
    write_bytes(folder / f"{plot.name}.pdf", _encode(figure, "pdf"))
    figure.set_layout_engine("none")  # the layout has been worked out
    png = _encode(figure, "png")
    write_bytes(folder / f"{plot.name}.png", png)
    return png


def save_plots(page: Page, folder: Path) -> dict[str, bytes]:
    """Write every figure of a page, and return the PNGs by name."""
    return {name: save_plot(figure, folder) for name, figure in page.figures.items()}
