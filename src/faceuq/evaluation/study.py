"""The pairs of one evaluation, with what its analyses have in common."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.arrays import as_tensor
from .._compute.kernels import select
from ..confidence import Confidence, Decisions
from ..errors import FaceuqError
from ..metrics.error_rates import FNMRAtFMR
from ..metrics.functional.inputs import per_pair
from ..metrics.functional.intervals import Interval, SharedPeople, rate_interval
from ..metrics.functional.operating_points import OperatingPoint, ScoreDistributions
from ..metrics.functional.plausibility import check_scores
from ..pairs.table import PairTable
from .settings import Settings

_FALLBACK_FMRS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 0.5)


class Subset(NamedTuple):
    """Some pairs of one class, and who is in them if that is known."""

    chosen: Tensor
    people: SharedPeople | None

    def interval(self, wrong: Tensor) -> Interval:
        """For the share of these pairs that a mask over all pairs marks."""
        return rate_interval(select(wrong, self.chosen), self.people)


class Study:
    """The pair table, decided at the threshold for the headline FMR."""

    def __init__(self, pairs: PairTable, settings: Settings, confidences: Mapping[str, Confidence]) -> None:
        self.pairs = pairs
        self.settings = settings
        self.classes = ScoreDistributions(pairs.scores, pairs.mated)
        check_scores(self.classes)
        self.fmr = self._headline_fmr()
        self.point = self.operating_point(self.fmr)
        self.decisions = Decisions(pairs, self.point.threshold)
        self.wrong = self.decisions.matched != pairs.mated
        self.methods: dict[str, Confidence] = {}
        for name, method in confidences.items():
            if not isinstance(method, Confidence):
                raise FaceuqError(f"confidences.{name} must be a subclass of faceuq.confidence.Confidence.")
            if method.applies_to(self.decisions):
                self.methods[name] = method

    def _headline_fmr(self) -> float:
        """The target, or where that is out of reach the next that is not."""
        target = self.settings.fmr
        for fmr in (target, *_FALLBACK_FMRS):
            if fmr >= target and self.classes.resolves(fmr):
                return fmr
        return target

    def operating_point(self, fmr: float) -> OperatingPoint:
        """For this target, by the rule that the settings ask for."""
        metric = FNMRAtFMR(fmr, self.settings.nearest)
        return metric.result_for(self.pairs.scores, self.pairs.mated, distributions=self.classes)

    def shortest(self, threshold: float) -> Decimal:
        """A threshold in the user's units, with no more digits than it takes to give the same error rates."""
        shortest = self.classes.shortest_threshold(threshold)
        return -shortest if self.pairs.distances else +shortest  # either sign leaves a zero without one

    def confidence(self, name: str) -> Tensor:
        """What one of `methods` gives each decision."""
        return per_pair(self.methods[name](self.decisions), f"The confidence {name}", self.pairs.scores)

    @cached_property
    def people(self) -> Tensor | None:
        """(n, 2) person numbers, with each side contiguous."""
        person = self.pairs.sides.person
        if person is None:
            return None
        return torch.stack(self.pairs.per_side(as_tensor(person).int())).T

    def people_of(self, chosen: Tensor) -> Tensor | None:
        """Those of the pairs that a mask marks."""
        if self.people is None:
            return None
        return torch.stack([select(side, chosen) for side in self.people.T]).T

    def subset(self, chosen: Tensor) -> Subset:
        """The pairs that a mask marks, which must be of one class and not none."""
        people = self.people_of(chosen)
        return Subset(chosen, None if people is None else SharedPeople(people))

    @cached_property
    def mated(self) -> Subset:
        """All mated pairs."""
        return self.subset(self.pairs.mated)

    @cached_property
    def non_mated(self) -> Subset:
        """All non-mated pairs."""
        return self.subset(~self.pairs.mated)
