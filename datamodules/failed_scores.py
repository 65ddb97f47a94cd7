"""Failures to acquire that a score file stores as a number, such as -1."""

from dataclasses import replace

import numpy as np

from faceuq.errors import FaceuqError
from faceuq.records import Array, DataSet

_CODES = (-1, -9, -99, -999, -9999, 99, 999, 9999)  # numbers that are nearly always meant as codes
_LEAST_REPEATS = 3
_LEAST_OTHER_VALUES = 20  # with fewer, any score stands apart
_GAP = 0.2  # of the range of the other scores
_SPIKE = 20  # times as common as any other value


def _stands_apart(value: float, others: Array) -> bool:
    """Far beyond all other scores, of which there are many kinds."""
    low, high = others.min(), others.max()
    gap = max(low - value, value - high)
    return bool(gap > _GAP * (high - low)) and len(np.unique(others)) >= _LEAST_OTHER_VALUES


def _is_a_spike(value: float, repeats: int, others: Array) -> bool:
    """Amid the other scores, and far more common than any of them."""
    if repeats < _SPIKE or not others.min() < value < others.max():
        return False
    return bool(repeats >= _SPIKE * np.unique(others, return_counts=True)[1].max())


def find_code(values: Array, mated: Array, distances: bool) -> float | None:
    """The number that stands for a failure, if that is certain. One that may or may not is refused."""
    known = ~np.isnan(values)
    values, mated = values[known], mated[known]
    if not len(values):
        return None
    for value in dict.fromkeys([float(values.min()), float(values.max()), 0.0]):
        holds = values == value
        repeats = int(holds.sum())
        if repeats in (0, len(values)) or (repeats < _LEAST_REPEATS and value not in _CODES):
            continue
        others = values[~holds]
        if distances and value in _CODES and value < 0 <= others.min():
            return value  # no distance is negative
        # A code lands in the class where it does not belong. Copies of a photograph, say, do not.
        looks_alike = (value > others.mean()) != distances
        is_misplaced = (mated[holds] != looks_alike).any()
        if is_misplaced and (_stands_apart(value, others) or _is_a_spike(value, repeats, others)):
            if value in _CODES:
                return value
            raise FaceuqError(
                f"{repeats:,} pairs have exactly {value:g}, which stands out from all other values. If that marks a"
                f" failure to acquire, pass data.failed={value:g}. If it is a real score, pass data.failed=nan."
            )
    return None


def without_code(dataset: DataSet, code: float | str | None) -> DataSet:
    """With NaN in place of the code for a failure, which is looked for unless it is given."""
    assert dataset.scores is not None
    assert dataset.pairs is not None
    if code is None:
        code = find_code(dataset.scores, dataset.pairs.mated, dataset.distances)
    try:
        failed = dataset.scores == float("nan" if code is None else code)
    except (TypeError, ValueError):
        raise FaceuqError(f"data.failed must be a number, not {code!r}.") from None
    if not failed.any():
        return dataset
    note = (
        f"{failed.sum():,} pairs have the value {dataset.scores[failed][0]:g}, which is read as a failure to acquire."
    )
    return replace(dataset, scores=np.where(failed, np.nan, dataset.scores), notes=(*dataset.notes, note))
