"""Making pairs from people, and people from pairs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from torch import Tensor

from .. import limits
from ..errors import FaceuqError, check_count
from ..records import Array, Faces, Pairs, Templates

IMPOSTORS = 30  # non-mated probes per face, unless another number is given
_REDRAWS = 40  # tries at a new probe for a repeated pair, before it is given up
_ROW_BITS = 32  # a row number fits in half of an int64


def require_people(faces: Faces) -> Array:
    """Each face's person number. Faces whose people are not known are refused."""
    if faces.person is None:
        raise FaceuqError("This needs to know who is in each image. Use data=folders, with a folder per person.")
    return faces.person


def different_photographs[Column: (Array, Tensor)](photo: Column, index: Column) -> Column:
    """For each pair, whether its faces come from two photographs, and not from copies of one.

    `photo` has a number for each face that copies share, such as a hash. `index` holds (n, 2) rows of faces.
    """
    return photo[index[:, 0]] != photo[index[:, 1]]


def unordered_keys(first: Array, second: Array) -> Array:
    """One number for each pair of rows, the same in either order."""
    return (np.minimum(first, second).astype(np.int64) << _ROW_BITS) | np.maximum(first, second)


def _count_up(lengths: Array) -> Array:
    """0 to n - 1 for each length n, one after another: lengths 2 and 3 give 0, 1, 0, 1, 2."""
    starts = (lengths.cumsum() - lengths).astype(np.int32)
    return np.arange(lengths.sum(), dtype=np.int32) - np.repeat(starts, lengths)


class _Lineup:
    """The faces in a row, with each person's side by side. Pairs are made between places in the row.

    Every array has one entry for each place.
    """

    def __init__(self, person: Array) -> None:
        self.size = len(person)
        self.places = np.arange(self.size, dtype=np.int32)
        self.face = np.argsort(person, kind="stable").astype(np.int32)
        lined_up = person[self.face]
        self.start = np.searchsorted(lined_up, lined_up, "left")  # the person's first place
        self.end = np.searchsorted(lined_up, lined_up, "right")  # the place after the person's last
        self.strangers = self.size - (self.end - self.start)  # how many faces are other people's
        self.later_mates = self.end - self.places - 1
        self.later_strangers = self.size - self.end

    def stranger(self, reference: Array, pick: Array) -> Array:
        """The place of each reference's `pick`-th stranger, counting from 0 along the row."""
        start = self.start[reference]
        return np.where(pick < start, pick, pick + self.end[reference] - start)

    def mated_pairs(self) -> tuple[Array, Array]:
        """The references and the probes of all mated pairs."""
        reference = np.repeat(self.places, self.later_mates)
        return reference, reference + 1 + _count_up(self.later_mates)

    def non_mated_pairs(self) -> tuple[Array, Array]:
        """The references and the probes of all non-mated pairs."""
        reference = np.repeat(self.places, self.later_strangers)
        return reference, self.end[reference] + _count_up(self.later_strangers)


