"""Refusing scores that cannot be what the user meant."""

import math

import torch

from ...errors import FaceuqError
from .operating_points import ScoreDistributions

_CLEARLY_REVERSED = 0.45  # an area under the ROC below this ...
_STANDARD_ERRORS = 3  # ... and this far below one half, is no accident


def _area_under_roc(classes: ScoreDistributions) -> float:
    """How often a mated score is above a non-mated one. Ties count half."""
    below = torch.searchsorted(classes.non_mated, classes.mated).double().mean()
    not_above = torch.searchsorted(classes.non_mated, classes.mated, right=True).double().mean()
    return float((below + not_above) / (2 * classes.non_mated_count))


def check_scores(classes: ScoreDistributions) -> None:
    """Stop if the scores are constant, repeat the labels, or point the wrong way."""
    mated, non_mated = classes.mated, classes.non_mated
    each_class_is_constant = mated[0] == mated[-1] and non_mated[0] == non_mated[-1]
    if each_class_is_constant and mated[0] == non_mated[0]:
        raise FaceuqError(
            f"Every score is {float(mated[0]):g}, so nothing separates the classes. Check the score column or the"
            " weights."
        )
    if each_class_is_constant and mated[0] == 1 and non_mated[0] in (0, -1):
        raise FaceuqError("The scores only repeat the labels. Check which column is named `score`.")

    area = _area_under_roc(classes)
    standard_error = math.sqrt((1 / len(mated) + 1 / len(non_mated)) / 12)  # of the Mann-Whitney test
    if area < min(_CLEARLY_REVERSED, 0.5 - _STANDARD_ERRORS * standard_error):
        raise FaceuqError(
            f"Non-mated pairs score higher than mated ones {1 - area:.0%} of the time. Either the labels are"
            " the wrong way round (1 means mated), or the scores are distances (pass data.distances=true)."
        )
