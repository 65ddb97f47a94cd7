"""Charts as PDF and PNG, at the width of a paper's column."""

import io
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ..io.atomic import write_bytes
from .page import Chart, HeatMaps

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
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


def _chart(chart: Chart) -> Figure:
    columns = 1 if max(len(line.label) for line in chart.series) > 34 else 2
    legend = 0.16 * -(-len(chart.series) // columns) + 0.1 if len(chart.series) > 1 else 0
    height = 2.75 + legend
    figure = Figure((4.0, height))
    axes = figure.add_axes((0.17, (legend + 0.45) / height, 0.79, 2.05 / height))
    colours, greys = (
        iter((colour, dash) for dash in cycle(("-", "--", "-.")) for colour in _COLOURS),
        cycle((":", "--")),
    )
    for line in chart.series:
        colour, dash = ("#777777", next(greys)) if line.reference else next(colours)
        shown = (line.x > 0 if "x" in chart.log else True) & (line.y > 0 if "y" in chart.log else np.isfinite(line.y))
        axes.plot(
            line.x[shown],
            line.y[shown],
            dash,
            color=colour,
            label=line.label,
            marker="." if shown.sum() < 20 and not line.reference else "",
        )
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in chart.log and any(len(line.get_xydata()) for line in axes.lines):  # type: ignore[arg-type]
            axes.set(**{f"{name}scale": "log"})
            low, high = axis.get_view_interval()
            axis.set_minor_formatter(NullFormatter() if high > 12 * low else FuncFormatter(_percent))
        if name in chart.shares:
            axis.set_major_formatter(FuncFormatter(_percent))
    axes.grid(visible=True)
    if legend:
        figure.legend(loc="lower center", ncols=columns, columnspacing=1.2, borderaxespad=0.1)
    return figure


def _percent(share: float, _position: int) -> str:
    return np.format_float_positional(100 * share, precision=4, fractional=False, trim="-") + "%"


def _heat_maps(maps: HeatMaps) -> Figure:
    figure = Figure((2.2 * len(maps.panels) + 0.8, 2.5), layout="constrained")
    row = figure.subplots(1, len(maps.panels), squeeze=False)[0]
    scale = LogNorm(1, max(10, *(panel.counts.max() for panel in maps.panels)))
    for axes, panel in zip(row, maps.panels, strict=True):
        image = axes.imshow(
            panel.counts, origin="lower", extent=panel.extent, aspect="auto", norm=scale, interpolation="none"
        )
        axes.axvline(maps.threshold, color="black", linewidth=0.8)
        axes.set(title=panel.title, xlabel="Score")
    row[0].set_ylabel("Confidence")
    figure.colorbar(image, ax=row, label="Pairs", format="%g")
    return figure


def save_plot(plot: Chart | HeatMaps, folder: Path) -> bytes:
    """Writes both files, and returns the PNG."""
    with matplotlib.rc_context(_STYLE):
        figure = _chart(plot) if isinstance(plot, Chart) else _heat_maps(plot)
        for kind, options in (
            ("pdf", {"metadata": {"CreationDate": None}}),
            ("png", {"pil_kwargs": {"compress_level": 3}}),
        ):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=200, **options)
            figure.set_layout_engine("none")
            write_bytes(folder / f"{plot.name}.{kind}", buffer.getvalue())
    return buffer.getvalue()
