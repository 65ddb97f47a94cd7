"""How often pairs of one class pass each threshold, kept so that a policy can be set for any limit."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._compute.sorting import sort
from ..metrics.functional.intervals import SharedPeople, interval_around
from ..metrics.functional.operating_points import next_above
from ..records import Array

_FINE_STEP = 1.01  # between the error counts at which there is a threshold
_COARSE_STEP = 2  # between those at which the effective number of pairs is measured, since that is slow


def _cuts(ranked: Tensor, step: float, bound: float) -> Tensor:
    """Ascending thresholds that 0, 1, 2 and then ever more of these sorted values reach."""
    powers = int(np.log(len(ranked)) / np.log(step)) + 1
    errors = (step ** torch.arange(powers + 1, dtype=torch.float64)).long().clamp(max=len(ranked)) - 1
    cuts = next_above(ranked[-1 - errors])
    # Below zero the evidence points the other way, and above the bound no ratio could reach it.
    return cuts.clamp(0, bound).unique()


def _share_reaching(ranked: Tensor, cuts: Tensor) -> Array:
    return (1 - torch.searchsorted(ranked, cuts).double() / len(ranked)).numpy()


@dataclass(frozen=True)
class ErrorCurve:
    """Each list has one entry for each threshold. It holds rates alone, and nothing about any pair or person."""

    thresholds: list[float]  # ascending
    rates: list[float]
    effective_pairs: list[float]  # as many independent ones would give the rate the variance that it has
    simulated_rates: list[float]  # among pairs that share a simulated camera; zero if there were none
    effective_people: float | None  # None if it is not known who is in each pair

    @classmethod
    def fit(
        cls, misleading: Tensor, people: Tensor | None, bound: float, simulated: Tensor | None = None
    ) -> "ErrorCurve":
        """A pair errs if its value, which is at most `bound`, reaches the threshold.

        `simulated` has the values of the pairs that share a camera.
        """
        ranked = sort(misleading)
        thresholds = _cuts(ranked, _FINE_STEP, bound)
        simulated_rates = np.zeros(len(thresholds))
        if simulated is not None and len(simulated):
            simulated = sort(simulated)
            thresholds = torch.cat([thresholds, _cuts(simulated, _FINE_STEP, bound)]).unique()
            simulated_rates = _share_reaching(simulated, thresholds)

        effective_pairs = np.full(len(thresholds), float(len(ranked)))
        effective_people = None
        if people is not None:
            shared = SharedPeople(people)
            coarse = _cuts(ranked, _COARSE_STEP, bound)
            measured = [shared.effective_pairs(misleading >= cut) for cut in coarse]
            effective_pairs = np.interp(thresholds.numpy(), coarse.numpy(), measured)
            effective_people = shared.effective_people
        rates = _share_reaching(ranked, thresholds)
        return cls(
            thresholds.tolist(), rates.tolist(), effective_pairs.tolist(), simulated_rates.tolist(), effective_people
        )

    def bound(self, at: int, level: float) -> float:
        """The rate that is not exceeded, with this confidence, at the threshold in this place."""
        two_sided_level = 2 * level - 1
        return interval_around(self.rates[at], self.effective_pairs[at], self.effective_people, two_sided_level).high