def _draw_non_mated(lineup: _Lineup, per_face: Array, seed: int) -> tuple[Array, Array]:
    """The references and the probes of distinct non-mated pairs. Each place is the reference of `per_face`."""
    rng = np.random.default_rng(seed)
    reference = np.repeat(lineup.places, per_face)
    # A face's strangers are cut into equal slices. One draw from each gives distinct probes without a loop.
    strangers = lineup.strangers[reference]
    slices = per_face[reference]
    nth_slice = _count_up(per_face).astype(np.int64)
    pick = rng.integers(nth_slice * strangers // slices, (nth_slice + 1) * strangers // slices)
    # Each face's slices begin at a random stranger, so that any two strangers can be drawn together.
    rotation = rng.integers(lineup.size, size=lineup.size)
    pick = (pick + rotation[reference]) % strangers
    return _without_repeats(lineup, reference, lineup.stranger(reference, pick), rng)


def _without_repeats(lineup: _Lineup, reference: Array, probe: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Where two faces drew each other, the later one draws again. If it finds no stranger left, it goes without."""
    keys = unordered_keys(reference, probe)
    taken = np.sort(keys)
    taken_twice = taken[1:][taken[1:] == taken[:-1]]
    pending = np.flatnonzero(np.isin(keys, taken_twice) & (reference > probe))
    for _ in range(_REDRAWS):
        if not len(pending):
            return reference, probe
        drawers = reference[pending]
        probe[pending] = lineup.stranger(drawers, rng.integers(lineup.strangers[drawers]))
        drawn, first_to_draw = np.unique(unordered_keys(drawers, probe[pending]), return_index=True)
        places = np.searchsorted(taken, drawn)
        is_new = taken[places.clip(max=len(taken) - 1)] != drawn
        taken = np.insert(taken, places[is_new], drawn[is_new])
        pending = np.delete(pending, first_to_draw[is_new])
    return np.delete(reference, pending), np.delete(probe, pending)


def make_pairs(person: Array, impostors: int | str = IMPOSTORS, seed: int = 0) -> Pairs:
    """All mated pairs, and `impostors` distinct non-mated probes per face (Huber et al.), or `"all"` of them."""
    if impostors != "all":
        check_count("data.impostors", impostors, least=0)
    lineup = _Lineup(person)
    non_mated_pairs = lineup.later_strangers.sum()
    takes_all = impostors == "all" or int(impostors) * lineup.size >= non_mated_pairs
    per_face = lineup.later_strangers if takes_all else np.minimum(int(impostors), lineup.strangers)
    mated_count = int(lineup.later_mates.sum())
    limits.check_pairs(
        mated_count + int(per_face.sum()), "Give a pair list, lower data.impostors, or use fewer faces per person."
    )
    non_mated = lineup.non_mated_pairs() if takes_all else _draw_non_mated(lineup, per_face, seed)
    index = _stacked(lineup.mated_pairs(), non_mated)
    return Pairs(lineup.face[index], mated=np.arange(len(index)) < mated_count)


def _stacked(*lists: tuple[Array, Array]) -> Array:
    """One (n, 2) index, from lists of pairs that are each given as their references and their probes."""
    references, probes = zip(*lists, strict=True)
    return np.stack([np.concatenate(references), np.concatenate(probes)], axis=1)


def infer_people(count: int, pairs: Pairs) -> Array:
    """A person number for each of `count` faces. Faces joined by a chain of mated pairs are one person."""
    from scipy.sparse import coo_array  # slow to import, and few data sets need it
    from scipy.sparse.csgraph import connected_components

    reference, probe = pairs.index[pairs.mated].T
    links = coo_array((np.ones(len(probe), bool), (reference, probe)), shape=(count, count))
    _, person = connected_components(links, directed=False)
    return person


def _order_with_random_ties(keys: Array, seed: int) -> Array:
    """The order that sorts the keys, with equal ones shuffled."""
    tie_breakers = np.random.default_rng(seed).random(len(keys))
    return np.lexsort((tie_breakers, keys))


def places_in_turn(person: Array, rng: np.random.Generator) -> Array:
    """For each face, its place from 0 among its person's faces, in a random order."""
    order = np.lexsort((rng.random(len(person)), person))
    places = np.empty(len(person), np.int64)
    places[order] = _count_up(np.bincount(person))
    return places


def make_sets(person: Array, size: int, seed: int = 0) -> Templates:
    """Each person's faces dealt at random into sets of `size`. The last may be smaller."""
    check_count("data.set_size", size)
    order = _order_with_random_ties(person, seed)
    opens_a_set = _count_up(np.bincount(person)) % size == 0
    names = pa.array([f"set {number}" for number in range(opens_a_set.sum())])
    return Templates(names, template=opens_a_set.cumsum() - 1, face=order)


def people_of_sets(sets: Templates, person: Array) -> Array:
    """Each set's person, from each face's."""
    people = np.empty(len(sets.names), person.dtype)
    people[sets.template] = person[sets.face]
    return people


def deal_people(person: Array, parts: int, seed: int = 0) -> Array:
    """A part for each person number, so that the parts get about as many faces each."""
    sizes = np.bincount(person)
    largest_first = _order_with_random_ties(-sizes, seed)
    part = np.empty(len(sizes), dtype=np.int64)
    part[largest_first] = np.arange(len(sizes)) % parts
    return part


def only_paired(faces: Faces, pairs: Pairs) -> tuple[Faces, Pairs]:
    """The faces that some pair names, and the same pairs with their rows numbered to match."""
    is_used = np.zeros(len(faces), dtype=bool)
    is_used[pairs.index.ravel()] = True
    if is_used.all():
        return faces, pairs
    new_row = is_used.cumsum(dtype=np.int32) - 1
    return faces.take(np.flatnonzero(is_used)), replace(pairs, index=new_row[pairs.index])
