"""Fitting so that nothing is judged on the people that it learned from."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.kernels import count
from .._compute.products import PairProducts
from ..errors import FaceuqError
from ..metrics.functional.intervals import SharedPeople
from ..pairs.protocols import IMPOSTORS, deal_people
from ..pairs.table import PairTable
from .calibrator import Calibrator, Evidence
from .evidence import face_evidence, table_evidence
from .recipe import FOLDS, LEAST_PEOPLE, Recipe
from .stage_probe import StageProbe
from .views import Views

_NON_MATED = 600_000  # pairs that are drawn in all, where there are faces enough
_NON_MATED_DEGRADED = 0.2  # the share of those that is used again with degraded copies, as all mated pairs are
_DEGRADED_SIDES = 0.7  # the share of such a pair's sides that is a degraded copy
_FAMILIAR = 0.999  # of held-out faces lie within the limit of novelty ...
_MARGIN = 1.2  # ... before it is raised by this factor


class Sample(NamedTuple):
    """Labelled pairs to fit a calibrator on."""

    evidence: Evidence
    mated: Tensor
    people: Tensor | None  # (n, 2) person numbers
    fold: Tensor
    original: Tensor  # False for a pair that may hold a degraded copy

    @classmethod
    def joined(cls, parts: "list[Sample]") -> "Sample":
        """The pairs of all parts, which must name their people."""
        return cls(
            evidence=Evidence.joined([part.evidence for part in parts]),
            mated=torch.cat([part.mated for part in parts]),
            people=torch.cat([part.people for part in parts if part.people is not None]),
            fold=torch.cat([part.fold for part in parts]),
            original=torch.cat([part.original for part in parts]),
        )


def _folds_of_people(person: Tensor, with_a_mate: Tensor, seed: int) -> Tensor:
    """A fold for each person number. `with_a_mate` holds those of the mated pairs."""
    mated_people = len(with_a_mate.unique())
    if mated_people < LEAST_PEOPLE:
        raise FaceuqError(
            f"A verifier needs at least {LEAST_PEOPLE} people with two or more different images each, and there are"
            f" {mated_people}."
        )
    return torch.from_numpy(deal_people(person.numpy(), FOLDS, seed))


def sample_from_table(pairs: PairTable, quality: str | None, seed: int) -> Sample:
    """The pairs of a score table that have every value, in folds by the reference's person if that is known."""
    evidence = table_evidence(pairs, quality)
    known = torch.stack([pairs.scores, *evidence.qualities]).isfinite().all(0)
    mated = pairs.mated[known]
    if pairs.sides.person is None:
        people = None
        place_in_its_class = torch.where(mated, mated.cumsum(0), (~mated).cumsum(0))
        fold = place_in_its_class % FOLDS
    else:
        people = torch.stack(pairs.per_side(pairs.sides.person), dim=1)[known].long()
        # People are dealt by their number of mated pairs. The highest number is added so that everyone gets a fold.
        dealt = torch.cat([people[mated].flatten(), people.max()[None]])
        fold = _folds_of_people(dealt, people[mated], seed)[people[:, 0]]
    return Sample(evidence.at(known), mated, people, fold, original=torch.ones_like(mated))


def _held_out_folds(views: Views, fold: Tensor) -> list[tuple[int, int]]:
    """Each fold by itself. A list also has pairs across two folds, whose probe must have seen neither."""
    alone = [(number, number) for number in range(FOLDS)]
    if views.listed is None:
        return alone
    index, _ = views.listed
    combinations = fold[index].sort(dim=1).values.unique(dim=0)
    return alone + [(low, high) for low, high in combinations.tolist() if low != high]


def sample_from_views(views: Views, recipe: Recipe, seed: int) -> tuple[Sample, float]:
    """Pairs, each described by a probe from the folds that it has no face in, and the limit of familiar novelty."""
    mated_index, _ = views.pairs(0)
    fold_of_person = _folds_of_people(views.person, views.person[mated_index[:, 0]], seed)
    fold = fold_of_person[views.person]
    impostors = max(IMPOSTORS, _NON_MATED // len(fold))

    parts, novelties = [], []
    for low, high in _held_out_folds(views, fold):
        held_out = (fold == low) | (fold == high)
        probe = StageProbe.fit(views[~held_out], recipe.steps, recipe.appearance)
        own, own_fold = views[held_out], fold[held_out]
        index, mated = own.pairs(impostors, seed)
        if low != high:  # the pairs within either fold have had their turn
            across = own_fold[index[:, 0]] != own_fold[index[:, 1]]
            index, mated = index[across], mated[across]
        part, novelty = _describe_pairs(probe, own, own_fold, index, mated)
        parts.append(part)
        novelties.append(novelty)
    familiar = float(torch.cat(novelties).quantile(_FAMILIAR, interpolation="higher"))
    return Sample.joined(parts), _MARGIN * familiar


def _describe_pairs(
    probe: StageProbe, views: Views, fold: Tensor, index: Tensor, mated: Tensor
) -> tuple[Sample, Tensor]:
    """These pairs, and some of them again with degraded copies. Also the novelty of every view of every face."""
    units = views.units.flatten(0, 1)
    faces = probe.split(probe.describe(units, views.stages.flatten(0, 1), gated=False))
    again = torch.zeros_like(mated)
    if len(views.units) > 1:
        again = mated | (torch.rand(len(index)) < _NON_MATED_DEGRADED)
    rows = torch.cat([index, views.degraded(index[again], _DEGRADED_SIDES)])
    face_of_row = rows % len(views.person)
    products = PairProducts(rows, len(units))
    sample = Sample(
        evidence=face_evidence(rows, products(units, units), faces, products),
        mated=torch.cat([mated, mated[again]]),
        people=views.person[face_of_row],
        fold=fold[face_of_row[:, 0]],
        original=torch.arange(len(rows)) < len(index),
    )
    return sample, faces.novelty


def _independent_pairs(sample: Sample, chosen: Tensor) -> int:
    return count(chosen) if sample.people is None else SharedPeople(sample.people[chosen]).couples


def _bounds(sample: Sample) -> tuple[float, float]:
    """n independent pairs of a class, none of them misleading, cannot show a likelihood ratio beyond about n."""
    mated = _independent_pairs(sample, sample.mated & sample.original)
    non_mated = _independent_pairs(sample, ~sample.mated & sample.original)
    return -math.log1p(mated), math.log1p(non_mated)


def _weights(sample: Sample, degraded_weight: float) -> Tensor:
    """Within each class, the degraded pairs together have this share of the weight."""
    weights = torch.zeros(len(sample.mated))
    for share, kind in ((1 - degraded_weight, sample.original), (degraded_weight, ~sample.original)):
        for chosen in (kind & sample.mated, kind & ~sample.mated):
            weights[chosen] = share / max(1, count(chosen))
    return weights


def fit_calibrator(sample: Sample, recipe: Recipe) -> tuple[Calibrator, Tensor]:
    """The calibrator, and each pair's log likelihood ratio from one that was fitted without the pair's fold."""
    weights = _weights(sample, recipe.degraded_weight)
    bounds = _bounds(sample)
    llr = torch.empty(len(weights))
    for number in range(FOLDS):
        held_out = sample.fold == number
        if held_out.any():
            without_them = Calibrator.fit(sample.evidence, sample.mated, weights * ~held_out, bounds, recipe.steps)
            llr[held_out] = without_them(sample.evidence.at(held_out))
    return Calibrator.fit(sample.evidence, sample.mated, weights, bounds, recipe.steps), llr
