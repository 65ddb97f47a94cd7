"""A check of a camera, and an adaptation to one, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..verifier.camera_check import CameraCheck
from .wording import percent, percent_interval

_ENOUGH_PEOPLE = 30


def _basis(photographs: int, people: int, notes: Sequence[str]) -> dict[str, str]:
    lines = {"Based on": f"{photographs:,} photographs, which seem to show {people:,} people"}
    if people < _ENOUGH_PEOPLE:
        lines["Based on"] += f". With fewer than {_ENOUGH_PEOPLE}, other people may fare differently."
    if notes:
        lines["Notes"] = " ".join(notes)
    return lines


def describe_check(result: CameraCheck) -> dict[str, str]:
    """The lines that `faceuq check` prints, by their headings."""
    verdict = f"The limit of {percent(result.limit)} false accepts "
    if not result.holds:
        verdict += "does not hold here. Make a verifier for this camera with faceuq adapt."
    elif result.false_accept > result.limit:
        verdict += "holds here, but only within the error of this estimate."
    else:
        verdict += "holds here."
    expected = f"about {percent(result.false_accept, digits=2)} of pairs of strangers"
    return {
        "Verdict": verdict,
        "False accepts": f"{expected} (95% interval {percent_interval(*result.false_accept_interval, digits=2)})",
        "False rejects": "not checked, since that takes labels",
        **_basis(result.photographs, result.people, result.notes),
    }


def describe_adaptation(camera: Mapping[str, Any]) -> dict[str, str]:
    """The lines that `faceuq adapt` prints, from what the new verifier's population says of its camera."""
    return {
        **_basis(camera["photographs"], camera["people"], camera["notes"]),
        "Use it for": "pairs of faces that both come from this camera",
    }
