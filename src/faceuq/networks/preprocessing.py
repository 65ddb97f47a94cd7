"""The input that a network was trained on. It travels with the weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import FaceuqError, check_choice
from ..imaging.crops import Crop

LEAST_STD = 1  # a smaller one was meant for values from 0 to 1
_TRIAL_IMAGES = 3  # an odd number, which shows up a network that fixes its batch size

Scale = float | Sequence[float] | None  # a mean or std as the user gives it


@dataclass(frozen=True)
class Preprocessing:
    """`(x - mean) / std` on values from 0 to 255, with both given in the network's own channel order."""

    crop: Crop = Crop()  # noqa: RUF009
    bgr: bool = False
    mean: tuple[float, ...] = (127.5, 127.5, 127.5)
    std: tuple[float, ...] = (127.5, 127.5, 127.5)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Preprocessing":
        """The inverse of `dataclasses.asdict`, also after a passage through JSON."""
        return cls(Crop(**saved["crop"]), bgr=saved["bgr"], mean=tuple(saved["mean"]), std=tuple(saved["std"]))

    def describe(self) -> dict[str, str]:
        """The channel order and the scaling, for a report."""
        return {
            "Channels": "BGR" if self.bgr else "RGB",
            "Scaling": f"(x - {_as_text(self.mean)}) / {_as_text(self.std)}",
        }

    def __call__(self, images: Tensor) -> Tensor:
        """Turn (n, height, width, 3) RGB bytes into (n, 3, height, width) floats, channels last in memory."""
        pixels = (images.flip(-1) if self.bgr else images).float()
        # Repeated for a whole row of pixels, since arithmetic on three values at a time is not vectorised.
        width = images.shape[2]
        mean = pixels.new_tensor(self.mean).repeat(width, 1)
        std = pixels.new_tensor(self.std).repeat(width, 1)
        return (pixels - mean).div_(std).permute(0, 3, 1, 2)

    def trial_input(self) -> Tensor:
        """A few scaled images of noise, always the same, on which two forms of a network can be compared."""
        shape = (_TRIAL_IMAGES, self.crop.size, self.crop.size, 3)
        return self(torch.randint(256, shape, generator=torch.Generator().manual_seed(0)))


def per_channel(option: str, value: float | Sequence[float]) -> tuple[float, ...]:
    """A mean or std for each of the three channels, from one number or three. An error names `option`."""
    try:
        return tuple(np.broadcast_to(np.asarray(value, float), 3).tolist())
    except ValueError:
        raise FaceuqError(f"{option} must be one number or three, not {value!r}.") from None


def input_overrides(group: str, bgr: bool | None, mean: Scale, std: Scale) -> dict[str, Any]:
    """The fields of `Preprocessing` that the user has set, by the options of this group."""
    check_choice(f"{group}.bgr", bgr, (None, True, False))
    overrides: dict[str, Any] = {}
    if bgr is not None:
        overrides["bgr"] = bgr
    if mean is not None:
        overrides["mean"] = per_channel(f"{group}.mean", mean)
    if std is not None:
        overrides["std"] = per_channel(f"{group}.std", std)
        if min(overrides["std"]) < LEAST_STD:
            raise FaceuqError(
                f"{group}.std={std} is too small, and would crowd all scores near 1. The scaling (x - mean) / std"
                f" is of values from 0 to 255: multiply both by 255, as in {group}.mean=127.5 {group}.std=127.5."
            )
    return overrides


def _as_text(values: tuple[float, ...]) -> str:
    """One number if all channels share it, and otherwise a list."""
    if len(set(values)) == 1:
        return f"{values[0]:g}"
    listed = ", ".join(f"{value:g}" for value in values)
    return f"[{listed}]"
