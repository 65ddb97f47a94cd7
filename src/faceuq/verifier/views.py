"""Labelled faces as a recogniser sees them: as they are, and in degraded copies."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..pairs.protocols import different_photographs, make_pairs
from .optimising import draw


@dataclass(frozen=True)
class Views:
    """The measurements of each face in several views. View 0 is the image as it is, and the others are degraded."""

    units: Tensor  # (views, faces, dimensions) unit embeddings
    stages: Tensor  # (views, faces, features) pooled statistics of the recogniser's stages
    person: Tensor  # a number for each face
    photo: Tensor  # a hash for each face, which copies of one photograph share
    listed: tuple[Tensor, Tensor] | None = None  # the pairs to use and their labels, where a list gives them

    def __getitem__(self, faces: Tensor) -> "Views":
        """The faces that a mask marks, and the listed pairs among them."""
        listed = None
        if self.listed is not None:
            index, mated = self.listed
            kept = faces[index].all(1)
            new_rows = faces.cumsum(0) - 1
            listed = (new_rows[index[kept]], mated[kept])
        return Views(
            units=self.units[:, faces],
            stages=self.stages[:, faces],
            person=self.person[faces],
            photo=self.photo[faces],
            listed=listed,
        )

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

    def degraded(self, index: Tensor, share: float) -> Tensor:
        """The same pairs as rows of all views together, with about `share` of the sides a degraded copy."""
        views, faces = self.units.shape[:2]
        if views == 1:
            return index
        view = torch.randint(1, views, index.shape)
        view *= torch.rand(index.shape) < share  # the others fall back to view 0
        return index + faces * view

    def draw_mated(self, count: int, degraded_share: float) -> Tensor:
        """Draw mated pairs with replacement, as rows of all views together."""
        index, _ = self.pairs(impostors=0)
        person = self.person[index[:, 0]]
        # A person with many images has quadratically many pairs, so each of theirs is drawn less often.
        weights = torch.bincount(person)[person].float().rsqrt()
        return self.degraded(index[draw(weights, count)], degraded_share)
