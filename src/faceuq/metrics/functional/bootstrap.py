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
_LEVELS = 60  # of rejection, at which each replicate's curve is taken
_REACH = 1.5  # times the limit: a replicate may need more of the pairs than the sample does to reject the same share
_MOST_PEOPLE = 20_000  # beyond this, people are drawn in small fixed groups, which leaves the variance as it is

# What it takes for the replicates to say something about the errors.
_LEAST_ERRORS = 10
_LEAST_ERRING_PEOPLE = 4  # counted as Kish does, so that one person with most of the errors is about one
_MOST_EMPTY = 0.01  # the share of replicates that may hold no error


class Estimate(NamedTuple):
    """A figure, and what it comes to in each replicate of a bootstrap."""

    value: float
    replicates: Tensor

    def interval(self, level: float = 0.95) -> Interval:
        """The interval between the replicates' percentiles, widened if need be to hold the value itself."""
        tails = self.replicates.new_tensor([(1 - level) / 2, (1 + level) / 2])
        low, high = self.replicates.quantile(tails).tolist()
        return Interval(min(low, self.value), max(high, self.value))

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference: both estimates come from one bootstrap, so replicate i drew the same people."""
        return Estimate(self.value - other.value, self.replicates - other.replicates)

    def p_value(self) -> float:
        """The two-sided p-value against a true value of zero."""
        not_above = int((self.replicates <= 0).sum())
        not_below = int((self.replicates >= 0).sum())
        # The sample counts as one more replicate, so that the result is never zero.
        one_sided = (min(not_above, not_below) + 1) / (len(self.replicates) + 1)
        return min(1.0, 2 * one_sided)


class _Tally(NamedTuple):
    """Some pairs, counted at each level of rejection."""

    pairs: Tensor  # (levels,)
    per_person: Tensor  # (levels, people): how many of those pairs each person is in


def _extra_draws(people: int, seed: int) -> Tensor:
    """(1 + replicates, people): how many times more than once each person is drawn. Row 0 is the sample itself."""
    draws = torch.randint(people, (REPLICATES, people), generator=torch.Generator().manual_seed(seed))
    times_drawn = torch.zeros(draws.shape).scatter_add_(1, draws, torch.ones(draws.shape))
    return F.pad(times_drawn - 1, (0, 0, 1, 0))


def _cuts(quality: Tensor, limit: float) -> Tensor:
    """The distinct qualities below which equal steps of the pairs are rejected."""
    shares = torch.linspace(0, _REACH * limit, _LEVELS + 1, device=quality.device, dtype=torch.float64)
    ranks = (shares * len(quality)).long().clamp(max=len(quality) - 1)
    return at_ranks(quality, ranks)[1:].unique_consecutive()


class PeopleBootstrap:
    """Draws people with replacement, and gives every ranking of the same pairs the same draws.

    `wrong` marks the errors, and `people` holds (n, 2) person numbers. Without those, each pair is a person.
    """

    def __init__(self, wrong: Tensor, people: Tensor | None, seed: int = 0) -> None:
        if people is None:
            own_numbers = torch.arange(len(wrong), dtype=torch.int32, device=wrong.device)
            people = own_numbers[:, None].expand(-1, 2)
        self._wrong = wrong
        self._people = people
        is_present = torch.bincount(people.reshape(-1)) > 0
        self._place = ((is_present.cumsum(0) - 1) % _MOST_PEOPLE).int()  # of each person among those who are drawn
        self._size = min(int(is_present.sum()), _MOST_PEOPLE)
        self._all_pairs = self._tally(people)
        self._all_errors = self._tally(people[wrong])
        self._extra_draws = _extra_draws(self._size, seed).to(wrong.device)

    @property
    def has_enough_errors(self) -> bool:
        """Whether the errors are many and widespread enough. If not, the replicates repeat the sample's accidents."""
        errors = self._all_errors
        if float(errors.pairs) < _LEAST_ERRORS or effective_count(errors.per_person) < _LEAST_ERRING_PEOPLE:
            return False
        holds_no_error = self._resampled(errors) <= 0
        return float(holds_no_error.float().mean()) < _MOST_EMPTY

    def _tally(self, people: Tensor, level: Tensor | None = None, levels: int = 1) -> _Tally:
        """Count these pairs, each at its `level`."""
        first, second = (self._place.index_select(0, side.contiguous()) for side in people.T)
        are_two = first != second
        if level is not None:  # each level has a row of people
            first = first + level * self._size
            second = second + level * self._size
        cells = levels * self._size
        as_first = torch.bincount(first, minlength=cells).view(levels, -1)
        as_second_only = torch.bincount(select(second, are_two), minlength=cells).view(levels, -1)
        return _Tally(as_first.sum(1).double(), (as_first + as_second_only).float())

    def _resampled(self, tally: _Tally) -> Tensor:
        """(1 + replicates, levels): the counts in each, to first order in how often each person was drawn."""
        return tally.pairs + inner_products(self._extra_draws, tally.per_person)

    def _gone_by_level(self, people: Tensor, level: Tensor, levels: int) -> Tensor:
        """How many of these pairs each replicate has rejected at the start, which is none, and after each level."""
        at_each_level = self._resampled(self._tally(people, level, levels))
        return F.pad(at_each_level.cumsum(1), (1, 0))

    def relative_pauc(self, quality: Tensor, exact: float, limit: float = LIMIT) -> Estimate:
        """Replicates of the relative pauc. They are taken on a grid of levels, and centred on the exact value."""
        cuts = _cuts(quality, limit)
        is_rejected = quality < cuts[-1]
        level = torch.bucketize(select(quality, is_rejected), cuts, right=True, out_int32=True)
        people = select(self._people, is_rejected)
        wrong = select(self._wrong, is_rejected)

        pairs = self._resampled(self._all_pairs)
        errors = self._resampled(self._all_errors)
        pairs_gone = self._gone_by_level(people, level, len(cuts))
        errors_gone = self._gone_by_level(people[wrong], level[wrong], len(cuts))

        # First-order counts can be negative or fall, which true ones cannot.
        error_rate = (errors - errors_gone).clamp(min=0) / (pairs - pairs_gone).clamp(min=1)
        rejected = (pairs_gone / pairs).cummax(1).values
        areas = step_area(rejected, error_rate / (errors / pairs), limit) / limit
        centred = (areas[1:] - areas[0] + exact).clamp(min=0)
        # A replicate that drew no error says nothing in favour of any ranking.
        replicates = torch.where(errors[1:, 0] > 0, centred, 1.0)
        return Estimate(exact, replicates.cpu())
