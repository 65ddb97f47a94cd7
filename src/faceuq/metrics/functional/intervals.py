"""Confidence intervals for an error rate over pairs that share people."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import betaincinv, ndtri, stdtrit
from torch import Tensor

from ..._compute.arrays import Values, as_tensor
from ..._compute.kernels import count, select
from ..._compute.sorting import sort
from ...errors import FaceuqError


class Interval(NamedTuple):
    low: float
    high: float


def effective_count(sizes: Tensor) -> float:
    """Kish's: as many groups of equal size would give a mean the same variance as these do."""
    return float(sizes.double().sum().square() / sizes.double().square().sum())


class SharedPeople:
    """Who is in each pair of one class, tallied once for any number of error rates."""

    def __init__(self, people: Tensor) -> None:
        self.people = people
        self.size = int(people.max()) + 1
        self._per_person = self._tally(people)
        self._cells, self._per_cell = self._cells_of(people)
        self._cell_squares = float(self._per_cell.double().square().sum())
        self.couples = len(self._cells)
        self.effective_people = effective_count(self._per_person)

    def _tally(self, people: Tensor) -> Tensor:
        """How many of these pairs each person is in."""
        first, second = people.T
        others = select(second, first != second)
        return (torch.bincount(first, minlength=self.size) + torch.bincount(others, minlength=self.size)).double()

    def _cells_of(self, people: Tensor) -> tuple[Tensor, Tensor]:
        """Each distinct couple of people, and how many of these pairs they make."""
        first, second = people.T.to(torch.int32 if self.size**2 < 2**31 else torch.int64)
        return sort(torch.minimum(first, second).mul_(self.size).add_(torch.maximum(first, second))).unique_consecutive(
            return_counts=True
        )

    def effective_pairs(self, wrong: Tensor) -> float:
        """How many independent pairs would give this rate the variance that it has.

        The variance is the leave-one-person-out jackknife's, less the noise within each couple of people, which
        leaving out either of them counts twice.
        """
        total, erring = len(wrong), self.people[wrong]
        rate = len(erring) / total
        cells, errors = self._cells_of(erring)
        sizes = self._per_cell[torch.searchsorted(self._cells, cells)].double()
        by_cell = float((errors.double() * (errors - 2 * rate * sizes)).sum()) + rate**2 * self._cell_squares
        residuals = self._tally(erring) - rate * self._per_person
        left = (total - self._per_person).clamp(min=1)  # the pairs that remain without each person
        by_person = float((residuals * total / left).square().sum())
        two_people = bool(self.people[0, 0] != self.people[0, 1])
        variance = max(by_person - by_cell, by_cell) if two_people else by_person
        # One imagined couple, all of whose pairs fail, keeps few observed errors from looking independent.
        couple = total / self.couples
        return total / max(1.0, (variance + couple**2) / (total * rate * (1 - rate) + couple))


def rate_interval(wrong: Tensor, shared: SharedPeople | None, level: float = 0.95) -> Interval:
    """Clopper and Pearson's interval on the effective number of pairs (Korn and Graubard, 1998)."""
    tail, rate, pairs = (1 - level) / 2, count(wrong) / len(wrong), float(len(wrong))
    if shared is not None:
        # A variance that rests on a few people with most of the pairs is itself uncertain.
        freedom = max(1, shared.effective_people - 1)
        pairs = shared.effective_pairs(wrong) * (ndtri(tail) / stdtrit(freedom, tail)) ** 2
    pairs = max(1.0, pairs)
    errors = rate * pairs
    low = betaincinv(errors, pairs - errors + 1, tail) if rate > 0 else 0.0
    high = betaincinv(errors + 1, pairs - errors, 1 - tail) if rate < 1 else 1.0
    return Interval(float(low), float(high))


def error_rate_interval(wrong: Values, people: Values | None = None, level: float = 0.95) -> Interval:
    """An interval for the share of `wrong` among pairs of one class. `people` holds (n, 2) person numbers."""
    errors = as_tensor(wrong).bool()
    if not len(errors) or (people is not None and np.shape(people) != (len(errors), 2)):
        raise FaceuqError("An interval needs at least one pair, and two person numbers for each.")
    shared = None if people is None else SharedPeople(as_tensor(people, errors.device).unique(return_inverse=True)[1])
    return rate_interval(errors, shared, level)
