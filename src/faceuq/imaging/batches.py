"""Aligned faces as tensors: what a datamodule hands to a LightningModule, and what is measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..records import Array, is_acquired
from .acquisition import Acquired
from .crops import Crop

NOBODY = -1  # the person number of a face whose person is not known


@dataclass
class FaceBatch:
    """Some rows of a table of faces."""

    images: dict[Crop, Tensor]  # (n, height, width, 3) RGB bytes, for each crop that was asked for
    rows: Tensor
    person: Tensor
    status: Tensor
    photo: Tensor  # equal for two copies of one file

    @classmethod
    def of(cls, faces: Sequence[Acquired], rows: Array | None = None, person: Array | None = None) -> "FaceBatch":
        """One or more faces, stacked. Without `rows`, they are numbered from 0."""
        images = {}
        for crop in faces[0].images:
            images[crop] = torch.from_numpy(np.stack([face.images[crop] for face in faces]))
        return cls(
            images=images,
            rows=torch.arange(len(faces)) if rows is None else torch.tensor(rows, dtype=torch.int64),
            person=torch.full((len(faces),), NOBODY) if person is None else torch.tensor(person, dtype=torch.int64),
            status=torch.tensor([face.status for face in faces], dtype=torch.int64),
            photo=torch.tensor([face.photo for face in faces], dtype=torch.int64),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def _each(self, change: Callable[[Tensor], Tensor]) -> "FaceBatch":
        return FaceBatch(
            images={crop: change(images) for crop, images in self.images.items()},
            rows=change(self.rows),
            person=change(self.person),
            status=change(self.status),
            photo=change(self.photo),
        )

    def __getitem__(self, chosen: Tensor) -> "FaceBatch":
        return self._each(lambda column: column[chosen])

    def on(self, device: torch.device) -> "FaceBatch":
        """The same faces on this device."""
        return self._each(lambda column: column.to(device))

    def acquired(self) -> "FaceBatch":
        """Without the failures to acquire."""
        found = is_acquired(self.status)
        return self if found.all() else self[found]

    def pin_memory(self) -> "FaceBatch":
        """Called by a loader, so that the images reach a GPU sooner."""
        self.images = {crop: images.pin_memory() for crop, images in self.images.items()}
        return self
