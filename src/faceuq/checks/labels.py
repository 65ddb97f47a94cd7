"""Whether each person is one person, once all faces have been measured."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..errors import FaceuqError
from ..pairs.table import PairTable
from ..records import Array, Faces
from .population import Population
from .sampling import SEED, members, some_of_each

ESCAPE = "If the input is right as it is, pass check_inputs=false."

_MOST_PEOPLE, _MOST_FACES = 150, 60  # in a sample
_LEAST_FACES, _LEAST_IN_A_CROWD = 4, 8
_LEAST_PEOPLE = 4
_MATERIAL = 0.02  # of the mated pairs: a public data set has a wrong label here and there, which moves no figure
_MATERIAL_NON_MATED = 2.5e-4  # of those pairs: a quarter of the false matches that the usual threshold allows
_CLOSEST_PAIRS = 10

# Standard scores.
_CHANCE = 0.5
_STRANGERS, _DOUBTFUL = 1.5, 3.0
_SAME = 5.5
_DISTINCT = 2.0  # a group's own score above its best to any outsider. Poor faces resemble all other poor faces.


class _Person:
    """`rows` are the places of a sample of one person's faces."""

    def __init__(self, population: Population, rows: Array) -> None:
        self._population, self.rows = population, rows
        units = population.units[rows]
        self.scores = population.standard(units @ units.T)
        self._each_pair = squareform(self.scores, checks=False)

    @property
    def median(self) -> float:
        return float(np.median(self._each_pair))

    def separate_groups(self, cut: float) -> list[int]:
        """One row of each group that matches itself and nobody else, if there are several such groups.

        Between groups, mean scores are under `cut`.
        """
        if self._each_pair.min() > cut:
            return []
        top = max(self.scores.max(), cut)
        group = fcluster(linkage(top - self._each_pair, "average"), top - cut, "distance")
        if np.count_nonzero(np.bincount(group) > 1) < 2:
            return []
        leaders = [int(self.rows[inside[0]]) for inside in members(group) if self._is_distinct(inside)]
        return leaders if len(leaders) > 1 else []

    def _is_distinct(self, inside: Array) -> bool:
        if len(inside) < 2:
            return False
        population = self._population
        own = squareform(self.scores[np.ix_(inside, inside)], checks=False).mean()
        others = population.outsiders[population.person[population.outsiders] != population.person[self.rows[0]]]
        to_others = population.units[others] @ population.units[self.rows[inside]].mean(axis=0)
        return bool(own - population.standard(to_others).max() > _DISTINCT)


def _sample(population: Population) -> dict[int, _Person]:
    """The people with most faces, who have most of the mated pairs."""
    rng = np.random.default_rng(SEED)
    people = {}
    for group in sorted(members(population.person), key=len, reverse=True)[:_MOST_PEOPLE]:
        if len(group) >= _LEAST_FACES:
            people[int(population.person[group[0]])] = _Person(population, some_of_each([group], _MOST_FACES, rng))
    return people


def _refuse_mixed_people(population: Population) -> None:
    """Stop if enough of the mated pairs are of people whose faces show more than one person."""
    people = _sample(population)
    if not people:
        return
    split = {who: groups for who, each in people.items() if (groups := each.separate_groups(_STRANGERS))}
    # In hard data, one person's sittings are unlike in every degree. Wrong labels leave no middle ground.
    if split and 2 * len(split) <= sum(bool(each.separate_groups(_DOUBTFUL)) for each in people.values()):
        split = {}
    if np.median([each.median for each in people.values()]) > _DOUBTFUL:  # the recogniser works on most people
        for who, each in people.items():
            if len(each.rows) >= _LEAST_IN_A_CROWD and each.median < _CHANCE:
                least_alike = np.unravel_index(each.scores.argmin(), each.scores.shape)
                split.setdefault(who, each.rows[list(least_alike)].tolist())
    pairs = population.sizes * (population.sizes - 1) // 2
    if not split or pairs[list(split)].sum() < _MATERIAL * pairs.sum():
        return
    worst = max(split, key=lambda who: pairs[who])
    one, other = map(population.name, split[worst][:2])
    name = population.person_name(worst)
    more = f" So do {len(split) - 1:,} more." if len(split) > 1 else ""
    raise FaceuqError(
        f"The faces of {name!r} show more than one person, such as {one} and {other}.{more} Give each person a folder"
        f" or an id of their own. {ESCAPE}"
    )


def _refuse_doubled_people(population: Population) -> None:
    """Stop if enough of the non-mated pairs are between two names of one person."""
    sizes = population.sizes
    people = np.flatnonzero(sizes)
    sample = np.random.default_rng(SEED).permutation(people[sizes[people] > 1])[:_MOST_PEOPLE]
    if len(people) < _LEAST_PEOPLE or not len(sample):
        return
    means = population.sums / sizes.clip(min=1)[:, None]
    scores = population.standard(means[sample] @ means.T)
    scores[np.arange(len(sample)), sample] = -np.inf
    runner_up, best = np.partition(scores, -2, axis=1)[:, -2:].T
    double = scores.argmax(axis=1)
    doubled = (best > _SAME) & (best - runner_up > _DISTINCT)
    # Both count each pair from either side.
    spoilt = (sizes[sample] * sizes[double])[doubled].sum()
    if spoilt > _MATERIAL_NON_MATED * (sizes[sample] * (sizes.sum() - sizes[sample])).sum():
        clearest = int(np.where(doubled, best, -np.inf).argmax())
        one, other = sorted(population.person_name(int(who)) for who in (sample[clearest], double[clearest]))
        raise FaceuqError(
            f"{one!r} and {other!r} seem to be one person, whose pairs would count as false matches. Give each person"
            f" one folder or id. {ESCAPE}"
        )


def _refuse_copy(faces: Faces, first: int, second: int) -> None:
    """Unless neither person has another image: the copy's own pair is then the only one that it spoils."""
    assert faces.person is not None
    if np.isin(faces.person, faces.person[[first, second]]).sum() > 2:
        one, other = faces.names.take([first, second]).to_pylist()
        raise FaceuqError(
            f"{one} and {other} are the same photograph, under two people. Remove the wrong one, or join the two"
            f" people. {ESCAPE}"
        )


def _refuse_shared_files(faces: Faces, photo: Array, rows: Array) -> None:
    """Stop if two people have the same file among these rows, by its hash."""
    assert faces.person is not None
    rows = rows[np.argsort(photo[rows], kind="stable")]
    first, second = rows[:-1], rows[1:]
    for at in np.flatnonzero((photo[first] == photo[second]) & (faces.person[first] != faces.person[second])):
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
    non_mated = pairs.scores.masked_fill(pairs.mated, -torch.inf)
    for row in non_mated.topk(min(_CLOSEST_PAIRS, len(pairs))).indices.tolist():
        first, second = pairs.index[row].tolist()
        if not pairs.mated[row] and are_copies(first, second):
            _refuse_copy(pairs.sides, first, second)
