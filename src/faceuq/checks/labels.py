"""Whether each person is one person, once all faces have been measured."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..errors import FaceuqError
from ..pairs.protocols import require_people
from ..pairs.table import PairTable
from ..records import Array, Faces
from .population import Population
from .sampling import SEED, members, members_of_several, some_of_each

ESCAPE = "If the input is right as it is, pass check_inputs=false."

_MOST_PEOPLE = 150  # in a sample
_MOST_FACES = 60  # of each person in it
_LEAST_FACES = 4  # of a person, to make two groups of two
_LEAST_GROUP = 0.1  # of a person's faces: a smaller group may be one extreme pose, taken twice
_LEAST_IN_A_CROWD = 8  # faces that match only by chance, to call them different people's
_LEAST_PEOPLE = 4  # to say that one of them matches a person far better than the rest do
_MATERIAL = 0.02  # of the mated pairs: a public data set has a wrong label here and there, which moves no figure
_MATERIAL_NON_MATED = 2.5e-4  # of those pairs: a quarter of the false matches that the usual threshold allows
_CLOSEST_PAIRS = 10  # non-mated pairs whose images are compared

# Standard scores: standard deviations above the mean score of strangers.
_CHANCE = 0.5
_STRANGERS = 1.5
_DOUBTFUL = 3.0
_SAME = 5.5
_DISTINCT = 2.0  # a group's own score above its best to any outsider. Poor faces resemble all other poor faces.


def _each_pair(scores: Array) -> Array:
    """The score of each pair once, from the square matrix of them all."""
    return squareform(scores, checks=False)


class _Person:
    """A sample of one person's faces, at these places of the population, with the standard scores between them."""

    def __init__(self, population: Population, who: int, places: Array) -> None:
        self._population = population
        self.who = who
        self.places = places
        units = population.units[places]
        self._scores = population.standard(units @ units.T)
        self._pair_scores = _each_pair(self._scores)
        self.median = float(np.median(self._pair_scores))

    @property
    def is_a_crowd(self) -> bool:
        """Whether the faces are many, and match each other no better than strangers' do."""
        return len(self.places) >= _LEAST_IN_A_CROWD and self.median < _CHANCE

    def least_alike(self) -> list[int]:
        """The places of the two faces with the lowest score."""
        first, second = np.unravel_index(self._scores.argmin(), self._scores.shape)
        return [int(self.places[first]), int(self.places[second])]

    def separate_groups(self, cut: float) -> list[int]:
        """The place of one face from each group that matches itself and nobody else, if there are several such groups.

        Between groups, mean scores are under `cut`.
        """
        if self._pair_scores.min() > cut:
            return []
        top = max(self._scores.max(), cut)  # clustering takes distances, so scores are counted down from here
        tree = linkage(top - self._pair_scores, "average")
        groups = members_of_several(fcluster(tree, top - cut, "distance"))
        groups = [group for group in groups if len(group) >= _LEAST_GROUP * len(self.places)]
        if len(groups) < 2:
            return []
        leaders = [int(self.places[group[0]]) for group in groups if self._is_distinct(group)]
        return leaders if len(leaders) > 1 else []

    def _is_distinct(self, group: Array) -> bool:
        """Whether these faces of the sample match each other far better than they match any other person's face."""
        population = self._population
        own_score = _each_pair(self._scores[np.ix_(group, group)]).mean()
        others = population.outsiders[population.person[population.outsiders] != self.who]
        centre = population.units[self.places[group]].mean(axis=0)
        best_to_others = population.standard(population.units[others] @ centre).max()
        return bool(own_score - best_to_others > _DISTINCT)


def _sample(population: Population) -> list[_Person]:
    """The people with most faces, who have most of the mated pairs."""
    rng = np.random.default_rng(SEED)
    largest_first = sorted(members(population.person), key=len, reverse=True)
    people = []
    for places in largest_first[:_MOST_PEOPLE]:
        if len(places) >= _LEAST_FACES:
            who = int(population.person[places[0]])
            people.append(_Person(population, who, some_of_each([places], _MOST_FACES, rng)))
    return people


def _split_people(people: list[_Person]) -> dict[int, list[int]]:
    """The people whose faces fall into groups of strangers, each with the place of one face from every group."""
    split = {}
    for person in people:
        leaders = person.separate_groups(_STRANGERS)
        if leaders:
            split[person.who] = leaders
    if not split:
        return {}
    # In hard data, one person's sittings are unlike in every degree. Wrong labels leave no middle ground.
    doubtful = [person for person in people if person.separate_groups(_DOUBTFUL)]
    if len(split) <= len(doubtful) / 2:
        return {}
    return split


