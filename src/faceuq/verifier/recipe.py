"""The options of a verifier's fit. `configs/experiment/confidence.yaml` explains them."""

import math
from dataclasses import dataclass

from ..errors import FaceuqError, check_count, check_rate

FOLDS = 4
LEAST_PEOPLE = 3 * FOLDS

_LEAST_STEPS = 20


@dataclass(frozen=True)
class Recipe:
    """How much data a verifier is fitted on, and for how long."""

    copies: int = 3
    degraded_weight: float = 0.15
    cameras: int = 6
    camera_weight: float = 0.6
    appearance: int = 16
    steps: int = 600
    per_person: int = 30
    max_faces: int = 20_000
    seconds: float = 300
    quality: str | None = None

    def __post_init__(self) -> None:
        check_count("confidence.copies", self.copies, least=0)
        check_count("confidence.cameras", self.cameras, least=0)
        check_count("confidence.appearance", self.appearance, least=0)
        check_count("confidence.steps", self.steps, least=_LEAST_STEPS)
        check_count("confidence.per_person", self.per_person, least=2)
        check_count("confidence.max_faces", self.max_faces, least=2 * LEAST_PEOPLE)
        if not isinstance(self.degraded_weight, int | float) or not 0 <= self.degraded_weight <= 1:
            raise FaceuqError(f"confidence.degraded_weight must be from 0 to 1, not {self.degraded_weight!r}.")
        if not isinstance(self.camera_weight, int | float) or not 0 <= self.camera_weight < math.inf:
            raise FaceuqError(f"confidence.camera_weight must be zero or more, not {self.camera_weight!r}.")
        if not isinstance(self.seconds, int | float) or self.seconds <= 0:
            raise FaceuqError(f"confidence.seconds must be a number above zero, not {self.seconds!r}.")


@dataclass(frozen=True)
class ErrorLimits:
    """The error rates that a policy must keep to, each with confidence `level`."""

    max_fmr: float = 1e-3
    max_fnmr: float = 0.02
    level: float = 0.95

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_rate(f"policy.{name}", value)
        if self.level <= 0.5:
            raise FaceuqError(
                "policy.level is the confidence with which each limit holds, such as 0.95. It must be above 0.5."
            )
