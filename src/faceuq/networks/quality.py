"""A network that gives each face one number: PCNet, or one of its baselines."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_count
from .preprocessing import Preprocessing
from .stored import StoredNetwork, load_strictly
from .timm_trunk import ShallowTimmTrunk, TimmTrunk

_LEAST_SIZE = 16  # pixels


class QualityNet(StoredNetwork):
    """A timm model with a single output. `squash` keeps that between 0 and 1, as MNet's weights are.

    Two things make it quicker: larger crops are reduced to `seen_size` pixels, and a `shallow` one ends at stride 16.
    """

    file_kind = "quality"

    def __init__(
        self,
        backbone: str,
        preprocessing: Preprocessing,
        pretrained: bool = False,
        squash: bool = False,
        seen_size: int | None = None,
        shallow: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.preprocessing = preprocessing
        self.squash = squash
        self.seen_size = min(seen_size or preprocessing.crop.size, preprocessing.crop.size)
        self.shallow = shallow
        check_count("model.seen_size", self.seen_size, least=_LEAST_SIZE)
        trunk = ShallowTimmTrunk if shallow else TimmTrunk
        self.trunk = trunk(backbone, self.seen_size, pretrained)
        self.head = nn.Linear(self.trunk.width, 1)
        # Every face starts at one half, near the mean mated score, so that the first steps are calm.
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, 0.0 if squash else 0.5)

    def forward(self, images: Tensor) -> Tensor:
        """One quality for each face, given (n, height, width, 3) RGB bytes."""
        pixels = self.preprocessing(images)
        if self.seen_size < self.preprocessing.crop.size:
            pixels = F.interpolate(pixels, self.seen_size, mode="bilinear")
        features = self.trunk(pixels)
        output = self.head(features)[:, 0].float()
        return output.sigmoid() if self.squash else output

    def header(self) -> dict[str, Any]:
        """The constructor's arguments, less `pretrained`."""
        return {
            "backbone": self.backbone,
            "preprocessing": asdict(self.preprocessing),
            "squash": self.squash,
            "seen_size": self.seen_size,
            "shallow": self.shallow,
        }

    @classmethod
    def from_stored(cls, header: dict[str, Any], state: Mapping[str, Tensor]) -> Self:
        """Build the network that the header describes, with these weights. Format 1 has no `seen_size` or `shallow`."""
        options = dict(header)
        options["preprocessing"] = Preprocessing.from_dict(header["preprocessing"])
        network = cls(**options)
        load_strictly(network, state)
        return network
