"""Applying a verifier's calibrator and policy to pairs."""

import copy

import torch
from torch import Tensor

from ..analysis.comparisons import Comparisons
from ..arrays import Array, as_tensor
from ..errors import FaceuqError
from ..records import Faces
from .calibrator import Evidence
from .cross_fitting import evidence_about
from .judgement import Action, Judgement
from .parts import Parts, hash_names
from .probe import Description


def judge(parts: Parts, evidence: Evidence, familiar: Tensor | None = None) -> Judgement:
    """A pair that is not `familiar`, or lacks a value, is no evidence either way and goes to review."""
    device = evidence.similarities[0].device
    llr = (parts.calibrator if device.type == "cpu" else copy.deepcopy(parts.calibrator).to(device))(evidence)
    unknown = llr.isnan() if familiar is None else llr.isnan() | ~familiar
    action = parts.policy.decide(llr).masked_fill_(unknown, Action.REVIEW)
    return Judgement(llr.masked_fill_(unknown, 0), action, parts.settings.prior, parts.settings.quality or "")


def is_familiar(parts: Parts, faces: Description) -> Tensor:
    assert parts.settings.novelty_limit is not None
    return faces.novelty <= parts.settings.novelty_limit


def judge_faces(parts: Parts, index: Tensor, scores: Tensor, descriptors: Array | Tensor) -> Judgement:
    assert parts.probe is not None
    faces = parts.probe.split(as_tensor(descriptors, scores.device))
    familiar = is_familiar(parts, faces)
    return judge(
        parts,
        evidence_about(index, scores, faces),
        torch.logical_and(*(familiar.index_select(0, side) for side in index.T)),
    )


def table_evidence(pairs: Comparisons, quality: str | None) -> Evidence:
    if quality is not None and quality not in pairs.sides.qualities:
        raise FaceuqError(
            f"The quality {quality!r} is needed, but this data has: {', '.join(pairs.sides.qualities) or 'none'}."
        )
    return Evidence([pairs.scores], [] if quality is None else list(pairs.per_side(pairs.sides.qualities[quality])))


def judge_table(parts: Parts, pairs: Comparisons, distances: bool) -> Judgement:
    if parts.probe is not None:
        raise FaceuqError(
            "This verifier reads images, and the data has none. Fit one on scores, with experiment=confidence"
            " data=scores."
        )
    if distances != parts.settings.distances:
        raise FaceuqError(
            f"This verifier was fitted on {'distances' if parts.settings.distances else 'similarities'}, and these"
            " scores are not."
        )
    return judge(parts, table_evidence(pairs, parts.settings.quality))


def refuse_seen(parts: Parts, faces: Faces, photos: Array | None = None) -> None:
    """Figures on the people that a verifier was fitted on flatter it."""
    people, copies = (
        parts.count_seen("people", hash_names(faces.people)),
        parts.count_seen("photos", [] if photos is None else photos),
    )
    if people or copies:
        overlap = f"{people:,} people with the same names as here" if people else f"{copies:,} of these photographs"
        raise FaceuqError(
            f"The verifier was fitted on {overlap}, so its figures would flatter it. Evaluate on other people, or pass"
            " allow_seen_people=true."
        )
