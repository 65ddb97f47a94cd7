"""Who is who, from the ids in a table or from the folders in file names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FaceuqError
from ..records import Array, Faces, encode

# How tools write an empty cell. Letter case counts, since Nan and Na are names.
_BLANKS = pa.array(["", "nan", "NaN", "None", "null", "NULL", "NA", "N/A", "n/a", "#N/A", "<NA>"], pa.large_string())


def standard_ids(ids: pa.Array) -> pa.Array:
    """In one spelling: `7.0` is `7`, and accents and spaces are each stored in one way."""
    composed = pc.utf8_trim_whitespace(pc.utf8_normalize(ids.cast(pa.large_string()), "NFKC"))
    return pc.replace_substring_regex(composed, r"^(-?\d+)[.,]0+$", r"\1")


def number_ids(ids: pa.Array) -> tuple[Array, pa.Array]:
    """A number for each id, equal for two spellings of one, and the ids that the numbers stand for."""
    spelling, spellings = encode(ids)
    number, distinct = encode(standard_ids(spellings))
    return number[spelling], distinct


def refuse_blanks(person: Array, people: pa.Array, source: object) -> None:
    """Faces without a person would all count as one."""
    blank = np.asarray(pc.is_in(people, _BLANKS))[person]
    if blank.any():
        example = people[int(person[blank.argmax()])].as_py()
        raise FaceuqError(
            f"In {source}, {blank.sum():,} faces have no person (it is {example!r}). Say who they are, or remove them."
        )


def refuse_near_spellings(people: pa.Array, source: object) -> None:
    """`Ann` and `ann`, or `7` and `007`, could be one person or two."""
    loose = pc.replace_substring_regex(pc.utf8_lower(people), r"^0+(\d+)$", r"\1")
    first = np.asarray(pc.index_in(loose, loose))
    repeats = np.flatnonzero(first != np.arange(len(first)))
    if len(repeats):
        one, other = people.take([first[repeats[0]], repeats[0]]).to_pylist()
        raise FaceuqError(
            f"In {source}, {one!r} and {other!r} could be one person or two. Spell them alike, or more differently."
        )


def folder_levels(names: pa.Array) -> list[pa.Array]:
    """The folders of each name, from the top, at each level that all names have.

    Folders that all names share, such as the way to the data set, say nothing about people and are left out.
    """
    parts = pc.split_pattern(names.cast(pa.large_string()), "/")
    depth = pc.min(pc.list_value_length(parts)).as_py() - 1
    levels = [pc.list_element(parts, level) for level in range(depth)]
    while len(levels) > 1 and pc.count_distinct(levels[0]).as_py() == 1:
        del levels[0]
    return levels


def folder_paths(levels: list[pa.Array]) -> pa.Array:
    """These levels, joined again."""
    return pc.binary_join_element_wise(*levels, pa.scalar("/", pa.large_string()))


def people_by_folder(faces: Faces, chosen: Sequence[int]) -> Faces:
    """A person is the folders at these levels together, counting from 1. Level -1 is the image's own folder."""
    levels = dict(enumerate(folder_levels(faces.names), start=1))
    if -1 in chosen:
        levels[-1] = pc.extract_regex(faces.names.cast(pa.large_string()), r"(?P<own>[^/]*)/[^/]*$").field("own")
    if not all(level in levels for level in chosen):
        raise FaceuqError(f"data.person_folder must be -1, or from 1 to {max(levels)}, the depth of these folders.")
    person, people = number_ids(folder_paths([levels[level] for level in chosen]))
    refuse_near_spellings(people, "the folders' names")
    return replace(faces, person=person, people=people)