def _mixed_people(people: list[_Person]) -> dict[int, list[int]]:
    """The people whose faces show more than one person, each with the places of at least two faces that differ."""
    mixed = _split_people(people)
    recognizer_works = np.median([person.median for person in people]) > _DOUBTFUL
    if recognizer_works:
        for person in people:
            if person.is_a_crowd and person.who not in mixed:
                mixed[person.who] = person.least_alike()
    return mixed


def _refuse_mixed_people(population: Population) -> None:
    """Stop if enough of the mated pairs are of people whose faces show more than one person."""
    people = _sample(population)
    if not people:
        return
    mixed = _mixed_people(people)
    mated_pairs = population.sizes * (population.sizes - 1) // 2
    if not mixed or mated_pairs[list(mixed)].sum() < _MATERIAL * mated_pairs.sum():
        return
    worst = max(mixed, key=lambda who: mated_pairs[who])
    one, other = (population.name(place) for place in mixed[worst][:2])
    name = population.person_name(worst)
    more = f" So do {len(mixed) - 1:,} more." if len(mixed) > 1 else ""
    raise FaceuqError(
        f"The faces of {name!r} show more than one person, such as {one} and {other}.{more} Give each person a folder"
        f" or an id of their own. {ESCAPE}"
    )


def _scores_to_other_people(population: Population, sample: Array) -> Array:
    """(sample, people): the mean standard score between two people's faces, or -inf for a person and themselves."""
    centres = population.sums / population.sizes.clip(min=1)[:, None]
    scores = population.standard(centres[sample] @ centres.T)
    scores[np.arange(len(sample)), sample] = -np.inf
    return scores


def _refuse_doubled_people(population: Population) -> None:
    """Stop if enough of the non-mated pairs are between two names of one person."""
    sizes = population.sizes
    sample = np.random.default_rng(SEED).permutation(np.flatnonzero(sizes > 1))[:_MOST_PEOPLE]
    if np.count_nonzero(sizes) < _LEAST_PEOPLE or not len(sample):
        return
    scores = _scores_to_other_people(population, sample)
    closest = scores.argmax(axis=1)
    runner_up, best = np.partition(scores, -2, axis=1)[:, -2:].T
    is_doubled = (best > _SAME) & (best - runner_up > _DISTINCT)

    # Both count each pair from either side.
    spoilt_pairs = (sizes[sample] * sizes[closest])[is_doubled].sum()
    non_mated_pairs = (sizes[sample] * (sizes.sum() - sizes[sample])).sum()
    if spoilt_pairs > _MATERIAL_NON_MATED * non_mated_pairs:
        clearest = int(np.where(is_doubled, best, -np.inf).argmax())
        one, other = sorted(population.person_name(int(who)) for who in (sample[clearest], closest[clearest]))
        raise FaceuqError(
            f"{one!r} and {other!r} seem to be one person, whose pairs would count as false matches. Give each person"
            f" one folder or id. {ESCAPE}"
        )


def _refuse_copy(faces: Faces, first: int, second: int) -> None:
    """Stop at these two rows, which are one photograph under two people.

    They are let pass if neither person has another image, since their own pair is then the only one that they spoil.
    """
    copies = [first, second]
    person = require_people(faces)
    faces_of_both = np.isin(person, person[copies]).sum()
    if faces_of_both > len(copies):
        one, other = faces.names.take(copies).to_pylist()
        raise FaceuqError(
            f"{one} and {other} are the same photograph, under two people. Remove the wrong one, or join the two"
            f" people. {ESCAPE}"
        )


def _refuse_shared_files(faces: Faces, photo: Array, rows: Array) -> None:
    """Stop if two people have the same file among these rows, by its hash."""
    person = require_people(faces)
    by_hash = rows[np.argsort(photo[rows], kind="stable")]
    first, second = by_hash[:-1], by_hash[1:]
    is_shared = (photo[first] == photo[second]) & (person[first] != person[second])
    for at in np.flatnonzero(is_shared):
        _refuse_copy(faces, first[at], second[at])


def check_people(population: Population, photo: Array | None) -> None:
    """Stop unless names and people correspond one to one. `photo` is each file's hash."""
    if photo is not None:
        _refuse_shared_files(population.faces, photo, population.rows)
    if population.has_a_scale:
        _refuse_mixed_people(population)
        _refuse_doubled_people(population)


def refuse_shared_photographs(pairs: PairTable, are_copies: Callable[[int, int], bool]) -> None:
    """Stop if one of the highest non-mated scores is between two copies of a photograph."""
    non_mated_scores = pairs.scores.masked_fill(pairs.mated, -torch.inf)
    closest = non_mated_scores.topk(min(_CLOSEST_PAIRS, len(pairs))).indices
    for row in closest.tolist():
        first, second = pairs.index[row].tolist()
        if not pairs.mated[row] and are_copies(first, second):
            _refuse_copy(pairs.sides, first, second)
