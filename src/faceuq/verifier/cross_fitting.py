"""Fitting a probe and a calibrator so that nothing is judged on the people that it learned from."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.kernels import count
from .._compute.products import PairProducts
from ..errors import FaceuqError, check_count
from ..metrics.functional.intervals import SharedPeople
from ..pairs.protocols import IMPOSTORS, deal_people
from .calibrator import Calibrator, Evidence
from .probe import Description, Probe
from .views import Views

FOLDS = 4
LEAST_PEOPLE = 3 * FOLDS
_NON_MATED = 600_000
_FAMILIAR, _MARGIN = 0.999, 1.2


@dataclass(frozen=True)
class Recipe:
    """`configs/experiment/confidence.yaml` explains these."""

    copies: int = 3
    degraded_weight: float = 0.25
    appearance: int = 16
    steps: int = 600
    per_person: int = 30
    max_faces: int = 20_000
    seconds: float = 300
    quality: str | None = None

    def __post_init__(self) -> None:
        for name, least in (
            ("copies", 0),
            ("appearance", 0),
            ("steps", 20),
            ("per_person", 2),
            ("max_faces", 2 * LEAST_PEOPLE),
        ):
            check_count(f"confidence.{name}", getattr(self, name), least)
        if not isinstance(self.seconds, int | float) or self.seconds <= 0:
            raise FaceuqError(f"confidence.seconds must be a number above zero, not {self.seconds!r}.")


class Sample(NamedTuple):
    """Labelled pairs. Those that are not `original` hold a degraded copy."""

    evidence: Evidence
    mated: Tensor
    people: Tensor | None
    fold: Tensor
    original: Tensor


def evidence_about(index: Tensor, scores: Tensor, faces: Description, products: PairProducts | None = None) -> Evidence:
    products = products or PairProducts(index, len(faces.quality))
    return Evidence(
        [scores, *(products(each, each) for each in faces.directions)],
        [faces.quality.index_select(0, side) for side in index.T],
    )


def folds_of(person: Tensor, with_a_mate: Tensor, seed: int) -> Tensor:
    """A fold for each person number. `with_a_mate` holds those of the mated pairs."""
    if (mated_people := len(with_a_mate.unique())) < LEAST_PEOPLE:
        raise FaceuqError(
            f"A verifier needs at least {LEAST_PEOPLE} people with two or more different images each, and there are"
            f" {mated_people}."
        )
    return torch.from_numpy(deal_people(person.numpy(), FOLDS, seed))


def _held_out_folds(views: Views, fold: Tensor) -> list[tuple[int, int]]:
    """Each fold by itself. A list also has pairs across two folds, whose probe must have seen neither."""
    alone = [(number, number) for number in range(FOLDS)]
    if views.listed is None:
        return alone
    across = fold[views.listed[0]].sort(dim=1).values.unique(dim=0)
    return alone + [(low, high) for low, high in across.tolist() if low != high]


def sample_from_views(views: Views, recipe: Recipe, seed: int) -> tuple[Sample, float]:
    """Pairs, each described by a probe from the folds that it has no face in, and the limit of familiar novelty."""
    mated_faces = views.pairs(0)[0][:, 0]
    fold = folds_of(views.person, views.person[mated_faces], seed)[views.person]
    parts, novelty = [], []
    for low, high in _held_out_folds(views, fold):
        held_out = (fold == low) | (fold == high)
        probe, own = Probe.fit(views[~held_out], recipe.steps, recipe.appearance), views[held_out]
        units = own.units.flatten(0, 1)
        faces = probe.split(probe.describe(units, own.stages.flatten(0, 1), gated=False))
        index, mated = own.pairs(max(IMPOSTORS, _NON_MATED // len(fold)), seed)
        sides = fold[held_out][index]
        if low != high:
            across = sides[:, 0] != sides[:, 1]
            index, mated, sides = index[across], mated[across], sides[across]
        again = (
            torch.arange(len(index))[mated | (torch.rand(len(index)) < 0.2)] if len(own.units) > 1 else torch.arange(0)
        )
        rows = torch.cat([index, own.degraded(index[again], 0.7)])
        products = PairProducts(rows, len(units))
        evidence = evidence_about(rows, products(units, units), faces, products)
        parts.append(
            Sample(
                evidence,
                torch.cat([mated, mated[again]]),
                own.person[rows % len(own.person)],
                torch.cat([sides[:, 0], sides[again, 0]]),
                torch.arange(len(rows)) < len(index),
            )
        )
        novelty.append(faces.novelty)
    evidences, *columns = zip(*parts, strict=True)
    limit = _MARGIN * float(torch.cat(novelty).quantile(_FAMILIAR, interpolation="higher"))
    return Sample(Evidence.joined(list(evidences)), *map(torch.cat, columns)), limit


def _bounds(sample: Sample) -> tuple[float, float]:
    """n independent pairs of a class, none of them misleading, cannot show a likelihood ratio beyond about n."""
    sizes = []
    for chosen in (sample.mated & sample.original, ~sample.mated & sample.original):
        sizes.append(count(chosen) if sample.people is None else SharedPeople(sample.people[chosen]).couples)
    return -math.log1p(sizes[0]), math.log1p(sizes[1])


def fit_calibrator(sample: Sample, recipe: Recipe) -> tuple[Calibrator, Tensor]:
    """The calibrator, and each pair's log likelihood ratio from one that was fitted without the pair's fold."""
    weights = torch.zeros(len(sample.mated))
    for share, kind in ((1 - recipe.degraded_weight, sample.original), (recipe.degraded_weight, ~sample.original)):
        for chosen in (kind & sample.mated, kind & ~sample.mated):
            weights[chosen] = share / max(1, count(chosen))
    bounds, llr = _bounds(sample), torch.empty(len(weights))
    for held_out in (sample.fold == number for number in range(FOLDS)):
        if held_out.any():
            llr[held_out] = Calibrator.fit(sample.evidence, sample.mated, weights * ~held_out, bounds, recipe.steps)(
                sample.evidence.at(held_out)
            )
    return Calibrator.fit(sample.evidence, sample.mated, weights, bounds, recipe.steps), llr
