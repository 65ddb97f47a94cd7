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

# Each pattern's group is the part that is kept.
_WHOLE_NUMBER_WITH_DECIMALS = r"^(-?\d+)[.,]0+$"
_NUMBER_WITH_LEADING_ZEROS = r"^0+(\d+)$"
_LAST_FOLDER = r"(?P<folder>[^/]*)/[^/]*$"

_OWN_FOLDER = -1  # the level of the folder that holds the image, however deep it lies


def standard_ids(ids: pa.Array) -> pa.Array:
    """The ids as text in one spelling: `7.0` is `7`, and accents and spaces are each stored in one way."""
    composed = pc.utf8_normalize(ids.cast(pa.large_string()), "NFKC")
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(composed), _WHOLE_NUMBER_WITH_DECIMALS, r"\1")


def number_ids(ids: pa.Array) -> tuple[Array, pa.Array]:
    """A number for each id, equal for two spellings of one, and the ids that the numbers stand for."""
    spelling, spellings = encode(ids)
    number, distinct = encode(standard_ids(spellings))
    return number[spelling], distinct


def refuse_blanks(person: Array, people: pa.Array, source: object) -> None:
    """Stop if any face's person is an empty cell, since all such faces would count as one person."""
    is_blank = np.asarray(pc.is_in(people, _BLANKS))[person]
    if is_blank.any():
        example = people[int(person[is_blank.argmax()])].as_py()
        raise FaceuqError(
            f"In {source}, {is_blank.sum():,} faces have no person (it is {example!r})."
            " Say who they are, or remove them."
        )


def refuse_near_spellings(people: pa.Array, source: object) -> None:
    """Stop at ids such as `Ann` and `ann`, or `7` and `007`, which could be one person or two."""
    loosely_spelt = pc.replace_substring_regex(pc.utf8_lower(people), _NUMBER_WITH_LEADING_ZEROS, r"\1")
    first_alike = np.asarray(pc.index_in(loosely_spelt, loosely_spelt))
    repeats = np.flatnonzero(first_alike != np.arange(len(people)))
    if len(repeats):
        repeat = repeats[0]
        one, other = people.take([first_alike[repeat], repeat]).to_pylist()
        raise FaceuqError(
            f"In {source}, {one!r} and {other!r} could be one person or two. Spell them alike, or more differently."
        )


def folder_levels(names: pa.Array) -> list[pa.Array]:
    """The folders of each name, from the top, at each level that all names have.

    Folders that all names share, such as the way to the data set, say nothing about people and are left out.
    """
    parts = pc.split_pattern(names.cast(pa.large_string()), "/")
    depth = pc.min(pc.list_value_length(parts)).as_py() - 1  # the last part is the file
    levels = [pc.list_element(parts, level) for level in range(depth)]
    while len(levels) > 1 and pc.count_distinct(levels[0]).as_py() == 1:
        del levels[0]
    return levels


def folder_paths(levels: list[pa.Array]) -> pa.Array:
    """For each name, its folders at these levels, joined by slashes."""
    return pc.binary_join_element_wise(*levels, pa.scalar("/", pa.large_string()))


def people_by_folder(faces: Faces, chosen: Sequence[int]) -> Faces:
    """The faces, each with the person that its folders at the chosen levels name together.

    Levels count from 1. Level -1 is the image's own folder.
    """
    levels = dict(enumerate(folder_levels(faces.names), start=1))
    if _OWN_FOLDER in chosen:
        levels[_OWN_FOLDER] = pc.extract_regex(faces.names.cast(pa.large_string()), _LAST_FOLDER).field("folder")
    if not all(level in levels for level in chosen):
        raise FaceuqError(f"data.person_folder must be -1, or from 1 to {max(levels)}, the depth of these folders.")
    person, people = number_ids(folder_paths([levels[level] for level in chosen]))
    refuse_near_spellings(people, "the folders' names")
    return replace(faces, person=person, people=people)
