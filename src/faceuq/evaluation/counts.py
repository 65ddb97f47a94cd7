"""How much was compared, and what could not be."""

from dataclasses import dataclass

import numpy as np

from ..pairs.table import Failed
from ..records import Array, Status, is_acquired
from .study import Study


@dataclass(frozen=True)
class Counts:
    """The size of an evaluation, and its failures to acquire."""

    faces: int
    people: int | None
    mated: int
    non_mated: int
    failed: int  # faces, or pairs for a score file
    failed_pairs: Failed
    fnmr_with_failures: float  # with the mated pairs that failed as non-matches
    outcomes: dict[Status, int] | None  # how many faces were acquired in each way; None for a score file


def analyse_counts(study: Study, faces: int, status: Array | None) -> Counts:
    """`status` has a value for each face, unless the data is a score file."""
    pairs, mated = study.pairs, study.classes.mated_count
    person = pairs.sides.person
    failed, outcomes = pairs.failed.total, None
    if status is not None:
        failed = int((~is_acquired(status)).sum())
        outcomes = {Status(code): int(total) for code, total in enumerate(np.bincount(status)) if total}
    return Counts(
        faces=faces,
        people=None if person is None else int(np.count_nonzero(np.bincount(person))),
        mated=mated,
        non_mated=study.classes.non_mated_count,
        failed=failed,
        failed_pairs=pairs.failed,
        fnmr_with_failures=(study.point.fnmr * mated + pairs.failed.mated) / (mated + pairs.failed.mated),
        outcomes=outcomes,
    )
