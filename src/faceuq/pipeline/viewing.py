"""Choosing the faces that a verifier is fitted on, and measuring them as they are and in degraded copies."""

import logging
import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..estimators import Observer
from ..estimators.measuring import Measurer
from ..imaging.non_faces import NonFaces
from ..metrics.functional.inputs import check_both_classes
from ..pairs.protocols import require_people
from ..records import Array, DataSet, Faces, Measurements, Pairs, present
from ..verifier.recipe import Recipe
from ..verifier.views import Views
from .checking import Checker
from .data import FaceData
from .measuring import measure_faces
from .runner import Runner

log = logging.getLogger(__name__)

_MULTIPLICATIONS_PER_SECOND = 8e10  # on two typical cores
_MOST_NON_FACES = 2500
_IMAGES_PER_NON_FACE = 8  # of those that there is time for
_MOST_NAMED = 10  # failures to acquire


class Viewed(NamedTuple):
    """What a probe is fitted on."""

    faces: Faces
    views: Views
    non_faces: Tensor  # the stages of images that show no aligned face
    copies: int
    notes: list[str]


class _Selection(NamedTuple):
    rows: Array
    copies: int  # degraded ones of each face
    non_faces: int
    is_complete: bool  # whether it has every face, and all the copies that were asked for


def _own_list(dataset: DataSet) -> Pairs | None:
    """A benchmark's list does not count, since it is too short to set a policy by."""
    return None if dataset.official else dataset.pairs


def _faces_per_second(observer: Observer, device: torch.device) -> float:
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


def _select(data: FaceData, recipe: Recipe, faces_per_second: float, seed: int) -> _Selection:
    """As many faces and copies as the recipe has time for."""
    everyone = data.dataset.faces
    wanted_copies = recipe.copies if data.degradation else 0
    affordable = int(min(recipe.seconds * faces_per_second, recipe.max_faces * (1 + wanted_copies)))
    least_views = 2 if wanted_copies else 1  # more faces are worth more than further copies of each
    most_faces = min(recipe.max_faces, max(1, affordable // least_views))
    per_person = recipe.per_person if _own_list(data.dataset) is None else len(everyone)  # each listed pair counts
    rows = _choose_rows(require_people(everyone), per_person, most_faces, seed)
    copies = min(wanted_copies, max(0, affordable // len(rows) - 1))
    non_faces = min(_MOST_NON_FACES, max(1, affordable // _IMAGES_PER_NON_FACE))
    return _Selection(rows, copies, non_faces, len(rows) == len(everyone) and copies == wanted_copies)


def _listed_pairs(dataset: DataSet, rows: Array) -> tuple[Tensor, Tensor] | None:
    """The user's own pairs among these rows, and their labels."""
    pairs = _own_list(dataset)
    if pairs is None:
        return None
    place = np.full(len(dataset.faces), -1)
    place[rows] = np.arange(len(rows))
    index = place[pairs.index]
    kept = (index >= 0).all(axis=1)
    mated = pairs.mated[kept]
    check_both_classes(int(mated.sum()), int((~mated).sum()))
    return torch.from_numpy(index[kept]), torch.from_numpy(mated)


def _warn_of_failures(faces: Faces, usable: Tensor) -> None:
    failed = faces.names.filter(~usable.numpy()).to_pylist()
    if failed:
        names = [repr(name) for name in failed[:_MOST_NAMED]]
        if len(failed) > _MOST_NAMED:
            names.append("...")
        log.warning("%d faces could not be acquired, and were left out: %s", len(failed), ", ".join(names))


def _stack(faces: Faces, measured: list[Measurements], listed: tuple[Tensor, Tensor] | None) -> Views:
    """The faces that are usable in every view. It empties `measured`, whose stages are the largest thing in memory."""
    acquired, photo = measured[0].acquired, present(measured[0].photo)
    embeddings = torch.from_numpy(np.stack([present(view.embeddings) for view in measured]))
    stages = torch.from_numpy(np.stack([present(view.stages) for view in measured]))
    measured.clear()
    usable = torch.from_numpy(acquired) & embeddings.isfinite().all(2).all(0)
    _warn_of_failures(faces, usable)
    person = torch.tensor(require_people(faces), dtype=torch.int64)
    return Views(F.normalize(embeddings, dim=2), stages, person, torch.from_numpy(photo), listed)[usable]


def view_faces(
    data: FaceData, observer: Observer, recipe: Recipe, checker: Checker, runner: Runner, seed: int
) -> Viewed | None:
    """The chosen faces, and their views. None in every process but the leading one."""
    selection = _select(data, recipe, _faces_per_second(observer, runner.device), seed)
    faces = data.dataset.faces.take(selection.rows)
    measurer = Measurer(observer, ("embeddings", "stages"))
    measured = [measure_faces(data, faces, measurer, runner)]
    checker.before_fitting(data, faces, measured[0])
    for copy in range(1, 1 + selection.copies):
        measured.append(measure_faces(data, faces, measurer, runner, data.degradation, seed + copy))
    stride = max(1, len(faces) // selection.non_faces)
    some = faces.take(np.arange(0, len(faces), stride))
    non_faces = present(measure_faces(data, some, measurer, runner, NonFaces(), seed).stages)
    if not runner.leads:
        return None

    notes = []
    if not selection.is_complete:
        notes.append(
            f"{len(faces):,} of {len(data.dataset.faces):,} faces were used, with {selection.copies} degraded copies."
            " To use more, raise confidence.per_person, max_faces or seconds."
        )
    views = _stack(faces, measured, _listed_pairs(data.dataset, selection.rows))
    usable_non_faces = torch.from_numpy(non_faces[np.isfinite(non_faces).all(1)])
    return Viewed(faces, views, usable_non_faces, selection.copies, notes)
