"""A network that gives each face one number: PCNet, MNet or QNet."""

from dataclasses import asdict
from pathlib import Path

from torch import Tensor, nn

from ..errors import FaceuqError, StrPath
from ..imaging.crops import Crop
from ..io.formats import load_weights, save_weights
from ..io.hashing import fingerprint, tensors_fingerprint
from .preprocessing import Preprocessing
from .recognizer import load_strictly
from .timm_trunk import TimmTrunk, timm_preprocessing


class QualityNet(nn.Module):
    def __init__(
        self, backbone: str, preprocessing: Preprocessing, pretrained: bool = False, squash: bool = False
    ) -> None:
        """`squash` keeps the output between 0 and 1, as MNet's weights are."""
        super().__init__()
        self.backbone, self.preprocessing, self.squash = backbone, preprocessing, squash
        self.trunk = TimmTrunk(backbone, preprocessing.crop.size, pretrained)
        self.head = nn.Linear(self.trunk.width, 1)
        # Every face starts at one half, near the mean mated score, so that the first steps are calm.
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, 0.0 if squash else 0.5)

    @classmethod
    def new(cls, backbone: str, crop: Crop, pretrained: bool = False, squash: bool = False) -> "QualityNet":
        return cls(backbone, timm_preprocessing(backbone, crop), pretrained, squash)

    def forward(self, images: Tensor) -> Tensor:
        output = self.head(self.trunk(self.preprocessing(images)))[:, 0].float()
        return output.sigmoid() if self.squash else output

    def _description(self) -> dict:
        return {"backbone": self.backbone, "preprocessing": asdict(self.preprocessing), "squash": self.squash}

    def fingerprint(self) -> str:
        return fingerprint(self._description(), tensors_fingerprint(self.state_dict()))

    def save(self, path: Path) -> None:
        save_weights(path, "quality", self._description(), self.state_dict())

    @classmethod
    def load(cls, path: StrPath) -> "QualityNet":
        saved, state = load_weights(path, "quality")
        try:
            network = cls(saved["backbone"], Preprocessing.from_dict(saved["preprocessing"]), squash=saved["squash"])
            load_strictly(network, state)
        except (KeyError, TypeError, FaceuqError) as error:
            raise FaceuqError(f"{path} does not hold the network that it describes: {error}") from error
        return network.eval()
