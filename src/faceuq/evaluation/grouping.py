"""From the values of an attribute, as people type them, to groups."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..io.lines import NUMBER
from ..pairs.people import number_ids
from ..records import Array

_MOST_NUMBERS = 12  # an attribute with more distinct numbers is cut into quarters
_MOST_WORDS = 1  # among such numbers, as `unknown` is among ages
_QUARTILES = np.linspace(0, 1, 5)
_NO_VALUE = ("", "nan")


class Grouping(NamedTuple):
    """`codes` are positions in `names`, or one past them for no value."""

    codes: Array
    names: list[str]


def _quarters(numbers: Array) -> Grouping:
    edges = np.unique(np.nanquantile(numbers, _QUARTILES, method="lower"))
    names = [f"{low:g} to {high:g}" for low, high in pairwise(edges)] or [f"{edges[0]:g}"]
    quarter = np.searchsorted(edges[1:-1], numbers, side="right")
    return Grouping(np.where(np.isnan(numbers), len(names), quarter), names)


def _by_spelling(values: pa.Array) -> Grouping:
    """Spellings that differ only in letter case are one group, named as it first appears."""
    spelling, distinct = number_ids(values)
    spellings = distinct.to_pylist()
    position: dict[str, int] = {}
    names: list[str] = []
    for name in spellings:
        if name.casefold() not in _NO_VALUE and name.casefold() not in position:
            position[name.casefold()] = len(names)
            names.append(name)
    code_of_spelling = np.array([position.get(name.casefold(), len(names)) for name in spellings])
    return Grouping(code_of_spelling[spelling], names)


def group(values: pa.Array) -> Grouping:
    """A group for each distinct value, or for each quarter where the values are many numbers."""
    grouping = _by_spelling(values)
    numbers = [name.replace(",", ".") if NUMBER.fullmatch(name) else "nan" for name in grouping.names]
    words = numbers.count("nan")
    if words > _MOST_WORDS or len(numbers) - words <= _MOST_NUMBERS:
        return grouping
    number_of_code = np.array([*numbers, "nan"], float)
    return _quarters(number_of_code[grouping.codes])
