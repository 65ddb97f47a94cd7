"""The input that a network was trained on. It travels with the weights."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..imaging.crops import Crop


@dataclass(frozen=True)
class Preprocessing:
    """`(x - mean) / std` on values from 0 to 255, with both given in the network's own channel order."""

    crop: Crop = Crop()  # noqa: RUF009
    bgr: bool = False
    mean: tuple[float, ...] = (127.5, 127.5, 127.5)
    std: tuple[float, ...] = (127.5, 127.5, 127.5)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Preprocessing":
        return cls(Crop(**saved["crop"]), saved["bgr"], tuple(saved["mean"]), tuple(saved["std"]))

    def describe(self) -> dict[str, str]:
        """The channel order and the scaling, for a report."""
        mean, std = (
            f"{values[0]:g}" if len(set(values)) == 1 else f"[{', '.join(f'{value:g}' for value in values)}]"
            for values in (self.mean, self.std)
        )
        return {"Channels": "BGR" if self.bgr else "RGB", "Scaling": f"(x - {mean}) / {std}"}

    def __call__(self, images: Tensor) -> Tensor:
        """(n, height, width, 3) RGB bytes to (n, 3, height, width) floats, channels last in memory."""
        pixels = (images.flip(-1) if self.bgr else images).float()
        # For a whole row of pixels, since arithmetic on three values at a time is not vectorised.
        mean, std = (pixels.new_tensor(values).repeat(images.shape[2], 1) for values in (self.mean, self.std))
        return (pixels - mean).div_(std).permute(0, 3, 1, 2)
