"""Faces in order of quality."""

from typing import NamedTuple

import numpy as np

from ..records import Array


class Ranking(NamedTuple):
    """The rows that have a quality, best first, and for each whether it is its person's best."""

    rows: Array
    is_best: Array


def rank_faces(quality: Array, person: Array | None = None) -> Ranking:
    """Ties keep their order, and a face whose quality is NaN is left out."""
    known = int((~np.isnan(quality)).sum())
    rows = np.argsort(-quality, kind="stable")[:known]  # NaN sorts last
    is_best = np.zeros(known, dtype=bool)
    if person is not None:
        _, first_of_each = np.unique(person[rows], return_index=True)
        is_best[first_of_each] = True
    return Ranking(rows, is_best)
