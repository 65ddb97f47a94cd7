"""What a fitted verifier consists of. There are two kinds: one reads faces, and one reads a table's scores."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..errors import FaceuqError
from ..estimators import Estimator, Observer
from ..estimators.measuring import Measurer
from ..networks.recognizer import Recognizer
from ..records import Measurements, present
from .adaptation import Adaptation
from .calibrator import Calibrator
from .policy import ErrorCurves, Policy
from .recipe import ErrorLimits
from .seen import Seen
from .spread import Spread
from .stage_probe import StageProbe

PROBE_QUALITY = "probe"  # the name of a face model's own quality, among the estimators


@dataclass(frozen=True, kw_only=True)
class Model:
    """What both kinds have."""

    calibrator: Calibrator
    policy: Policy
    curves: ErrorCurves | None  # that the policy was set by; format 1 did not keep them
    prior: float  # the share of mated pairs under the usual protocol, in the data that it was fitted on
    quality: str | None  # the estimator whose values the calibrator reads
    seen: Seen
    population: dict[str, Any]  # what it was fitted on, and how it did on held-out people
    hashes: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each file that it was loaded from

    def with_limits(self, max_fmr: float | None, max_fnmr: float | None, level: float | None) -> Self:
        """With the policy that a fit would have set for these limits. One that is None stays as it is."""
        if self.curves is None:
            raise FaceuqError(
                "This verifier is in format 1, which did not keep the error rates that other limits are set by. Fit it"
                " again once."
            )
        limits = ErrorLimits(
            max_fmr=self.policy.accept.limit if max_fmr is None else max_fmr,
            max_fnmr=self.policy.reject.limit if max_fnmr is None else max_fnmr,
            level=self.policy.level if level is None else level,
        )
        # These two were measured under the policy that is replaced.
        held_out = self.population["held_out"] | {"review_mated": None, "review_non_mated": None}
        population = self.population | {"held_out": held_out}
        return replace(self, policy=Policy.within(limits, self.curves), population=population, hashes={})


@dataclass(frozen=True, kw_only=True)
class ScoreModel(Model):
    """Fitted on a score table."""

    distances: bool


@dataclass(frozen=True, kw_only=True)
class FaceModel(Model):
    """Fitted on images, with the recogniser that it holds."""

    quality: str | None = PROBE_QUALITY
    recognizer: Recognizer
    mirror: bool
    probe: StageProbe
    novelty_limit: float  # up to which a face is like those that it was fitted on
    spread: Spread | None  # format 1 had none
    adaptation: Adaptation | None = None
    detector: Path | None = None

    @cached_property
    def template_key(self) -> str:
        """What a template must have been made with: the probe, which belongs to one fit for one recogniser."""
        return self.probe.fingerprint()

    def measurer(
        self, observer: Observer, readings: Collection[str], qualities: Mapping[str, Estimator] | None = None
    ) -> Measurer:
        """Measures these, and all that the judge needs. It has its own copy of the probe, to take to any device."""
        return Measurer(observer, readings, qualities, describer=copy.deepcopy(self.probe))

    def with_quality(self, measured: Measurements) -> Measurements:
        """With the probe's quality, which is part of each descriptor, among the qualities."""
        quality = self.probe.quality(present(measured.descriptors))
        return replace(measured, qualities=measured.qualities | {PROBE_QUALITY: quality})
