"""The colours and the axes that all charts share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from ..records import Array
from .page import Chart, Series

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
GREY = "#777777"

_WIDE_RANGE = 12  # the ratio of a logarithmic axis' ends, above which its major ticks are enough


def _percent(share: float, _position: int) -> str:
    return np.format_float_positional(100 * share, precision=4, fractional=False, trim="-") + "%"


def drawable(line: Series, log: str) -> Array:
    """Which points the axes can show."""
    shown = line.y > 0 if "y" in log else np.isfinite(line.y)
    if "x" in log:
        shown &= line.x > 0
    return shown


def scale_axes(axes: Axes, chart: Chart) -> None:
    """Make them logarithmic, and show them in per cent, as the chart says."""
    has_points = any(drawable(line, chart.log).any() for line in chart.series)
    for name, axis, set_scale in (("x", axes.xaxis, axes.set_xscale), ("y", axes.yaxis, axes.set_yscale)):
        if name in chart.log and has_points:
            set_scale("log")
            low, high = axis.get_view_interval()
            axis.set_minor_formatter(NullFormatter() if high > _WIDE_RANGE * low else FuncFormatter(_percent))
        if name in chart.shares:
            axis.set_major_formatter(FuncFormatter(_percent))
    if all(line.x.dtype.kind == "i" for line in chart.series):  # such as ranks
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
