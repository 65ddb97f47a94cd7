"""Choosing the faces that a verifier is fitted on, and the views of them that there is time for."""

import math
from typing import NamedTuple

import numpy as np
import torch

from ..estimators import Observer
from ..imaging.cameras.assignment import AssignedCameras
from ..pairs.protocols import require_people
from ..records import AnyTransform, Array, DataSet, Faces, Pairs, Transform
from ..verifier.recipe import Recipe
from ..verifier.views import NO_CAMERA
from .data import FaceData

_MULTIPLICATIONS_PER_SECOND = 8e10  # on two typical cores
_MOST_NON_FACES = 2500
_IMAGES_PER_NON_FACE = 8  # of those that there is time for
_ENOUGH_CAMERA_FACES = 36_000  # which make about 750 cameras
_FACES_PER_CAMERA = 48  # few enough for many cameras, and enough for a thousand pairs at each
_SEEDS = 2**63


class Selection(NamedTuple):
    """The faces of a fit, and how many further views each gets."""

    rows: Array
    copies: int  # degraded ones
    cameras: int
    non_faces: int  # in all
    notes: list[str]  # on what there was no time for


class ViewPlan(NamedTuple):
    """How one view of the faces is made."""

    transform: AnyTransform | None
    seed: int
    camera: Array  # the number of each face's, or NO_CAMERA


def own_list(dataset: DataSet) -> Pairs | None:
    """The user's pairs. A benchmark's list does not count, since it is too short to set a policy by."""
    return None if dataset.official else dataset.pairs


def faces_per_second(observer: Observer, device: torch.device) -> float:
    """Reckoned from the network's size and never timed, so that a busy machine fits the same verifier."""
    if device.type == "cuda":
        return math.inf
    passes = 2 if observer.mirror else 1
    work = observer.recognizer.trunk.multiplications(observer.crop.size)
    return _MULTIPLICATIONS_PER_SECOND / max(1, passes * work)


def _choose_rows(person: Array, per_person: int, most: int, seed: int) -> Array:
    """Whole people at random, and those with several images first, until there are `most` faces."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(person)
    turn_of_face = rng.random(len(person))
    turn_of_person = rng.permutation(len(sizes))[person]
    is_alone = sizes[person] < 2
    order = np.lexsort((turn_of_face, turn_of_person, is_alone))
    starts = np.flatnonzero(np.diff(person[order], prepend=-1))
    place_within_person = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    return np.sort(order[place_within_person < per_person][:most])


def _share_out(views: int, wanted_copies: int, wanted_cameras: int) -> tuple[int, int]:
    """So many further views, as degraded copies and cameras in about the proportion that is wanted."""
    wanted = wanted_copies + wanted_cameras
    if views >= wanted:
        return wanted_copies, wanted_cameras
    copies = round(views * wanted_copies / wanted)
    if wanted_copies and wanted_cameras and views > 1:
        copies = min(max(copies, 1), views - 1)
    return copies, views - copies


def select_faces(data: FaceData, recipe: Recipe, speed: float, seed: int) -> Selection:
    """As many faces and views as the recipe has time for, at this many faces a second."""
    everyone = data.dataset.faces
    wanted_copies = recipe.copies if data.degradation else 0
    affordable = int(min(recipe.seconds * speed, recipe.max_faces * (1 + wanted_copies + recipe.cameras)))
    least_views = 1 + min(1, wanted_copies) + min(1, recipe.cameras)  # more faces are worth more than further views
    most_faces = min(recipe.max_faces, max(1, affordable // least_views))
    per_person = recipe.per_person if own_list(data.dataset) is None else len(everyone)  # each listed pair counts
    rows = _choose_rows(require_people(everyone), per_person, most_faces, seed)

    wanted_cameras = min(recipe.cameras, math.ceil(_ENOUGH_CAMERA_FACES / len(rows)))
    copies, cameras = _share_out(max(0, affordable // len(rows) - 1), wanted_copies, wanted_cameras)
    notes = []
    if (len(rows), copies, cameras) != (len(everyone), wanted_copies, wanted_cameras):
        notes.append(
            f"{len(rows):,} of {len(everyone):,} faces were used, with {copies} degraded copies and {cameras} from"
            " simulated cameras. To use more, raise confidence.per_person, max_faces or seconds."
        )
    non_faces = min(_MOST_NON_FACES, max(1, affordable // _IMAGES_PER_NON_FACE))
    return Selection(rows, copies, cameras, non_faces, notes)


def _assign_cameras(person: Array, fold: Array, rng: np.random.Generator) -> Array:
    """A camera's seed for each face. A camera takes all the faces of some people of one fold."""
    sizes = np.bincount(person)
    camera_of_person = np.zeros(len(sizes), np.int64)
    for number in np.unique(fold):
        people = rng.permutation(np.unique(person[fold == number]))
        faces_before = sizes[people].cumsum() - sizes[people]
        faces = sizes[people].sum()
        # A camera needs two people to show how alike it makes strangers.
        cameras = max(1, min(round(faces / _FACES_PER_CAMERA), len(people) // 2))
        seeds = rng.integers(_SEEDS, size=cameras)
        camera_of_person[people] = seeds[faces_before * cameras // faces]
    return camera_of_person[person]


def plan_views(
    faces: Faces, fold: Array, degradation: Transform | None, selection: Selection, seed: int
) -> list[ViewPlan]:
    """The faces as they are, then their degraded copies, and then as simulated cameras take them."""
    no_camera = np.full(len(faces), NO_CAMERA)
    plans = [ViewPlan(None, seed, no_camera)]
    for _ in range(selection.copies):
        plans.append(ViewPlan(degradation, seed + len(plans), no_camera))
    rng = np.random.default_rng(seed)
    for _ in range(selection.cameras):
        camera = _assign_cameras(require_people(faces), fold, rng)
        seeds = dict(zip(faces.names.to_pylist(), camera.tolist(), strict=True))
        plans.append(ViewPlan(AssignedCameras(seeds), seed + len(plans), camera))
    return plans


def one_view_of_each_kind(selection: Selection) -> list[int]:
    """The places among the plans of the faces as they are, of a degraded copy, and of a camera's."""
    return sorted({0, selection.copies, selection.copies + selection.cameras})
