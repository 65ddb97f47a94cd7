"""The numbers behind a plot."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.arrays import Values, as_array
from ..records import Array

_BINS = 80  # along each axis of a density
_LEAST_RANGE = 1e-6


class Line(NamedTuple):
    """The points of a curve."""

    x: Array
    y: Array

    @classmethod
    def of(cls, x: Values, y: Values) -> "Line":
        """From tensors on any device, or from lists."""
        return cls(as_array(x), as_array(y))


class Density(NamedTuple):
    """How many pairs fall in each cell of a grid. A row of `counts` runs along x."""

    counts: Array
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> "Density":
        """On a grid that spans all these points."""
        cells, x_range = _bins(x)
        rows, y_range = _bins(y)
        cells.add_(rows, alpha=_BINS)
        counts = torch.bincount(cells, minlength=_BINS**2).view(_BINS, _BINS)
        return cls(as_array(counts), x_range, y_range)


def _bins(values: Tensor) -> tuple[Tensor, tuple[float, float]]:
    low, high = map(float, values.aminmax())
    high = max(high, low + _LEAST_RANGE)
    places = (values - low).mul_(_BINS / (high - low))
    return places.int().clamp_(max=_BINS - 1), (low, high)
