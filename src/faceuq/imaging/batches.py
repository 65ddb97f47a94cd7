"""What a datamodule hands to a LightningModule."""

from dataclasses import dataclass, fields

from torch import Tensor

from ..records import is_acquired
from .crops import Crop


@dataclass
class FaceBatch:
    images: dict[Crop, Tensor]  # (n, height, width, 3) RGB bytes, for each crop that was asked for
    rows: Tensor
    person: Tensor
    status: Tensor
    photo: Tensor  # equal for two copies of one file

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Tensor) -> "FaceBatch":
        columns = (getattr(self, column.name)[chosen] for column in fields(self)[1:])
        return FaceBatch({crop: images[chosen] for crop, images in self.images.items()}, *columns)

    def acquired(self) -> "FaceBatch":
        found = is_acquired(self.status)
        return self if found.all() else self[found]

    def pin_memory(self) -> "FaceBatch":
        self.images = {crop: images.pin_memory() for crop, images in self.images.items()}
        return self
