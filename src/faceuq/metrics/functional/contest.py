"""Several ways to rank the same pairs for rejection, judged with paired intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from ..._compute.kernels import count
from .bootstrap import Estimate, PeopleBootstrap
from .intervals import Interval
from .reject import LIMIT, RejectCurve, fixed_curve

EXTENT = 0.4  # the share rejected up to which a contest's curves are kept, unless its limit is higher
NO_GAIN = 1.0  # the relative area of rejecting at random

_CLEAR_GAIN = 0.9
_POINTS = 201  # of a curve


def extent_for(limit: float) -> float:
    """The share rejected up to which curves are kept, if their area is taken up to this limit."""
    return max(EXTENT, limit)


def grid_for(limit: float) -> Tensor:
    """The shares rejected at which they are kept."""
    return torch.linspace(0, extent_for(limit), _POINTS, dtype=torch.float64)


GRID = grid_for(LIMIT)


@dataclass(frozen=True)
class Contest:
    """The relative area under each ranking's reject curve, and the error that remains at each of its `shares`."""

    estimates: dict[str, Estimate]
    curves: dict[str, Tensor]
    oracle: float
    oracle_curve: Tensor
    errors: int
    error_rate: float
    is_telling: bool  # whether there are enough errors for intervals and tests
    limit: float  # the share rejected up to which the areas are taken

    @property
    def shares(self) -> Tensor:
        """Those at which the curves are kept."""
        return grid_for(self.limit)

    @property
    def plain_areas(self) -> dict[str, float]:
        """The areas as they are, not divided by that of no rejection."""
        return {name: area * self.error_rate * self.limit for name, area in self.areas.items()}

    @property
    def areas(self) -> dict[str, float]:
        """Each ranking's relative area, with those of random rejection and of the oracle."""
        areas = {name: estimate.value for name, estimate in self.estimates.items()}
        return areas | {"random": NO_GAIN, "oracle": self.oracle}

    @property
    def ranked(self) -> list[str]:
        """The rankings' names, best first."""
        return sorted(self.estimates, key=lambda name: self.estimates[name].value)

    def interval(self, name: str) -> Interval:
        """The 95 % interval of a ranking's area. With too few errors to tell, it spans every possible value."""
        if not self.is_telling:
            with_no_error_rejected = -math.log1p(-self.limit) / self.limit
            return Interval(0.0, with_no_error_rejected)
        return self.estimates[name].interval()

    def is_open(self, name: str) -> bool:
        """Whether a ranking's interval allows both no gain and a clear one."""
        low, high = self.interval(name)
        return low < _CLEAR_GAIN and high >= NO_GAIN

    def gap(self, name: str, other: str) -> Estimate:
        """The paired difference of two areas. It is negative where `name` is the better."""
        return self.estimates[name].minus(self.estimates[other])


def compare_rankings(
    wrong: Tensor,
    rankings: Mapping[str, Tensor],
    oracle: RejectCurve,
    people: Tensor | None = None,
    seed: int = 0,
    limit: float = LIMIT,
) -> Contest:
    """Judge how soon each ranking rejects the `wrong` decisions. `people` holds (n, 2) person numbers."""
    bootstrap = PeopleBootstrap(wrong, people, seed)
    estimates, curves = {}, {}
    for name, ranking in rankings.items():
        area, curves[name] = _area_and_errors(wrong, ranking, limit)
        estimates[name] = bootstrap.relative_pauc(ranking, area, limit)
    return Contest(
        estimates=estimates,
        curves=curves,
        oracle=oracle.relative_pauc(limit),
        oracle_curve=oracle.at(grid_for(limit)),
        errors=count(wrong),
        error_rate=float(wrong.sum() / len(wrong)),
        is_telling=bootstrap.has_enough_errors,
        limit=limit,
    )


def _area_and_errors(wrong: Tensor, ranking: Tensor, limit: float) -> tuple[float, Tensor]:
    """All that is kept of a curve, which can have a point for every pair."""
    curve = fixed_curve(wrong, ranking, extent_for(limit))
    return curve.relative_pauc(limit), curve.at(grid_for(limit))
