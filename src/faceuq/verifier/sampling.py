"""The labelled pairs that a calibrator learns from: as given, degraded apart, and taken by one simulated camera."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.products import PairProducts
from ..pairs.scoring import score_pairs
from .calibrator import Evidence
from .evidence import face_evidence
from .stage_probe import Description, StageProbe
from .views import Views, count_cameras

_NON_MATED_DEGRADED = 20  # for each face: so many are used again with degraded copies, as all mated pairs are
_DEGRADED_SIDES = 0.7  # the share of such a pair's sides that is a degraded copy


class Kind(IntEnum):
    """How a pair's two faces were changed."""

    AS_GIVEN = 0
    DEGRADED = 1  # each on its own, if at all
    ONE_CAMERA = 2  # both alike


class Drawn(NamedTuple):
    """Pairs of views of faces."""

    rows: Tensor  # (n, 2), of all views together
    mated: Tensor
    kind: Tensor

    @classmethod
    def of(cls, rows: Tensor, mated: Tensor, kind: Kind) -> "Drawn":
        """Pairs that are all of one kind."""
        return cls(rows, mated, torch.full_like(mated, kind, dtype=torch.int8))

    @classmethod
    def joined(cls, parts: "list[Drawn]") -> "Drawn":
        """The pairs of all parts, in turn."""
        return cls(*(torch.cat(pieces) for pieces in zip(*parts, strict=True)))


class Sample(NamedTuple):
    """Labelled pairs to fit a calibrator on."""

    evidence: Evidence
    mated: Tensor
    people: Tensor | None  # (n, 2) person numbers
    fold: Tensor
    kind: Tensor
    resemblance: Tensor  # of the two faces' coarse appearance as they were given; zero where it is not known
    cameras: int = 0  # simulated ones, that took some of the pairs

    @classmethod
    def joined(cls, parts: "list[Sample]") -> "Sample":
        """The pairs of all parts, which must name their people."""
        return cls(
            evidence=Evidence.joined([part.evidence for part in parts]),
            mated=torch.cat([part.mated for part in parts]),
            people=torch.cat([part.people for part in parts if part.people is not None]),
            fold=torch.cat([part.fold for part in parts]),
            kind=torch.cat([part.kind for part in parts]),
            resemblance=torch.cat([part.resemblance for part in parts]),
            cameras=sum(part.cameras for part in parts),
        )


def with_degraded(views: Views, index: Tensor, mated: Tensor) -> Drawn:
    """These pairs of faces as they were given, and some of them again with degraded copies."""
    given = Drawn.of(index, mated, Kind.AS_GIVEN)
    if len(views.units) == 1:
        return given
    again = mated | (torch.rand(len(index)) * len(index) < _NON_MATED_DEGRADED * len(views.person))
    degraded = Drawn.of(views.degraded(index[again], _DEGRADED_SIDES), mated[again], Kind.DEGRADED)
    return Drawn.joined([given, degraded])


def draw_pairs(views: Views, impostors: int, seed: int) -> Drawn:
    """Pairs of every kind among these faces."""
    apart = with_degraded(views, *views.pairs(impostors, seed))
    together = Drawn.of(*views.pairs_at_one_camera(), Kind.ONE_CAMERA)
    return Drawn.joined([apart, together])


def resemblance(faces: Description, index: Tensor) -> Tensor:
    """Of the coarse appearance of each pair's faces, as they were given."""
    _, *appearances = faces.directions
    if not appearances:
        return torch.zeros(len(index))
    return score_pairs(appearances[0], index)  # the faces' own numbers are their rows in view 0


def describe_pairs(probe: StageProbe, views: Views, drawn: Drawn) -> tuple[Sample, Tensor]:
    """What this probe makes of the pairs, and its descriptor of every view of every face."""
    units = views.units.flatten(0, 1)
    descriptors = probe.describe(units, views.stages.flatten(0, 1), gated=False)
    faces = probe.split(descriptors)
    face_of_row = drawn.rows % len(views.person)
    products = PairProducts(drawn.rows, len(units))
    sample = Sample(
        evidence=face_evidence(drawn.rows, products(units, units), faces, products),
        mated=drawn.mated,
        people=views.person[face_of_row],
        fold=views.fold[face_of_row[:, 0]],
        kind=drawn.kind,
        resemblance=resemblance(faces, face_of_row),
        cameras=count_cameras(views.camera.flatten()[drawn.rows[drawn.kind == Kind.ONE_CAMERA, 0]]),
    )
    return sample, descriptors
