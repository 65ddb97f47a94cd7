"""Applying a verifier's calibrator and policy to pairs."""

import copy

import torch
from torch import Tensor

from .._compute.arrays import as_tensor
from .._compute.precision import precision
from .._compute.threads import in_threads
from ..errors import FaceuqError
from ..imaging.copies import are_copies
from ..pairs.judgement import Judgement
from ..pairs.table import PairTable
from ..records import Array, Faces, Status
from .calibrator import Evidence
from .cross_fitting import evidence_about
from .parts import Parts, hash_names
from .probe import Description

_COPY_SCORE = 0.75  # a copy scores more, even if it is mirrored, shrunk or cut


def judge(parts: Parts, evidence: Evidence, familiar: Tensor | None = None) -> Judgement:
    """A pair that is not `familiar`, or lacks a value, is no evidence either way and goes to review."""
    device = evidence.similarities[0].device
    with precision(device):
        llr = (parts.calibrator if device.type == "cpu" else copy.deepcopy(parts.calibrator).to(device))(evidence)
    judgement = Judgement(llr, parts.policy.decide(llr), parts.settings.prior, parts.settings.quality or "")
    return judgement.withheld(llr.isnan() if familiar is None else llr.isnan() | ~familiar)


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


def find_copies(index: Tensor, scores: Tensor, judgement: Judgement, thumbnails: Array) -> Tensor:
    """For each pair, whether it is one photograph twice."""
    rows = ((scores > _COPY_SCORE) & (judgement.llr > 0)).nonzero()[:, 0]
    found = in_threads(lambda pair: are_copies(*thumbnails[pair]), index[rows].tolist())
    copies = torch.zeros_like(scores, dtype=torch.bool)
    copies[rows] = torch.tensor(found, dtype=torch.bool, device=scores.device)
    return copies


def judge_measured(parts: Parts, pairs: PairTable, measured: dict[str, Array]) -> Judgement:
    """An evaluation's pairs, as a `Verifier` would decide them. What it withholds is noted in `pairs`."""
    judgement = judge_faces(parts, pairs.index, pairs.scores, measured["descriptor"])
    copies = find_copies(pairs.index, pairs.scores, judgement, measured["thumbnail"])
    crowded = torch.logical_or(*pairs.per_side(measured["status"] == Status.ONE_OF_SEVERAL))
    for doubtful, what in ((copies, "are one photograph twice"), (crowded, "have an image with several faces")):
        if doubtful.any():
            pairs.notes.append(f"The verifier reviews {int(doubtful.sum()):,} pairs that {what}, with a ratio of 1.")
    return judgement.withheld(copies | crowded)


def table_evidence(pairs: PairTable, quality: str | None) -> Evidence:
    if quality is not None and quality not in pairs.sides.qualities:
        raise FaceuqError(
            f"The quality {quality!r} is needed, but this data has: {', '.join(pairs.sides.qualities) or 'none'}."
        )
    return Evidence([pairs.scores], [] if quality is None else list(pairs.per_side(pairs.sides.qualities[quality])))


def judge_table(parts: Parts, pairs: PairTable, distances: bool) -> Judgement:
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
