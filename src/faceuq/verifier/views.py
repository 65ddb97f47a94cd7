"""Labelled faces as a recogniser sees them: as they are, in degraded copies, and through simulated cameras."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from .._compute.kernels import count
from ..pairs.protocols import different_photographs, make_pairs
from .optimising import draw

NO_CAMERA = -1
RECUT_FOLD = 0  # the one whose faces are cut twice


def count_cameras(camera: Tensor) -> int:
    """How many simulated cameras these numbers name."""
    return len(camera[camera != NO_CAMERA].unique())


@dataclass(frozen=True)
class Views:
    """The measurements of each face in several views.

    View 0 is the image as it is. Degraded copies follow, and then those of simulated cameras.
    """

    units: Tensor  # (views, faces, dimensions) unit embeddings
    stages: Tensor  # (views, faces, features) pooled statistics of the recogniser's stages
    person: Tensor  # a number for each face
    photo: Tensor  # a hash for each face, which copies of one photograph share
    fold: Tensor  # of each face's person
    camera: Tensor  # (views, faces) the simulated camera's number, or NO_CAMERA; each sees one fold's people alone
    listed: tuple[Tensor, Tensor] | None = None  # the pairs to use and their labels, where a list gives them
    people_are_named: bool = True  # if not, only a listed pair is known to show two people

    def __getitem__(self, faces: Tensor) -> "Views":
        """The faces that a mask marks, and the listed pairs among them."""
        listed = None
        if self.listed is not None:
            index, mated = self.listed
            kept = faces[index].all(1)
            new_rows = faces.cumsum(0) - 1
            listed = (new_rows[index[kept]], mated[kept])
        return replace(
            self,
            units=self.units[:, faces],
            stages=self.stages[:, faces],
            person=self.person[faces],
            photo=self.photo[faces],
            fold=self.fold[faces],
            camera=self.camera[:, faces],
            listed=listed,
        )

    @property
    def without_camera(self) -> int:
        """How many views come before those of simulated cameras."""
        return count((self.camera == NO_CAMERA).all(1))

    def only(self, views: list[int]) -> "Views":
        """The faces in these views, which start with view 0."""
        return replace(self, units=self.units[views], stages=self.stages[views], camera=self.camera[views])

    def halves(self) -> tuple["Views", "Views"]:
        """Each has view 0 and every other copy. Where one view alone is by cameras, both have it."""
        first, second = {0}, {0}
        first.update(range(1, len(self.camera), 2))
        second.update(range(2, len(self.camera), 2))
        by_cameras = (self.camera != NO_CAMERA).any(1).nonzero()[:, 0].tolist()
        if len(by_cameras) == 1:
            first.update(by_cameras)
            second.update(by_cameras)
        return self.only(sorted(first)), self.only(sorted(second))

    def pairs(self, impostors: int, seed: int = 0) -> tuple[Tensor, Tensor]:
        """The (n, 2) faces of each pair, and whether it is mated. Two copies of one photograph are not a pair.

        These are the listed pairs, or else all mated ones and `impostors` non-mated ones for each face. With
        `impostors=0`, they are the mated ones alone.
        """
        if self.listed is None:
            made = make_pairs(self.person.numpy(), impostors, seed)
            index = torch.from_numpy(made.index).long()
            mated = torch.from_numpy(made.mated)
        else:
            index, mated = self.listed
        kept = different_photographs(self.photo, index)
        if impostors <= 0:
            kept &= mated
        return index[kept], mated[kept]

    def pairs_at_one_camera(self) -> tuple[Tensor, Tensor]:
        """The pairs whose two faces one simulated camera took, as rows of all views together, and their labels."""
        index, mated = self.pairs(impostors=0 if self.people_are_named else 1)
        cameras = self.camera[:, index]
        is_shared = (cameras[..., 0] == cameras[..., 1]) & (cameras[..., 0] != NO_CAMERA)
        view, pair = is_shared.nonzero().T
        rows = index[pair] + len(self.person) * view[:, None]
        if not self.people_are_named:
            return rows, mated[pair]
        strangers = self._strangers_at_one_camera()
        return torch.cat([rows, strangers]), torch.cat([mated[pair], mated.new_zeros(len(strangers))])

    def _strangers_at_one_camera(self) -> Tensor:
        camera = self.camera.flatten()
        taken = (camera != NO_CAMERA).nonzero()[:, 0]
        _, number = camera[taken].unique(return_inverse=True)
        together = make_pairs(number.numpy(), impostors=0)  # as if each camera were a person
        rows = taken[torch.from_numpy(together.index).long()]
        index = rows % len(self.person)
        are_strangers = self.person[index[:, 0]] != self.person[index[:, 1]]
        return rows[are_strangers & different_photographs(self.photo, index)]

    def degraded(self, index: Tensor, share: float, by_cameras: bool = True) -> Tensor:
        """The same pairs as rows of all views together, with about `share` of the sides a degraded copy.

        Unless `by_cameras`, no side is a simulated camera's.
        """
        views, faces = self.camera.shape
        if not by_cameras:
            views = self.without_camera
        if views == 1:
            return index
        view = torch.randint(1, views, index.shape)
        view *= torch.rand(index.shape) < share  # the others fall back to view 0
        return index + faces * view

    def draw_mated(self, pairs: int, degraded_share: float, by_cameras: bool = True) -> Tensor:
        """Draw mated pairs with replacement, as rows of all views together."""
        index, _ = self.pairs(impostors=0)
        person = self.person[index[:, 0]]
        # A person with many images has quadratically many pairs, so each of theirs is drawn less often.
        weights = torch.bincount(person)[person].float().rsqrt()
        return self.degraded(index[draw(weights, pairs)], degraded_share, by_cameras)


class Twins(NamedTuple):
    """Some views of one fold's faces, and the same again in slightly different crops."""

    as_cut: Views
    cut_again: Views
