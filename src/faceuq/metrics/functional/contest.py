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

EXTENT = 0.4  # the share rejected up to which a contest's curves are kept
GRID = torch.linspace(0, EXTENT, 201, dtype=torch.float64)
NO_GAIN = 1.0  # the relative area of rejecting at random

_CLEAR_GAIN = 0.9
_WORST_AREA = -math.log1p(-LIMIT) / LIMIT  # when no error is rejected


@dataclass(frozen=True)
class Contest:
    """The relative area under each ranking's reject curve, and the error that remains at each share of `GRID`."""

    estimates: dict[str, Estimate]
    curves: dict[str, Tensor]
    oracle: float
    oracle_curve: Tensor
    errors: int
    error_rate: float
    is_telling: bool  # whether there are enough errors for intervals and tests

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
            return Interval(0.0, _WORST_AREA)
        return self.estimates[name].interval()

    def is_open(self, name: str) -> bool:
        """Whether a ranking's interval allows both no gain and a clear one."""
        low, high = self.interval(name)
        return low < _CLEAR_GAIN and high >= NO_GAIN

    def gap(self, name: str, other: str) -> Estimate:
        """The paired difference of two areas. It is negative where `name` is the better."""
        return self.estimates[name].minus(self.estimates[other])


def compare_rankings(
    wrong: Tensor, rankings: Mapping[str, Tensor], oracle: RejectCurve, people: Tensor | None = None, seed: int = 0
) -> Contest:
    """Judge how soon each ranking rejects the `wrong` decisions. `people` holds (n, 2) person numbers."""
    bootstrap = PeopleBootstrap(wrong, people, seed)
    estimates, curves = {}, {}
    for name, ranking in rankings.items():
        area, curves[name] = _area_and_errors(wrong, ranking)
        estimates[name] = bootstrap.relative_pauc(ranking, area)
    return Contest(
        estimates=estimates,
        curves=curves,
        oracle=oracle.relative_pauc(),
        oracle_curve=oracle.at(GRID),
        errors=count(wrong),
        error_rate=float(wrong.sum() / len(wrong)),
        is_telling=bootstrap.has_enough_errors,
    )


def _area_and_errors(wrong: Tensor, ranking: Tensor) -> tuple[float, Tensor]:
    """All that is kept of a curve, which can have a point for every pair."""
    curve = fixed_curve(wrong, ranking, EXTENT)
    return curve.relative_pauc(), curve.at(GRID)
