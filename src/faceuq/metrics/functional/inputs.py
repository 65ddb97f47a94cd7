"""Checks on what the metrics are given."""

import torch
from torch import Tensor

from ..._compute.arrays import Values, as_floats, as_tensor
from ...errors import FaceuqError


def per_pair(values: Values, what: str, scores: Tensor | None = None) -> Tensor:
    """The values as a vector of floats, none of them NaN. `what` names them in a refusal.

    If `scores` is given, there must be one value for each score, and they go to the scores' device.
    """
    device = None if scores is None else scores.device
    tensor = as_floats(values, device)
    if tensor.ndim != 1 or (scores is not None and len(tensor) != len(scores)):
        raise FaceuqError(f"{what} must hold one number per pair, but its shape is {tuple(tensor.shape)}.")
    if len(tensor) and tensor.max().isnan():  # any NaN makes the maximum NaN, and this needs no mask
        raise FaceuqError(f"{what} holds NaN. Leave those pairs out, and count them as failures to acquire.")
    return tensor


def labelled(scores: Values, mated: Values) -> tuple[Tensor, Tensor]:
    """The scores as floats and the labels as booleans, checked to be one of each for every pair."""
    values = per_pair(scores, "scores")
    labels = as_tensor(mated, values.device)
    if labels.shape != values.shape:
        raise FaceuqError(f"There are {len(values)} scores, but mated has shape {tuple(labels.shape)}.")
    if labels.dtype != torch.bool and not ((labels == 0) | (labels == 1)).all():
        raise FaceuqError("mated must hold booleans, or 0 and 1.")
    return values, labels.bool()


def check_both_classes(mated: int, non_mated: int) -> None:
    """Refuse these numbers of pairs if either is zero."""
    if not mated or not non_mated:
        raise FaceuqError(
            f"There are {mated:,} mated and {non_mated:,} non-mated pairs. Error rates need both kinds: "
            "at least two people, one of them with two different photographs."
        )
