"""Search protocols, and what the searches against one gallery come to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ..errors import FaceuqError, check_count
from ..limits import check_pairs
from ..records import Array, Pairs, Searches


def _sorted_order(names: pa.Array) -> Array:
    """Names that are all whole numbers are sorted as numbers."""
    are_numbers = pc.all(pc.match_substring_regex(names, r"^\d{1,18}$")).as_py()
    return np.asarray(pc.sort_indices(names.cast(pa.int64()) if are_numbers else names), np.int64)


def make_searches(person: Array, people: pa.Array | None, names: pa.Array | None) -> Searches:
    """Enrol the first face of every second person, both in sorted order, and search with all the others."""
    faces_in_order = np.arange(len(person)) if names is None else _sorted_order(names)
    people_in_order = np.unique(person) if people is None else _sorted_order(people)
    numbers, first = np.unique(person[faces_in_order], return_index=True)
    enrolled = people_in_order[np.isin(people_in_order, numbers)][::2]
    gallery = faces_in_order[first[np.searchsorted(numbers, enrolled)]]
    return Searches((gallery,), probes=np.setdiff1d(faces_in_order, gallery))


def own_places(gallery: Array, probes: Array, person: Array) -> Array:
    """For each probe, the place of its own person in the gallery, or -1."""
    if len(np.unique(person[gallery])) < len(gallery):
        raise FaceuqError("A gallery holds one person twice, so a search there has no one right answer.")
    place_of_person = np.full(person.max() + 1, -1)
    place_of_person[person[gallery]] = np.arange(len(gallery))
    return place_of_person[person[probes]]


def sample_of_comparisons(searches: Searches, person: Array, impostors: int | str, seed: int) -> Pairs:
    """Each probe with its own person in each gallery, and with `impostors` others who follow each other there."""
    if impostors != "all":
        check_count("data.impostors", impostors, least=0)
    rng = np.random.default_rng(seed)
    parts = []
    for gallery in searches.galleries:
        own = own_places(gallery, searches.probes, person)
        parts.append(np.stack([gallery[own], searches.probes], axis=1)[own >= 0])
        count = len(gallery) if impostors == "all" else min(int(impostors), len(gallery))
        check_pairs(count * len(own), "Lower data.impostors, which the searches themselves do not depend on.")
        places = (rng.integers(len(gallery), size=(len(own), 1)) + np.arange(count)) % len(gallery)
        probes = np.broadcast_to(searches.probes[:, None], places.shape)
        parts.append(np.stack([gallery[places], probes], axis=2)[places != own[:, None]])
    index = np.concatenate(parts).astype(np.int32)
    return Pairs(index, mated=person[index[:, 0]] == person[index[:, 1]])


class Ranked(NamedTuple):
    """Some searches, with their candidates in one order."""

    top: Tensor  # the top candidate's value
    rank: Tensor  # of the probe's own person, from 1; 0 if they are not enrolled

    @classmethod
    def of(cls, values: Tensor, own: Tensor) -> "Ranked":
        """From a row of values for each search, and its own person's place there or -1. A tie counts against them."""
        own_values = values.gather(1, own.clamp(min=0)[:, None])
        return cls(values.amax(1), (values >= own_values).sum(1) * (own >= 0))

    @classmethod
    def joined(cls, parts: "list[Ranked]") -> "Ranked":
        """The searches of all parts, in turn."""
        return cls(*(torch.cat(pieces) for pieces in zip(*parts, strict=True)))


@dataclass(frozen=True)
class JudgedSearches:
    """What a verifier makes of them."""

    ranked: Ranked  # by the log odds of each candidate
    action: Tensor
    prior: float  # the share of the searches that are mated
    max_fpir: float
    unsupported: str | None  # why the policy never accepts


@dataclass(frozen=True)
class SearchTable:
    """The searches against one gallery."""

    size: int
    probes: Array  # rows of the pair table's sides
    by_score: Ranked
    judged: JudgedSearches | None
