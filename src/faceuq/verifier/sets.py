"""Comparing two sets of faces: by the best face of each, provided that each set shows one person."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import unit_rows
from ..imaging.pictures import Picture, whole
from ..pairs.pooling import pool_templates
from ..records import Measurements, present
from .examining import Face
from .judge import read_pairs, weigh
from .model import FaceModel
from .verification import SAME_PHOTOGRAPH, SIDES, Verification, verify_pairs

# The mean log likelihood ratio between two parts of a set, at which they count as two people. One person's set has
# many ways to be split, so this lies beyond where a single pair is usually rejected.
_TWO_PEOPLE = -2.5
_NEAR_THE_BOUND = 0.8  # a verifier that was fitted on few people cannot reach that
_LEAST_WEIGHT = 1e-4
_MOST_TRIED = 8  # faces of each set, best first, in search of a pair that is not one photograph twice


class Side(NamedTuple):
    """The pictures that are said to show one person, and the face in each."""

    pictures: Sequence[Picture]
    faces: Sequence[Face]

    def name(self, at: int) -> str:
        """Of one picture: its file and folder, or else its place."""
        picture = whole(self.pictures[at])
        if isinstance(picture, str | PathLike):
            return "/".join(Path(fspath(picture)).parts[-2:])
        return f"image {at + 1}"

    @property
    def usable(self) -> list[int]:
        """The places of the faces that can carry a decision."""
        return [at for at, face in enumerate(self.faces) if face.problem is None]

    def best_first(self) -> list[Face]:
        """The faces that can carry a decision, or else the best one that cannot."""
        ranked = sorted(self.faces, key=lambda face: math.inf if face.quality is None else -face.quality)
        return [face for face in ranked if face.problem is None] or ranked[:1]


def verify_sets(model: FaceModel, measured: Measurements, first: Side, second: Side, prior: float) -> Verification:
    """The answer for the best face of each side, unless a side shows more than one person."""
    result = _verify_best(model, measured, first, second, prior)
    if len(first.faces) == len(second.faces) == 1:
        return result

    mixed, notes = [], list(result.notes)
    for title, side in zip(SIDES, (first, second), strict=True):
        strangers = _strangers(model, measured, side)
        if strangers:
            one, other = map(side.name, strangers)
            mixed.append(f"{title} set: it shows more than one person, as in {one} and {other}")
        if len(side.faces) > 1:
            notes += [f"{side.name(at)}: {face.problem}" for at, face in enumerate(side.faces) if face.problem]
    result = replace(result, notes=tuple(notes))
    if mixed:
        return result.withheld("; ".join(mixed))
    if result.likelihood_ratio is None:
        return result
    return replace(result, set_score=_set_score(measured, first, second))


def _verify_best(model: FaceModel, measured: Measurements, first: Side, second: Side, prior: float) -> Verification:
    """Where the two best faces are one photograph, the next best take their turn."""
    ours, theirs = first.best_first()[:_MOST_TRIED], second.best_first()[:_MOST_TRIED]
    places = sorted(np.ndindex(len(ours), len(theirs)), key=sum)
    results = verify_pairs(model, measured, [(ours[a], theirs[b]) for a, b in places], prior)
    for result in results:
        if result.reason != SAME_PHOTOGRAPH:
            return result
    return results[0]


def _units(measured: Measurements, rows: list[int]) -> Tensor:
    return unit_rows(torch.from_numpy(present(measured.embeddings)[rows]))


def _set_score(measured: Measurements, first: Side, second: Side) -> float:
    """Between the two sides' means, with each face weighted by its quality."""
    rows, weights, owners = [], [], []
    for owner, side in enumerate((first, second)):
        for at in side.usable:
            face = side.faces[at]
            rows.append(present(face.row))
            weights.append(max(present(face.quality), _LEAST_WEIGHT))
            owners.append(owner)
    ours, theirs = pool_templates(_units(measured, rows), owners, weights=weights)
    return float(ours @ theirs)


def _strangers(model: FaceModel, measured: Measurements, side: Side) -> tuple[int, int] | None:
    """The place of one face from each part, if a set falls into two parts that are clearly different people."""
    places = side.usable
    if len(places) < 2:
        return None
    # These are slow to import, and two photographs have no use for them.
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    llr = _ratios_among(model, measured, [present(side.faces[at].row) for at in places]).double().numpy()
    lowest, highest = model.calibrator.bounds.tolist()
    tree = linkage(highest - llr, "average")
    _, _, last_distance, _ = tree[-1]
    if highest - last_distance > max(_TWO_PEOPLE, _NEAR_THE_BOUND * lowest):
        return None

    part = fcluster(tree, 2, "maxclust")
    is_undivided = part.max() == 1  # as when all distances tie
    across = np.where((part[:, None] != part) | is_undivided, squareform(llr), np.inf)
    one, other = np.unravel_index(across.argmin(), across.shape)
    return places[one], places[other]


def _ratios_among(model: FaceModel, measured: Measurements, rows: list[int]) -> Tensor:
    """The log likelihood ratio of every pair of these rows, in the order of a condensed distance matrix."""
    index = torch.triu_indices(len(rows), len(rows), 1).T
    faces = model.probe.split(torch.from_numpy(present(measured.descriptors)[rows]))
    return weigh(model, read_pairs(model, _units(measured, rows), faces, index)).llr
