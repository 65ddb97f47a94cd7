"""Labelled faces as a recogniser sees them: as they are, and in degraded copies."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..pairs.protocols import make_pairs
from .optimising import draw


@dataclass(frozen=True)
class Views:
    """`units` and `stages` are (views, faces, size). View 0 is the image as it is."""

    units: Tensor
    stages: Tensor
    person: Tensor
    photo: Tensor
    listed: tuple[Tensor, Tensor] | None = None  # the pairs to use and their labels, where a list gives them

    def __getitem__(self, faces: Tensor) -> "Views":
        """The faces that a mask marks, and the listed pairs among them."""
        listed = None
        if self.listed is not None:
            index, mated = self.listed
            kept = faces[index].all(1)
            listed = (faces.cumsum(0) - 1)[index[kept]], mated[kept]
        return Views(self.units[:, faces], self.stages[:, faces], self.person[faces], self.photo[faces], listed)

    def pairs(self, impostors: int, seed: int = 0) -> tuple[Tensor, Tensor]:
        """The listed pairs, or else all mated ones and `impostors` for each face. With 0, the mated ones alone."""
        if self.listed is None:
            made = make_pairs(self.person.numpy(), impostors, seed)
            index, mated = torch.from_numpy(made.index).long(), torch.from_numpy(made.mated)
        else:
            index, mated = self.listed
        kept = (self.photo[index[:, 0]] != self.photo[index[:, 1]]) & (mated | (impostors > 0))
        return index[kept], mated[kept]

    def degraded(self, index: Tensor, share: float) -> Tensor:
        """The same pairs as rows of all views together, with about `share` of the sides a degraded copy."""
        views, faces = self.units.shape[:2]
        if views == 1:
            return index
        return index + faces * torch.randint(1, views, index.shape) * (torch.rand(index.shape) < share)

    def draw_mated(self, count: int, degraded_share: float) -> Tensor:
        """A person with many images has quadratically many pairs, so each of theirs is drawn less often."""
        index = self.pairs(0)[0]
        who = self.person[index[:, 0]]
        return self.degraded(index[draw(torch.bincount(who)[who].float().rsqrt(), count)], degraded_share)
