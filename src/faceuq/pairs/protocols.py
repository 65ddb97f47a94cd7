"""Making pairs from people, and people from pairs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from .. import limits
from ..errors import FaceuqError, check_count
from ..records import Array, Faces, Pairs, Templates

IMPOSTORS = 30
_REDRAWS = 40


def require_people(faces: Faces) -> Array:
    if faces.person is None:
        raise FaceuqError("This needs to know who is in each image. Use data=folders, with a folder per person.")
    return faces.person


def unordered_keys(first: Array, second: Array) -> Array:
    """One number for each pair of rows, the same in either order."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def _runs(lengths: Array) -> Array:
    """0 to n - 1 for each length n, one after another."""
    return np.arange(lengths.sum(), dtype=np.int32) - np.repeat((lengths.cumsum() - lengths).astype(np.int32), lengths)


def _stranger(pick: Array, first: Array, last: Array) -> Array:
    """The place of the `pick`-th face outside the run from `first` to `last`."""
    return np.where(pick < first, pick, pick + last - first)


def _without_repeats(
    reference: Array, probe: Array, first: Array, last: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Where two faces drew each other, one draws again. If it finds no stranger left, it goes without."""
    keys = unordered_keys(reference, probe)
    taken = np.sort(keys)
    twice = taken[1:][taken[1:] == taken[:-1]]
    again = np.flatnonzero(np.isin(keys, twice) & (reference > probe))
    for _ in range(_REDRAWS):
        if not len(again):
            return reference, probe
        start, end = first[reference[again]], last[reference[again]]
        probe[again] = _stranger(rng.integers(len(first) - (end - start)), start, end)
        drawn, once = np.unique(unordered_keys(reference[again], probe[again]), return_index=True)
        places = np.searchsorted(taken, drawn)
        is_new = taken[places.clip(max=len(taken) - 1)] != drawn
        taken = np.insert(taken, places[is_new], drawn[is_new])
        again = np.delete(again, once[is_new])
    return np.delete(reference, again), np.delete(probe, again)


def make_pairs(person: Array, impostors: int | str = IMPOSTORS, seed: int = 0) -> Pairs:
    """All mated pairs, and `impostors` distinct non-mated probes per face (Huber et al.), or `"all"` of them."""
    if impostors != "all":
        check_count("data.impostors", impostors, least=0)
    total = len(person)
    order = np.argsort(person, kind="stable").astype(np.int32)
    first, last = (np.searchsorted(person[order], person[order], side) for side in ("left", "right"))
    place, strangers = np.arange(total, dtype=np.int32), total - (last - first)
    later = last - place - 1
    everyone = impostors == "all" or 2 * int(impostors) * total >= strangers.sum()
    drawn = total - last if everyone else np.minimum(int(impostors), strangers)
    limits.check_pairs(
        int(later.sum() + drawn.sum()), "Give a pair list, lower data.impostors, or use fewer faces per person."
    )
    mated = np.repeat(place, later)
    reference = np.repeat(place, drawn)
    if everyone:
        probe = last[reference] + _runs(drawn)
    else:
        # One draw from each of `drawn` equal slices of a shuffled list gives distinct probes without a loop.
        rng = np.random.default_rng(seed)
        slices, choices, nth = drawn[reference], strangers[reference], _runs(drawn).astype(np.int64)
        pick = rng.integers(nth * choices // slices, (nth + 1) * choices // slices)
        pick = (pick + rng.integers(total, size=total)[reference]) % choices
        probe = _stranger(pick, first[reference], last[reference])
        reference, probe = _without_repeats(reference, probe, first, last, rng)
    index = np.stack([np.concatenate([mated, reference]), np.concatenate([mated + 1 + _runs(later), probe])], axis=1)
    return Pairs(order[index], np.arange(len(index)) < len(mated))


def infer_people(count: int, pairs: Pairs) -> Array:
    """Faces joined by a chain of mated pairs are one person."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    reference, probe = pairs.index[pairs.mated].T
    return connected_components(
        coo_array((np.ones(len(probe), bool), (reference, probe)), (count, count)), directed=False
    )[1]


def make_sets(person: Array, size: int, seed: int = 0) -> tuple[Templates, Array]:
    """Each person's faces dealt at random into sets of `size` (the last may be smaller), and each set's person."""
    check_count("data.set_size", size)
    order = np.lexsort((np.random.default_rng(seed).random(len(person)), person))
    opens_a_set = _runs(np.bincount(person)) % size == 0
    names = pa.array([f"set {number}" for number in range(opens_a_set.sum())])
    return Templates(names, opens_a_set.cumsum() - 1, order), person[order][opens_a_set]


def deal_people(person: Array, parts: int, seed: int = 0) -> Array:
    """A part for each person number, so that the parts get about as many faces each."""
    sizes = np.bincount(person)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes))
    part = np.empty(len(sizes), dtype=np.int64)
    part[order] = np.arange(len(sizes)) % parts
    return part


def only_paired(faces: Faces, pairs: Pairs) -> tuple[Faces, Pairs]:
    """Drop the faces that no pair names."""
    used = np.zeros(len(faces), dtype=bool)
    used[pairs.index.ravel()] = True
    if used.all():
        return faces, pairs
    return faces.take(np.flatnonzero(used)), replace(pairs, index=(used.cumsum(dtype=np.int32) - 1)[pairs.index])
