"""What a fitted verifier consists of. There are two kinds: one reads faces, and one reads a table's scores."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..estimators import Estimator, Observer
from ..estimators.measuring import Measurer
from ..networks.recognizer import Recognizer
from ..records import Measurements, present
from .calibrator import Calibrator
from .policy import Policy
from .seen import Seen
from .stage_probe import StageProbe

PROBE_QUALITY = "probe"  # the name of a face model's own quality, among the estimators


@dataclass(frozen=True, kw_only=True)
class Model:
    """What both kinds have."""

    calibrator: Calibrator
    policy: Policy
    prior: float  # the share of mated pairs under the usual protocol, in the data that it was fitted on
    quality: str | None  # the estimator whose values the calibrator reads
    seen: Seen
    population: dict[str, Any]  # what it was fitted on, and how it did on held-out people
    hashes: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each file that it was loaded from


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
    detector: Path | None = None

    def measurer(
        self, observer: Observer, readings: Collection[str], qualities: Mapping[str, Estimator] | None = None
    ) -> Measurer:
        """Measures these, and all that the judge needs. It has its own copy of the probe, to take to any device."""
        return Measurer(observer, readings, qualities, describer=copy.deepcopy(self.probe))

    def with_quality(self, measured: Measurements) -> Measurements:
        """With the probe's quality, which is part of each descriptor, among the qualities."""
        quality = self.probe.quality(present(measured.descriptors))
        return replace(measured, qualities=measured.qualities | {PROBE_QUALITY: quality})
