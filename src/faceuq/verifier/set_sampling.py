"""The labelled pairs of sets from which a calibrator learns what fusing faces is worth."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.products import PairProducts
from ..pairs.protocols import places_in_turn
from ..records import Array
from .evidence import face_evidence
from .fusion import Fused, fuse, worth
from .sampling import Kind, Sample, resemblance
from .stage_probe import StageProbe
from .views import Views

LEAST_FACES = 3  # of a person, for a set of two and one more to compare it with

_MATED = 10_000  # pairs that are wanted from one fold ...
_MOST_ROUNDS = 60  # ... unless each person's faces would have to be dealt more often than this
_STRANGERS = 40  # that a set is compared with in one round
_SINGLE_SHARE = 0.5  # of the second sides that are one face, however many are left
_DEGRADED_SHARE = 0.7  # of the faces, in a round with degraded copies


def _sizes_up_to(most: Array, least: int, rng: np.random.Generator) -> Array:
    """Evenly spread in their logarithm."""
    return np.exp(rng.uniform(math.log(least), np.log(most + 1))).astype(np.int64).clip(least, most)


class _Dealer:
    """Deals the faces of each person who has enough into two sets, anew in each round."""

    def __init__(self, views: Views, seed: int) -> None:
        self._views = views
        self._rng = np.random.default_rng(seed)
        _, distinct = np.unique(views.photo.numpy(), return_index=True)
        person = views.person.numpy()[distinct]
        self._faces = distinct[np.bincount(person)[person] >= LEAST_FACES]
        _, first_of_each, self._who = np.unique(
            views.person.numpy()[self._faces], return_index=True, return_inverse=True
        )
        self.a_face_of_each = torch.from_numpy(self._faces[first_of_each])

    def _deal(self) -> tuple[Array, Array]:
        """The faces that are dealt, and the set of each: first come everyone's first sets, and then the second."""
        rng, sizes = self._rng, np.bincount(self._who)
        first_size = _sizes_up_to(sizes - 1, 2, rng)
        second_size = _sizes_up_to(sizes - first_size, 1, rng)
        second_size[rng.random(len(sizes)) < _SINGLE_SHARE] = 1
        place = places_in_turn(self._who, rng)
        is_second = place >= first_size[self._who]
        is_dealt = place < (first_size + second_size)[self._who]
        return self._faces[is_dealt], (self._who + len(sizes) * is_second)[is_dealt]

    def round(self, view: int) -> tuple[Tensor, Array]:
        """The members' rows of all views together, and their sets. Degraded copies are mixed with other views."""
        faces, owner = self._deal()
        rows = torch.from_numpy(faces)
        views = np.full(len(faces), view)
        if self.kind(view) == Kind.DEGRADED:
            views = self._rng.integers(1, self._views.without_camera, len(faces))
            views *= self._rng.random(len(faces)) < _DEGRADED_SHARE
        return rows + len(self._views.person) * torch.from_numpy(views), owner

    def kind(self, view: int) -> Kind:
        """That of the pairs in a round of this view."""
        if view == 0:
            return Kind.AS_GIVEN
        return Kind.DEGRADED if view < self._views.without_camera else Kind.ONE_CAMERA

    def turns(self) -> list[int]:
        """The view of each round. The faces as given, the copies and the cameras get about as many each."""
        all_views = len(self._views.camera)
        without_camera = self._views.without_camera
        kinds = [views for views in ([0], range(1, without_camera), range(without_camera, all_views)) if views]
        rounds = min(_MOST_ROUNDS, _MATED // len(self.a_face_of_each))
        turns = []
        for turn in range(max(1, rounds // len(kinds))):
            turns += [views[turn % len(views)] for views in kinds]
        return turns

    def couples(self, view: int) -> Tensor:
        """Whose first set is compared with whose second: everyone's own, and some strangers at the same camera."""
        camera = self._views.camera[view, self.a_face_of_each]
        could_meet = camera[:, None] == camera
        chance = _STRANGERS / could_meet.sum(1, keepdim=True)
        meets = could_meet & (torch.from_numpy(self._rng.random(could_meet.shape)) < chance)
        return meets.fill_diagonal_(True).nonzero()


def sample_sets(probe: StageProbe, views: Views, descriptors: Tensor, seed: int) -> list[Sample]:
    """Pairs of sets of these faces, in parts. `descriptors` is what the probe makes of every view of each face."""
    dealer = _Dealer(views, seed)
    people = len(dealer.a_face_of_each)
    if people < 2 or not views.people_are_named:
        return []
    units = views.units.flatten(0, 1)
    as_given = probe.split(descriptors[: len(views.person)])

    parts = []
    for view in dealer.turns():
        rows, owner = dealer.round(view)
        members = Fused(units[rows], descriptors[rows])
        sets = fuse(probe, members, owner, worth(members, owner))
        couples = dealer.couples(view)
        index = couples + torch.tensor([0, people])
        products = PairProducts(index, len(sets.means))
        directions = F.normalize(sets.means)
        described = probe.split(sets.descriptors, sets.variety)
        faces = dealer.a_face_of_each[couples]
        part = Sample(
            evidence=face_evidence(index, products(directions, directions), described, products),
            mated=couples[:, 0] == couples[:, 1],
            people=views.person[faces],
            fold=views.fold[faces[:, 0]],
            kind=torch.full((len(index),), dealer.kind(view), dtype=torch.int8),
            resemblance=resemblance(as_given, faces),
        )
        parts.append(part)
    return parts
