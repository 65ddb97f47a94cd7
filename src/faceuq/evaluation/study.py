"""The comparisons of one evaluation, with what its sections have in common."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .._compute.arrays import as_tensor
from .._compute.kernels import select
from ..errors import FaceuqError, check_rate
from ..metrics.functional.intervals import SharedPeople
from ..metrics.functional.operating_points import OperatingPoint, ScoreDistributions
from ..pairs.table import PairTable
from ..records import Array


@dataclass(frozen=True)
class Settings:
    """`configs/evaluate.yaml` explains these."""

    fmr: float = 1e-3
    fmrs: Sequence[float] = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
    refit_fmrs: Sequence[float] = ()
    nearest: bool = False
    pooling: str = "mean"
    alpha: float = 5
    alphas: Sequence[float] = (1, 2, 3, 5, 10)
    full_covariance_limit: float = 1e8
    pictures: bool = True
    published: Mapping[str, Any] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("fmrs", "refit_fmrs", "alphas"):
            if not isinstance(getattr(self, name), list | tuple):
                raise FaceuqError(f"evaluation.{name} must be a list, as in evaluation.{name}=[{getattr(self, name)}].")
        for fmr in (self.fmr, *self.fmrs, *self.refit_fmrs):
            check_rate("A target FMR", fmr)
        if not all(isinstance(alpha, int | float) and alpha > 0 for alpha in (self.alpha, *self.alphas)):
            raise FaceuqError("evaluation.alpha and evaluation.alphas must be numbers above zero.")


def check_scores(classes: ScoreDistributions) -> None:
    """Refuse scores that cannot be what the user meant."""
    mated, non_mated = classes.mated, classes.non_mated
    if mated[0] == mated[-1] == non_mated[0] == non_mated[-1]:
        raise FaceuqError(
            f"Every score is {float(mated[0]):g}, so nothing separates the classes. Check the score column or the"
            " weights."
        )
    if mated[0] == mated[-1] == 1 and non_mated[0] == non_mated[-1] and non_mated[0] in (0, -1):
        raise FaceuqError("The scores only repeat the labels. Check which column is named `score`.")
    ranks = sum(torch.searchsorted(non_mated, mated, right=right).double().mean() for right in (False, True)) / (
        2 * len(non_mated)
    )
    chance = math.sqrt((1 / len(mated) + 1 / len(non_mated)) / 12)  # the Mann-Whitney test's standard error
    if ranks < min(0.45, 0.5 - 3 * chance):
        raise FaceuqError(
            f"Non-mated pairs score higher than mated ones {1 - float(ranks):.0%} of the time. Either the labels are"
            " the wrong way round (1 means mated), or the scores are distances (pass data.distances=true)."
        )


class Study:
    """`picture` gives a side's image, if there are images."""

    def __init__(
        self,
        pairs: PairTable,
        settings: Settings,
        distances: bool = False,
        picture: Callable[[int], Array] | None = None,
    ) -> None:
        self.pairs, self.settings, self.picture = pairs, settings, picture
        self.sign = -1 if distances else 1  # turns a threshold back into the user's units
        self.classes = ScoreDistributions(pairs.scores, pairs.mated)
        check_scores(self.classes)
        # Where the target is out of reach, the headline figures are at the next that is not, and say so.
        fallbacks = [fmr for fmr in (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 0.5) if fmr > settings.fmr]
        self.fmr = next((fmr for fmr in (settings.fmr, *fallbacks) if self.classes.resolves(fmr)), settings.fmr)
        self.point = self.operating_point(self.classes, self.fmr)
        self.matched = pairs.scores >= self.point.threshold
        self.wrong = self.matched != pairs.mated

    def shown(self, threshold: float) -> str:
        """In the user's units, with as many digits as it takes to give the same error rates."""
        return f"{self.sign * self.classes.shortest_threshold(threshold) + 0:f}"

    def operating_point(self, classes: ScoreDistributions, fmr: float) -> OperatingPoint:
        return classes.nearest(fmr) if self.settings.nearest else classes.at_fmr(fmr)

    @cached_property
    def people(self) -> Tensor | None:
        """(n, 2) person numbers."""
        person = self.pairs.sides.person
        return None if person is None else torch.stack(self.pairs.per_side(as_tensor(person).int().numpy())).T

    def people_of(self, chosen: Tensor) -> Tensor | None:
        return None if self.people is None else torch.stack([select(side, chosen) for side in self.people.T]).T

    def shared(self, chosen: Tensor) -> SharedPeople | None:
        return None if (people := self.people_of(chosen)) is None else SharedPeople(people)

    @cached_property
    def by_class(self) -> list[tuple[Tensor, SharedPeople | None]]:
        """The mated pairs and then the non-mated, each with the people in them."""
        return [(chosen, self.shared(chosen)) for chosen in (self.pairs.mated, ~self.pairs.mated)]
