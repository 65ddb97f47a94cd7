"""Nested dictionaries, such as configurations and metrics."""

from collections.abc import Iterator, Mapping
from typing import Any


def leaves(values: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value that is not itself a dictionary, after the keys that lead to it."""
    if isinstance(values, Mapping):
        for key, value in values.items():
            yield from leaves(value, (*path, str(key)))
    else:
        yield path, values
