"""Failures to acquire that a score file stores as a number, such as -1."""

from dataclasses import replace

import numpy as np

from faceuq.errors import FaceuqError
from faceuq.records import Array, DataSet

_CODES = (-1, -9, -99, -999, -9999, 99, 999, 9999)  # numbers that are nearly always meant as codes
_LEAST_REPEATS = 3  # before any other number is suspected
_LEAST_OTHER_VALUES = 20  # with fewer, any score stands apart
_GAP = 0.2  # of the range of the other scores
_SPIKE = 20  # times as common as any other value


def _stands_apart(value: float, others: Array) -> bool:
    """Whether a value lies far beyond all other scores, of which there are many kinds."""
    low = others.min()
    high = others.max()
    gap = max(low - value, value - high)
    return bool(gap > _GAP * (high - low)) and len(np.unique(others)) >= _LEAST_OTHER_VALUES


def _is_a_spike(value: float, repeats: int, others: Array) -> bool:
    """Whether a value lies amid the other scores, and is far more common than any of them."""
    if repeats < _SPIKE or not others.min() < value < others.max():
        return False
    _, counts = np.unique(others, return_counts=True)
    return bool(repeats >= _SPIKE * counts.max())


def _is_suspect(value: float, values: Array, mated: Array, distances: bool) -> bool:
    """Whether this value behaves like a code among the `values`, and not like a score."""
    has_value = values == value
    repeats = int(has_value.sum())
    if repeats in (0, len(values)):
        return False
    if repeats < _LEAST_REPEATS and value not in _CODES:
        return False
    others = values[~has_value]
    if distances and value in _CODES and value < 0 <= others.min():
        return True  # no distance is negative
    # A code lands in the class where it does not belong. Copies of a photograph, say, do not.
    is_high = value > others.mean()
    says_mated = not is_high if distances else is_high
    if (mated[has_value] == says_mated).all():
        return False
    return _stands_apart(value, others) or _is_a_spike(value, repeats, others)


def find_code(values: Array, mated: Array, distances: bool) -> float | None:
    """The number that stands for a failure, if that is certain. One that may or may not is refused."""
    known = ~np.isnan(values)
    values = values[known]
    mated = mated[known]
    if not len(values):
        return None
    candidates = dict.fromkeys([float(values.min()), float(values.max()), 0.0])
    for value in candidates:
        if not _is_suspect(value, values, mated, distances):
            continue
        if value in _CODES:
            return value
        repeats = np.count_nonzero(values == value)
        raise FaceuqError(
            f"{repeats:,} pairs have exactly {value:g}, which stands out from all other values. If that marks a"
            f" failure to acquire, pass data.failed={value:g}. If it is a real score, pass data.failed=nan."
        )
    return None


def without_code(dataset: DataSet, code: float | str | None) -> DataSet:
    """The data set with NaN in place of the code for a failure, which is looked for unless it is given."""
    assert dataset.scores is not None
    assert dataset.pairs is not None
    if code is None:
        code = find_code(dataset.scores, dataset.pairs.mated, distances=dataset.distances)
    if code is None:
        return dataset
    try:
        failed = dataset.scores == float(code)
    except (TypeError, ValueError):
        raise FaceuqError(f"data.failed must be a number, not {code!r}.") from None
    if not failed.any():
        return dataset
    value = dataset.scores[failed][0]
    note = f"{failed.sum():,} pairs have the value {value:g}, which is read as a failure to acquire."
    return replace(dataset, scores=np.where(failed, np.nan, dataset.scores), notes=(*dataset.notes, note))
