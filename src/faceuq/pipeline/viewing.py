"""Measuring the faces that a verifier is fitted on: as they are, degraded, through simulated cameras, and cut again."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..estimators import Observer
from ..estimators.measuring import Measurer
from ..imaging.non_faces import NonFaces
from ..imaging.recropping import Recropped
from ..metrics.functional.inputs import check_both_classes
from ..pairs.protocols import require_people
from ..records import AnyTransform, Array, DataSet, Faces, Measurements, present
from ..verifier.cross_fitting import deal_folds
from ..verifier.recipe import Recipe
from ..verifier.views import RECUT_FOLD, Twins, Views
from .checking import Checker
from .data import FaceData
from .measuring import measure_faces
from .runner import Runner
from .view_plans import Selection, ViewPlan, faces_per_second, one_view_of_each_kind, own_list, plan_views, select_faces

log = logging.getLogger(__name__)

_MOST_NAMED = 10  # failures to acquire


class Viewed(NamedTuple):
    """What a probe is fitted on."""

    faces: Faces
    views: Views
    twins: Twins
    non_faces: Tensor  # the stages of images that show no aligned face
    selection: Selection


def _listed_pairs(dataset: DataSet, rows: Array) -> tuple[Tensor, Tensor] | None:
    """The user's own pairs among these rows, and their labels."""
    pairs = own_list(dataset)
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


def _in_order(measured: Measurements, order: Array) -> Measurements:
    """Undo `take(order)`."""
    back = np.argsort(order)
    return Measurements.from_columns({name: values[back] for name, values in measured.columns().items()})


def _readings(measured: list[Measurements]) -> tuple[Tensor, Tensor]:
    """The unit embeddings and the stages of all views. It empties `measured`, which is the largest thing in memory."""
    embeddings = torch.from_numpy(np.stack([present(view.embeddings) for view in measured]))
    stages = torch.from_numpy(np.stack([present(view.stages) for view in measured]))
    measured.clear()
    return F.normalize(embeddings, dim=2), stages


def _is_usable(views: Views) -> Tensor:
    """For each face, whether it has an embedding in every view. A failure to acquire has none."""
    return views.units.isfinite().all(2).all(0)


@dataclass(frozen=True)
class _Viewer:
    """Measures faces in one view after another."""

    data: FaceData
    measurer: Measurer
    runner: Runner

    def __call__(self, faces: Faces, transform: AnyTransform | None, seed: int) -> Measurements:
        return measure_faces(self.data, faces, self.measurer, self.runner, transform, seed)

    def in_view(self, faces: Faces, view: ViewPlan, rows: Array, recropped: bool = False) -> Measurements:
        """These rows. They are measured camera by camera, so that each camera is built once."""
        order = np.argsort(view.camera[rows], kind="stable")
        transform = Recropped(view.transform) if recropped else view.transform
        return _in_order(self(faces.take(rows[order]), transform, view.seed), order)


def view_faces(
    data: FaceData, observer: Observer, recipe: Recipe, checker: Checker, runner: Runner, seed: int
) -> Viewed | None:
    """The chosen faces, and their views. None in every process but the leading one."""
    selection = select_faces(data, recipe, faces_per_second(observer, runner.device), seed)
    faces = data.dataset.faces.take(selection.rows)
    person = require_people(faces)
    fold = deal_folds(person, seed)[person]
    plans = plan_views(faces, fold.numpy(), data.degradation, selection, seed)
    viewer = _Viewer(data, Measurer(observer, ("embeddings", "stages")), runner)

    everyone = np.arange(len(faces))
    measured = [viewer.in_view(faces, plans[0], everyone)]
    checker.before_fitting(data, faces, measured[0])
    measured += [viewer.in_view(faces, plan, everyone) for plan in plans[1:]]
    is_recut = fold == RECUT_FOLD
    one_of_each = one_view_of_each_kind(selection)
    recut = [viewer.in_view(faces, plans[at], everyone[is_recut.numpy()], recropped=True) for at in one_of_each]
    stride = max(1, len(faces) // selection.non_faces)
    non_faces = present(viewer(faces.take(everyone[::stride]), NonFaces(), seed).stages)
    if not runner.leads:
        return None

    photo = torch.from_numpy(present(measured[0].photo))
    views = Views(
        *_readings(measured),
        person=torch.tensor(person, dtype=torch.int64),
        photo=photo,
        fold=fold,
        camera=torch.from_numpy(np.stack([plan.camera for plan in plans])),
        listed=_listed_pairs(data.dataset, selection.rows),
        people_are_named=faces.people is not None or own_list(data.dataset) is None,
    )
    as_cut = views[is_recut].only(one_of_each)
    units, stages = _readings(recut)
    cut_again = replace(as_cut, units=units, stages=stages)
    is_usable_twice = _is_usable(as_cut) & _is_usable(cut_again)
    twins = Twins(as_cut[is_usable_twice], cut_again[is_usable_twice])

    usable = _is_usable(views)
    _warn_of_failures(faces, usable)
    usable_non_faces = torch.from_numpy(non_faces[np.isfinite(non_faces).all(1)])
    return Viewed(faces, views[usable], twins, usable_non_faces, selection)
