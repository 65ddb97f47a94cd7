"""Comparing and enrolling sets of faces, provided that each set shows one person."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from .._compute.threads import in_threads
from ..imaging.copies import are_copies
from ..pairs.pooling import pool_templates
from ..records import Measurements, present
from .examining import Face
from .fused_rows import fuse_rows, to_template
from .judge import COPY_SCORE
from .model import PROBE_QUALITY, FaceModel
from .sides import Side
from .template import Template
from .verification import SIDES, Verification, verify_pairs

_LEAST_WEIGHT = 1e-4


class Refusal(NamedTuple):
    """Why some images give no template."""

    reason: str


def enrol_set(model: FaceModel, measured: Measurements, side: Side) -> Template | Refusal:
    """A template of the usable faces, unless there are none, or they show more than one person."""
    if not side.usable:
        return Refusal("; ".join(side.problems))
    mixed = side.several_people(model, measured)
    if mixed:
        return Refusal(mixed)
    first, *others = side.sources
    if isinstance(first, Template) and not others:
        return first
    rows = _rows(side.usable)
    fused = fuse_rows(model, measured.take(rows), np.zeros(len(rows), np.int64))
    return to_template(model, fused, len(rows), tuple(side.problems))


def verify_sets(model: FaceModel, measured: Measurements, first: Side, second: Side, prior: float) -> Verification:
    """The answer for the fused faces of each side, unless a side shows more than one person."""
    if len(first.faces) == len(second.faces) == 1 or not (first.usable and second.usable):
        (result,) = verify_pairs(model, measured, [(first.best, second.best)], prior)
    else:
        result = _verify_fused(model, measured, *_without_shared(measured, first.usable, second.usable), prior)

    mixed, notes = [], list(result.notes)
    for title, side in zip(SIDES, (first, second), strict=True):
        several = side.several_people(model, measured)
        if several:
            mixed.append(f"{title} set: {several}")
        if len(side.faces) > 1:
            notes += side.problems
    result = replace(result, notes=tuple(notes))
    if mixed:
        result = result.withheld("; ".join(mixed))
    if result.likelihood_ratio is None:
        return replace(result, set_score=None)
    return result


def _rows(faces: list[Face]) -> list[int]:
    return [present(face.row) for face in faces]


def _without_shared(measured: Measurements, ours: list[Face], theirs: list[Face]) -> tuple[list[Face], list[Face]]:
    """A photograph that both sides have would match itself, so it stays only on the side with fewer faces."""
    units = F.normalize(torch.from_numpy(present(measured.embeddings)))
    scores = units[_rows(ours)] @ units[_rows(theirs)].T
    nearest = set(enumerate(scores.argmax(1).tolist()))
    nearest |= {(a, b) for b, a in enumerate(scores.argmax(0).tolist())}
    suspects = [pair for pair in sorted(nearest) if scores[pair] > COPY_SCORE]

    def is_shared(pair: tuple[int, int]) -> bool:
        a, b = pair
        return are_copies(*present(measured.thumbnails)[_rows([ours[a], theirs[b]])])

    kept_ours, kept_theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    for (a, b), shared in zip(suspects, in_threads(is_shared, suspects), strict=True):
        if not shared or a not in kept_ours or b not in kept_theirs:
            continue
        if len(kept_ours) > len(kept_theirs):
            del kept_ours[a]
        elif len(kept_theirs) > 1:
            del kept_theirs[b]
    return list(kept_ours.values()), list(kept_theirs.values())


def _verify_fused(
    model: FaceModel, measured: Measurements, ours: list[Face], theirs: list[Face], prior: float
) -> Verification:
    members = measured.take(_rows(ours + theirs))
    owner = np.repeat([0, 1], [len(ours), len(theirs)])
    sets = fuse_rows(model, members, owner)
    shown = []
    for row, faces in enumerate((ours, theirs)):
        best = max(faces, key=lambda face: present(face.quality))
        shown.append(best._replace(row=row, quality=float(sets.qualities[PROBE_QUALITY][row])))
    first, second = shown
    (result,) = verify_pairs(model, sets, [(first, second)], prior)
    if model.calibrator.knows_sets:
        return replace(result, set_score=result.score)
    weights = members.qualities[PROBE_QUALITY].clip(min=_LEAST_WEIGHT)
    one, other = pool_templates(present(members.embeddings), owner, weights=weights)
    return replace(result, set_score=float(one @ other))
