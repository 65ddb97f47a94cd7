"""Which folders are people, where images lie several folders deep: `person/day/image`, or `site/person/image`."""

from typing import NoReturn

import numpy as np
import pyarrow as pa

from ..errors import FaceuqError
from ..pairs.people import folder_levels, folder_paths
from ..records import Array, encode
from .sampling import SEED, Embed, members, some_of_each

_OUTER, _INNER = 8, 32  # folders in a sample, with two faces from each inner one
_WORKING = 2.5  # standard deviations by which one folder's scores must lie above strangers', to show anything

# How alike the inner folders of one outer folder are, from 0 for strangers to 1 for the faces of one inner folder.
_STRANGERS, _NEARLY_STRANGERS, _ONE_PERSON = 0.1, 0.2, 0.35


def _likeness(outer: Array, inner: Array, embed: Embed | None) -> float | None:
    """None if there is no recogniser, or it cannot tell."""
    if embed is None:
        return None
    rng = np.random.default_rng(SEED)
    folders = [rows for rows in members(inner) if len(rows) > 1]
    within: dict[int, list[Array]] = {}
    for at in rng.permutation(len(folders)):
        within.setdefault(int(outer[folders[at][0]]), []).append(folders[at])
    chosen = sorted(within.values(), key=lambda inside: len(inside) < 2)[:_OUTER]
    if len(chosen) < 2 or len(chosen[0]) < 2:
        return None
    rows = some_of_each([folder for inside in chosen for folder in inside[: _INNER // len(chosen)]], 2, rng)
    units = embed(rows)
    first, second = np.triu_indices(len(rows), 1)
    scores = (units[first] * units[second]).sum(axis=1)
    same_outer, same_inner = (group[rows[first]] == group[rows[second]] for group in (outer, inner))
    kinds = [scores[kind & ~np.isnan(scores)] for kind in (same_inner, same_outer & ~same_inner, ~same_outer)]
    if not all(map(len, kinds)):
        return None
    together, apart, strangers = kinds
    gap = together.mean() - strangers.mean()
    return float((apart.mean() - strangers.mean()) / gap) if gap > _WORKING * strangers.std() else None


def _refuse(names: pa.Array, level: int) -> NoReturn:
    raise FaceuqError(
        f"It is not clear which folder is the person in names such as {names[0].as_py()!r}. Say so by its level, as"
        f" data.person_folder={level - 1} or data.person_folder={level}. If two levels together name a person, pass"
        f" both, as data.person_folder=[{level - 1},{level}]."
    )


def find_person_folder(names: pa.Array, embed: Embed | None) -> list[int]:
    """The levels that name a person, counting from 1: the first, unless its folders each hold several people."""
    levels, chosen = folder_levels(names), [1]
    for level in range(2, len(levels) + 1):
        outer, outer_names = encode(folder_paths([levels[at - 1] for at in chosen]))
        inner, inner_names = encode(folder_paths([levels[at - 1] for at in (*chosen, level)]))
        if len(inner_names) in (len(outer_names), len(names)):  # no other grouping, or one with no mated pair
            continue
        likeness = _likeness(outer, inner, embed)
        # Sites are few and hold many people. People are many, and each has a few sittings.
        looks_like_sites = len(inner_names) > len(outer_names) ** 2
        if likeness is None and not looks_like_sites:
            break
        if likeness is not None and likeness > (_ONE_PERSON if looks_like_sites else _STRANGERS):
            break
        if likeness is None or likeness > _NEARLY_STRANGERS or not looks_like_sites:
            _refuse(names, level)

        # One name at two sites may be one person or two.
        by_name, distinct = encode(levels[level - 1])
        likeness = 1.0 if len(distinct) == len(inner_names) else _likeness(by_name, inner, embed)
        if likeness is None or _NEARLY_STRANGERS < likeness < _ONE_PERSON:
            _refuse(names, level)
        chosen = [level] if likeness >= _ONE_PERSON else [*chosen, level]
    return chosen
