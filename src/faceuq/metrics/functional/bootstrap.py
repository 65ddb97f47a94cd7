"""A bootstrap over people for the area under a fixed-threshold reject curve."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._compute.kernels import inner_products, select
from ..._compute.sorting import at_ranks
from .intervals import Interval, effective_count
from .reject import LIMIT, step_area

REPLICATES = 1000
_LEVELS = 60
_REACH = 1.5 * LIMIT  # a replicate may need more of the pairs than the sample does to reject the same share
_MOST_PEOPLE = 20_000
_LEAST_ERRORS = 10
_MOST_EMPTY = 0.01  # the share of replicates that may hold no error
_LEAST_ERRING_PEOPLE = 4  # counted as Kish does, so that one person with most of the errors is about one


class Estimate(NamedTuple):
    value: float
    replicates: Tensor

    def interval(self, level: float = 0.95) -> Interval:
        """Between the replicates' percentiles, and never short of the value itself."""
        tails = self.replicates.new_tensor([(1 - level) / 2, (1 + level) / 2])
        low, high = self.replicates.quantile(tails).tolist()
        return Interval(min(low, self.value), max(high, self.value))

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference: both estimates come from one bootstrap, so replicate i drew the same people."""
        return Estimate(self.value - other.value, self.replicates - other.replicates)

    def p_value(self) -> float:
        """Two-sided, against a true value of zero."""
        beyond = min(int((self.replicates <= 0).sum()), int((self.replicates >= 0).sum()))
        return min(1.0, 2 * (beyond + 1) / (len(self.replicates) + 1))


class PeopleBootstrap:
    """Draws people with replacement, and gives every ranking of the same pairs the same draws."""

    def __init__(self, wrong: Tensor, people: Tensor | None, seed: int = 0) -> None:
        if people is None:
            people = torch.arange(len(wrong), dtype=torch.int32, device=wrong.device)[:, None].expand(-1, 2)
        # Beyond this many, people are drawn in small fixed groups, which leaves the variance as it is.
        present = torch.bincount(people.reshape(-1)) > 0
        self._place = ((present.cumsum(0) - 1) % _MOST_PEOPLE).int()
        self._size = min(int(present.sum()), _MOST_PEOPLE)
        self._wrong, self._people = wrong, people
        self._totals = [self._tally(chosen, None, 1) for chosen in (people, people[wrong])]
        draws = torch.randint(self._size, (REPLICATES, self._size), generator=torch.Generator().manual_seed(seed))
        weights = torch.zeros(draws.shape).scatter_add_(1, draws, torch.ones(draws.shape))
        self._shifts = F.pad(weights - 1, (0, 0, 1, 0)).to(wrong.device)  # row 0 is the sample itself

    @property
    def has_enough_errors(self) -> bool:
        """With fewer, the replicates only repeat the accidents of the sample."""
        errors, per_person = self._totals[1]
        if float(errors) < _LEAST_ERRORS or effective_count(per_person) < _LEAST_ERRING_PEOPLE:
            return False
        return float((self._resampled(self._totals[1]) <= 0).float().mean()) < _MOST_EMPTY

    def _tally(self, people: Tensor, level: Tensor | None, levels: int) -> tuple[Tensor, Tensor]:
        """Pairs per level, and per level and person."""
        first, second = (self._place.index_select(0, side.contiguous()) for side in people.T)
        two = first != second
        if level is not None:
            first, second = first + level * self._size, second + level * self._size
        own = torch.bincount(first, minlength=levels * self._size).view(levels, -1)
        other = torch.bincount(select(second, two), minlength=levels * self._size).view(levels, -1)
        return own.sum(1).double(), (own + other).float()

    def _resampled(self, tally: tuple[Tensor, Tensor]) -> Tensor:
        """Counts in each replicate, to first order in how often each person was drawn."""
        return tally[0] + inner_products(self._shifts, tally[1])

    def relative_pauc(self, quality: Tensor, exact: float) -> Estimate:
        """Replicates of the relative pauc. They are taken on a grid of levels, and centred on the exact value."""
        places = (
            torch.linspace(0, _REACH, _LEVELS + 1, device=quality.device, dtype=torch.float64) * len(quality)
        ).long()
        cuts = at_ranks(quality, places)[1:].unique_consecutive()
        low = quality < cuts[-1]
        level = torch.bucketize(select(quality, low), cuts, right=True, out_int32=True)
        people, wrong = select(self._people, low), select(self._wrong, low)
        pairs, errors = (self._resampled(total) for total in self._totals)
        gone, errors_gone = (
            F.pad(self._resampled(self._tally(who, at, len(cuts))).cumsum(1), (1, 0))
            for who, at in ((people, level), (people[wrong], level[wrong]))
        )
        relative = (errors - errors_gone).clamp(min=0) / (pairs - gone).clamp(min=1) / (errors / pairs)
        areas = step_area((gone / pairs).cummax(1).values, relative, LIMIT) / LIMIT
        # A replicate that drew no error says nothing in favour of any ranking.
        replicates = torch.where(errors[1:, 0] > 0, (areas[1:] - areas[0] + exact).clamp(min=0), 1.0)
        return Estimate(exact, replicates.cpu())
