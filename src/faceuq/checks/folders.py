"""Which folders are people, where images lie several folders deep: `person/day/image`, or `site/person/image`."""

from typing import NoReturn

import numpy as np
import pyarrow as pa

from ..errors import FaceuqError
from ..pairs.people import folder_levels, folder_paths
from ..records import Array, encode
from .sampling import SEED, Embed, members_of_several, some_of_each

# The size of a sample.
_OUTER_FOLDERS = 8
_INNER_FOLDERS = 32
_FACES_PER_FOLDER = 2

_WORKING = 2.5  # standard deviations by which one folder's scores must lie above strangers', to show anything

# How alike the inner folders of one outer folder are, from 0 for strangers to 1 for the faces of one inner folder.
_STRANGERS = 0.1
_NEARLY_STRANGERS = 0.2
_ONE_PERSON = 0.35


def _sample(outer: Array, inner: Array) -> Array | None:
    """The rows of a few faces from each of several inner folders, in several outer ones. None if there are too few."""
    rng = np.random.default_rng(SEED)
    folders = members_of_several(inner)
    by_outer: dict[int, list[Array]] = {}
    for at in rng.permutation(len(folders)):
        rows = folders[at]
        by_outer.setdefault(int(outer[rows[0]]), []).append(rows)

    # Only an outer folder with several inner ones shows how alike those are, so such folders go first.
    with_several = [inside for inside in by_outer.values() if len(inside) > 1]
    with_one = [inside for inside in by_outer.values() if len(inside) == 1]
    chosen = (with_several + with_one)[:_OUTER_FOLDERS]
    if len(chosen) < 2 or not with_several:
        return None
    sampled_folders = []
    for inside in chosen:
        sampled_folders += inside[: _INNER_FOLDERS // len(chosen)]
    return some_of_each(sampled_folders, _FACES_PER_FOLDER, rng)


def _likeness(outer: Array, inner: Array, embed: Embed | None) -> float | None:
    """How alike the inner folders of one outer folder are. None if there is no recogniser, or it cannot tell.

    `outer` and `inner` number each face's folders.
    """
    if embed is None:
        return None
    rows = _sample(outer, inner)
    if rows is None:
        return None
    units = embed(rows)
    first, second = np.triu_indices(len(rows), 1)
    scores = (units[first] * units[second]).sum(axis=1)
    is_scored = ~np.isnan(scores)
    same_outer = outer[rows[first]] == outer[rows[second]]
    same_inner = inner[rows[first]] == inner[rows[second]]

    together = scores[is_scored & same_inner]
    neighbours = scores[is_scored & same_outer & ~same_inner]
    strangers = scores[is_scored & ~same_outer]
    if not (len(together) and len(neighbours) and len(strangers)):
        return None
    gap = together.mean() - strangers.mean()
    if gap > _WORKING * strangers.std():
        return float((neighbours.mean() - strangers.mean()) / gap)
    return None


def _refuse(names: pa.Array, level: int) -> NoReturn:
    raise FaceuqError(
        f"It is not clear which folder is the person in names such as {names[0].as_py()!r}. Say so by its level, as"
        f" data.person_folder={level - 1} or data.person_folder={level}. If two levels together name a person, pass"
        f" both, as data.person_folder=[{level - 1},{level}]."
    )


def _outer_folders_are_people(likeness: float | None, looks_like_sites: bool) -> bool | None:
    """Whether each outer folder is one person, and not a site with several. None if that is not clear.

    It takes both the folders' numbers and the faces to show sites.
    """
    if likeness is None:
        return None if looks_like_sites else True
    if not looks_like_sites:
        return True if likeness > _STRANGERS else None
    if likeness > _ONE_PERSON:
        return True
    if likeness > _NEARLY_STRANGERS:
        return None
    return False


def _namesakes_are_one_person(folder_names: pa.Array, inner: Array, embed: Embed | None) -> bool | None:
    """Whether inner folders of one name, at two sites, are one person. None if that is not clear."""
    name, distinct_names = encode(folder_names)
    if len(distinct_names) == inner.max() + 1:  # no name is at two sites
        return True
    likeness = _likeness(name, inner, embed)
    if likeness is None or _NEARLY_STRANGERS < likeness < _ONE_PERSON:
        return None
    return likeness >= _ONE_PERSON


def _number_folders(levels: list[pa.Array], chosen: list[int]) -> tuple[Array, int]:
    """For each face, a number for its folders at the chosen levels together, and how many numbers there are."""
    number, paths = encode(folder_paths([levels[level - 1] for level in chosen]))
    return number, len(paths)


def find_person_folder(names: pa.Array, embed: Embed | None) -> list[int]:
    """The levels that name a person, counting from 1: the first, unless its folders each hold several people."""
    levels = folder_levels(names)
    chosen = [1]
    for level in range(2, len(levels) + 1):
        outer, outer_count = _number_folders(levels, chosen)
        inner, inner_count = _number_folders(levels, [*chosen, level])
        if inner_count in (outer_count, len(names)):  # no other grouping, or one with no mated pair
            continue

        # Sites are few and hold many people. People are many, and each has a few sittings.
        looks_like_sites = inner_count > outer_count**2
        are_people = _outer_folders_are_people(_likeness(outer, inner, embed), looks_like_sites)
        if are_people is None:
            _refuse(names, level)
        if are_people:
            break

        name_is_enough = _namesakes_are_one_person(levels[level - 1], inner, embed)
        if name_is_enough is None:
            _refuse(names, level)
        chosen = [level] if name_is_enough else [*chosen, level]
    return chosen
