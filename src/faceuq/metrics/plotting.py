"""Lines on Matplotlib axes, for the `plot` method of metrics that are curves."""

from collections.abc import Mapping
from typing import Any

from .._compute.arrays import Values, as_array


def plot_lines(
    lines: Mapping[str, tuple[Values, Values]], x_label: str, y_label: str, ax: Any = None, **settings: Any
) -> tuple[Any, Any]:
    """Draw each named (x, y) as steps, on `ax` or on a new figure. Returns the figure and the axes."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots()
    for name, (x, y) in lines.items():
        ax.step(as_array(x), as_array(y), where="post", label=name)
    ax.set(xlabel=x_label, ylabel=y_label, **settings)
    ax.grid(visible=True)
    if len(lines) > 1:
        ax.legend()
    return ax.figure, ax


def numbered(values: Any) -> dict[str, Any]:
    """One value of `compute`, or a list of them from several steps, under the names that a legend shows."""
    steps = values if isinstance(values, list) else [values]
    return {f"step {number}": value for number, value in enumerate(steps)}
