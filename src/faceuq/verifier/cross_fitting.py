"""Fitting so that nothing is judged on the people that it learned from."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.kernels import count
from ..errors import FaceuqError
from ..metrics.functional.intervals import SharedPeople
from ..pairs.protocols import IMPOSTORS, deal_people
from ..pairs.table import PairTable
from ..records import Array, present
from .calibrator import Calibrator
from .evidence import table_evidence
from .recipe import FOLDS, LEAST_PEOPLE, Recipe
from .sampling import Kind, Sample, describe_pairs, draw_pairs, with_degraded
from .set_sampling import sample_sets
from .stage_probe import StageProbe
from .views import Views

_NON_MATED = 4_500_000  # pairs that are drawn in all, where there are faces enough: a search needs very low rates
_RESEMBLANCE_GAIN = 2  # on the logarithm of a pair's weight
_CAMERAS_PER_EFFORT = 250  # a larger calibrator would learn fewer cameras by heart, and misjudge a new one
_MOST_EFFORT = 3
_LEAST_PEOPLE_WITH_SETS = 30
_FAMILIAR = 0.999  # of held-out faces lie within the limit of novelty ...
_MARGIN = 1.2  # ... before it is raised by this factor


class CrossFitted(NamedTuple):
    """The calibrator of all pairs, and what those that each left out a fold showed."""

    calibrator: Calibrator
    of_folds: list[Calibrator]
    llr: Tensor  # of each pair, from the one that left out its fold


class Sampled(NamedTuple):
    """What the probes of the folds made of the people that they did not see."""

    faces: Sample
    sets: Sample | None  # None if too few people have enough faces
    novelty_limit: float  # up to which a face is familiar


def deal_folds(person: Array, seed: int) -> Tensor:
    """A fold for each person number, so that the folds get about as many of these entries each."""
    return torch.from_numpy(deal_people(person, FOLDS, seed))


def _check_mated_people(with_a_mate: Tensor) -> None:
    """`with_a_mate` holds the person numbers of the mated pairs."""
    mated_people = len(with_a_mate.unique())
    if mated_people < LEAST_PEOPLE:
        raise FaceuqError(
            f"A verifier needs at least {LEAST_PEOPLE} people with two or more different images each, and there are"
            f" {mated_people}."
        )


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
        _check_mated_people(people[mated])
        # People are dealt by their number of mated pairs. The highest number is added so that everyone gets a fold.
        dealt = torch.cat([people[mated].flatten(), people.max()[None]])
        fold = deal_folds(dealt.numpy(), seed)[people[:, 0]]
    kind = torch.full_like(mated, Kind.AS_GIVEN, dtype=torch.int8)
    return Sample(evidence.at(known), mated, people, fold, kind, resemblance=torch.zeros(len(mated)))


def _held_out_folds(views: Views) -> list[tuple[int, int]]:
    """Each fold by itself. A list also has pairs across two folds, whose probe must have seen neither."""
    alone = [(number, number) for number in range(FOLDS)]
    if views.listed is None:
        return alone
    index, _ = views.listed
    combinations = views.fold[index].sort(dim=1).values.unique(dim=0)
    return alone + [(low, high) for low, high in combinations.tolist() if low != high]


def sample_from_views(views: Views, recipe: Recipe, seed: int) -> Sampled:
    """Pairs, each described by a probe from the folds that it has no face in."""
    mated_index, _ = views.pairs(0)
    _check_mated_people(views.person[mated_index[:, 0]])
    impostors = max(IMPOSTORS, _NON_MATED // len(views.person))

    parts, parts_of_sets, novelties = [], [], []
    for low, high in _held_out_folds(views):
        held_out = (views.fold == low) | (views.fold == high)
        probe = StageProbe.fit(views[~held_out], recipe.steps, recipe.appearance)
        own = views[held_out]
        if low == high:
            drawn = draw_pairs(own, impostors, seed)
        else:  # the pairs within either fold have had their turn
            index, mated = own.pairs(impostors, seed)
            across = own.fold[index[:, 0]] != own.fold[index[:, 1]]
            drawn = with_degraded(own, index[across], mated[across])
        part, descriptors = describe_pairs(probe, own, drawn)
        parts.append(part)
        novelties.append(probe.novelty(descriptors).clone())
        if low == high:
            parts_of_sets += sample_sets(probe, own, descriptors, seed)
    familiar = float(torch.cat(novelties).quantile(_FAMILIAR, interpolation="higher"))
    return Sampled(Sample.joined(parts), _if_enough_people(parts_of_sets), _MARGIN * familiar)


def _if_enough_people(parts: list[Sample]) -> Sample | None:
    if not parts:
        return None
    sample = Sample.joined(parts)
    return sample if len(present(sample.people).unique()) >= _LEAST_PEOPLE_WITH_SETS else None


def _independent_pairs(sample: Sample, chosen: Tensor) -> int:
    return count(chosen) if sample.people is None else SharedPeople(sample.people[chosen]).couples


def _to_one_digit(number: int) -> int:
    """Rounded down, so that the bounds read plainly and another seed seldom moves them."""
    unit = 10 ** (len(str(number)) - 1)
    return number // unit * unit


def _bounds(sample: Sample) -> tuple[float, float]:
    """n independent pairs of a class, none of them misleading, cannot show a likelihood ratio beyond about n."""
    as_given = sample.kind == Kind.AS_GIVEN
    mated = _independent_pairs(sample, sample.mated & as_given)
    non_mated = _independent_pairs(sample, ~sample.mated & as_given)
    return -math.log(_to_one_digit(mated + 1)), math.log(_to_one_digit(non_mated + 1))


def _weights(sample: Sample, recipe: Recipe) -> Tensor:
    """Within each class, the pairs of each kind together have the share that the recipe gives them."""
    shares = {
        Kind.AS_GIVEN: 1 - recipe.degraded_weight,
        Kind.DEGRADED: recipe.degraded_weight,
        Kind.ONE_CAMERA: recipe.camera_weight,
    }
    # A simulated camera takes people from anywhere, on any day. Those before a real one resemble each other more.
    is_at_one_camera = sample.kind == Kind.ONE_CAMERA
    weights = torch.exp(_RESEMBLANCE_GAIN * sample.resemblance * is_at_one_camera)
    for kind, share in shares.items():
        is_of_kind = sample.kind == kind
        for chosen in (is_of_kind & sample.mated, is_of_kind & ~sample.mated):
            weights[chosen] *= share / weights[chosen].sum()
    return weights


def fit_calibrator(sample: Sample, recipe: Recipe) -> CrossFitted:
    """Fit a calibrator without each fold, and then one on all."""
    weights = _weights(sample, recipe)
    effort = min(1 + sample.cameras // _CAMERAS_PER_EFFORT, _MOST_EFFORT)
    fit = partial(
        Calibrator.fit, sample.evidence, sample.mated, bounds=_bounds(sample), steps=recipe.steps, effort=effort
    )
    llr = torch.empty(len(weights))
    of_folds = []
    for number in range(FOLDS):
        held_out = sample.fold == number
        if held_out.any():
            without_them = fit(weights * ~held_out)
            llr[held_out] = without_them(sample.evidence.at(held_out))
            of_folds.append(without_them)
    return CrossFitted(fit(weights), of_folds, llr)


def calibrate_sets(calibrator: Calibrator, sets: Sample, recipe: Recipe) -> None:
    """Teach a calibrator the pairs of sets, whose kinds are weighted as those of faces are."""
    calibrator.fit_sets(sets.evidence, sets.mated, _weights(sets, recipe), recipe.steps)
