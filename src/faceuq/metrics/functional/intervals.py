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
    """The two ends of a confidence interval."""

    low: float
    high: float


def effective_count(sizes: Tensor) -> float:
    """Kish's effective number of groups: as many of equal size would give a mean the same variance as these do."""
    sizes = sizes.double()
    return float(sizes.sum().square() / sizes.square().sum())


class SharedPeople:
    """Who is in each pair of one class, tallied once for any number of error rates.

    `people` holds (n, 2) person numbers. A couple is two people, in either order, or one person in a mated pair.
    """

    def __init__(self, people: Tensor) -> None:
        self.people = people
        self.size = int(people.max()) + 1
        self._per_person = self._pairs_per_person(people)
        self._couple_keys, self._per_couple = self._pairs_per_couple(people)
        self._sum_of_squared_sizes = float(self._per_couple.double().square().sum())
        self.couples = len(self._couple_keys)
        self.effective_people = effective_count(self._per_person)

    def _pairs_per_person(self, people: Tensor) -> Tensor:
        """How many of these pairs each person is in."""
        first, second = people.T
        as_first = torch.bincount(first, minlength=self.size)
        as_second_only = torch.bincount(select(second, first != second), minlength=self.size)
        return (as_first + as_second_only).double()

    def _pairs_per_couple(self, people: Tensor) -> tuple[Tensor, Tensor]:
        """An ascending key for each distinct couple, and how many of these pairs it makes."""
        keys_fit_int32 = self.size**2 <= torch.iinfo(torch.int32).max
        first, second = people.T.to(torch.int32 if keys_fit_int32 else torch.int64)
        keys = torch.minimum(first, second).mul_(self.size).add_(torch.maximum(first, second))
        keys = sort(keys)
        return keys.unique_consecutive(return_counts=True)

    def effective_pairs(self, wrong: Tensor) -> float:
        """How many independent pairs would give the rate of `wrong` the variance that it has."""
        total = len(wrong)
        erring = self.people[wrong]
        rate = len(erring) / total
        variance = self._variance_of_errors(erring, rate)
        independent_variance = total * rate * (1 - rate)
        # One imagined couple, all of whose pairs fail, keeps few observed errors from looking independent.
        couple_size = total / self.couples
        design_effect = (variance + couple_size**2) / (independent_variance + couple_size)
        return total / max(1.0, design_effect)

    def _variance_of_errors(self, erring: Tensor, rate: float) -> float:
        """The variance of the number of errors. `erring` holds the people of each wrong pair.

        It is the jackknife's, less the noise within each couple of two people, which leaving out either of them counts
        twice.
        """
        by_person = self._jackknife_variance(erring, rate)
        is_mated = bool(self.people[0, 0] == self.people[0, 1])
        if is_mated:
            return by_person
        by_couple = self._variance_by_couple(erring, rate)
        return max(by_person - by_couple, by_couple)

    def _jackknife_variance(self, erring: Tensor, rate: float) -> float:
        """The variance that leaving out one person at a time shows."""
        total = len(self.people)
        residuals = self._pairs_per_person(erring) - rate * self._per_person
        pairs_without = (total - self._per_person).clamp(min=1)
        return float((residuals * total / pairs_without).square().sum())

    def _variance_by_couple(self, erring: Tensor, rate: float) -> float:
        """The sum over couples of `(errors - rate * size)^2`, expanded so that only those who err are visited."""
        keys, errors = self._pairs_per_couple(erring)
        sizes = self._per_couple[torch.searchsorted(self._couple_keys, keys)].double()
        terms_with_errors = float((errors.double() * (errors - 2 * rate * sizes)).sum())
        return terms_with_errors + rate**2 * self._sum_of_squared_sizes


def rate_interval(wrong: Tensor, shared: SharedPeople | None, level: float = 0.95) -> Interval:
    """An interval for the share of `wrong`. Without `shared`, the pairs are taken to be independent."""
    rate = count(wrong) / len(wrong)
    if shared is None:
        return interval_around(rate, len(wrong), None, level)
    return interval_around(rate, shared.effective_pairs(wrong), shared.effective_people, level)


def interval_around(rate: float, pairs: float, people: float | None, level: float) -> Interval:
    """Clopper and Pearson's interval on effective numbers of pairs and of people (Korn and Graubard, 1998)."""
    tail = (1 - level) / 2
    if people is not None:
        # A variance that rests on a few people with most of the pairs is itself uncertain.
        degrees_of_freedom = max(1, people - 1)
        normal_over_student = ndtri(tail) / stdtrit(degrees_of_freedom, tail)
        pairs *= normal_over_student**2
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
    if people is None:
        return rate_interval(errors, None, level)
    _, numbered_from_zero = as_tensor(people, errors.device).unique(return_inverse=True)
    return rate_interval(errors, SharedPeople(numbered_from_zero), level)
