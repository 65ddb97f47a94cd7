"""A network that gives each face one number: PCNet, MNet or QNet."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

from torch import Tensor, nn

from ..imaging.crops import Crop
from .preprocessing import Preprocessing
from .stored import StoredNetwork, load_strictly
from .timm_trunk import TimmTrunk, timm_preprocessing


class QualityNet(StoredNetwork):
    """A timm model with a single output. `squash` keeps that between 0 and 1, as MNet's weights are."""

    file_kind = "quality"

    def __init__(
        self, backbone: str, preprocessing: Preprocessing, pretrained: bool = False, squash: bool = False
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.preprocessing = preprocessing
        self.squash = squash
        self.trunk = TimmTrunk(backbone, preprocessing.crop.size, pretrained)
        self.head = nn.Linear(self.trunk.width, 1)
        # Every face starts at one half, near the mean mated score, so that the first steps are calm.
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, 0.0 if squash else 0.5)

    @classmethod
    def new(cls, backbone: str, crop: Crop, pretrained: bool = False, squash: bool = False) -> "QualityNet":
        """A network to be trained, which scales its input as the backbone's ImageNet weights expect."""
        return cls(backbone, timm_preprocessing(backbone, crop), pretrained, squash)

    def forward(self, images: Tensor) -> Tensor:
        """One quality for each face, given (n, height, width, 3) RGB bytes."""
        features = self.trunk(self.preprocessing(images))
        output = self.head(features)[:, 0].float()
        return output.sigmoid() if self.squash else output

    def header(self) -> dict[str, Any]:
        """The constructor's arguments, less `pretrained`."""
        return {"backbone": self.backbone, "preprocessing": asdict(self.preprocessing), "squash": self.squash}

    @classmethod
    def from_stored(cls, header: dict[str, Any], state: Mapping[str, Tensor]) -> Self:
        """Build the network that the header describes, with these weights."""
        network = cls(header["backbone"], Preprocessing.from_dict(header["preprocessing"]), squash=header["squash"])
        load_strictly(network, state)
        return network
