"""Any timm model as a trunk."""

import difflib
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import FaceuqError
from ..imaging.crops import Crop
from ..io.hub import cached_file
from .preprocessing import Preprocessing
from .trunk import Trunk

_UNSTATED_SCALING = (0.5, 0.5, 0.5)  # the mean and std, on values from 0 to 1, of a model that states none
_STAGES = 4  # about so many, as in a ResNet, though a transformer lists each of its blocks
_MAP_STRIDE = 16  # which leaves 7 x 7 of 112 x 112 pixels, as an IResNet does


def timm_config(name: str) -> dict:
    """What timm records about a model, such as its input and the names of its first and last layers."""
    import timm

    # Only registered names: timm would follow "hf-hub:..." from a weights file onto the network.
    if ":" in name or not timm.is_model(name):
        message = f"timm has no model named {name!r}."
        close = difflib.get_close_matches(name, timm.list_models(), n=3)
        if close:
            message += f" Did you mean {', '.join(close)}?"
        raise FaceuqError(message)
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise FaceuqError(str(error)) from error
    return config.to_dict() if config else {}


def timm_preprocessing(name: str, crop: Crop) -> Preprocessing:
    """The scaling that the model's ImageNet weights expect."""
    config = timm_config(name)
    mean = tuple(255 * value for value in config.get("mean", _UNSTATED_SCALING))
    std = tuple(255 * value for value in config.get("std", _UNSTATED_SCALING))
    return Preprocessing(crop, mean=mean, std=std)


class TimmTrunk(Trunk):
    """The timm model of this name, without its classifier, for faces of `size` pixels a side."""

    def __init__(self, name: str, size: int, pretrained: bool = False) -> None:
        super().__init__()
        self.model = _create_model(name, size, pretrained)
        self.stages = {f"model.{module}": channels for module, channels in _stages(self.model).items()}
        self.eval()  # so that the blank image leaves no trace in the batch norms
        with torch.no_grad():
            self.width = self(torch.zeros(1, 3, size, size)).shape[1]
        self.train()

    def forward(self, pixels: Tensor) -> Tensor:
        """The pooled features, which the model's classifier would read."""
        return self.model(pixels).flatten(1)


class _ShallowTrunk(Trunk):
    """The timm model of this name, up to its last map of stride 16."""

    def __init__(self, name: str, size: int, pretrained: bool, remedy: str) -> None:
        """`remedy` is the option for a model that timm cannot cut short."""
        super().__init__()
        self.model = _create_model(name, size, pretrained)
        if not hasattr(self.model, "prune_intermediate_layers"):
            raise FaceuqError(f"timm gives no feature map of {name}. Pass {remedy}.")
        strides = [level["reduction"] for level in self.model.feature_info]
        self.level = max((at for at, stride in enumerate(strides) if stride <= _MAP_STRIDE), default=len(strides) - 1)
        self.stages = {f"model.{module}": channels for module, channels in _stages(self.model, self.level + 1).items()}
        self.model.prune_intermediate_layers([self.level], prune_norm=True)
        self.eval()  # so that the blank image leaves no trace in the batch norms
        with torch.no_grad():
            self.map_shape = self.maps(torch.zeros(1, 3, size, size)).shape[1:]
        self.train()

    def maps(self, pixels: Tensor) -> Tensor:
        """(n, channels, height, width) activations."""
        (maps,) = self.model.forward_intermediates(
            pixels, indices=[self.level], stop_early=True, intermediates_only=True
        )
        return maps


class TimmMapTrunk(_ShallowTrunk):
    """Keeps the whole map, since an aligned face has its eyes and mouth at known places, which pooling would lose."""

    def __init__(self, name: str, size: int, pretrained: bool = False) -> None:
        super().__init__(name, size, pretrained, remedy="model.head=pooled")
        channels, height, width = self.map_shape
        self.norm = nn.BatchNorm2d(channels)
        self.run = height * width
        self.width = channels * self.run

    def forward(self, pixels: Tensor) -> Tensor:
        """The map after a batch norm, flattened channel by channel."""
        return self.norm(self.maps(pixels)).flatten(1)


class ShallowTimmTrunk(_ShallowTrunk):
    """Pools the map. The last stage would add little to a judgement of quality, and takes a third of the time."""

    def __init__(self, name: str, size: int, pretrained: bool = False) -> None:
        super().__init__(name, size, pretrained, remedy="model.shallow=false")
        self.width = self.map_shape[0]

    def forward(self, pixels: Tensor) -> Tensor:
        """The mean of each channel."""
        return self.maps(pixels).mean((2, 3))


def _create_model(name: str, size: int, pretrained: bool) -> Any:
    import timm

    config = timm_config(name)
    options: dict[str, Any] = {"img_size": size} if config.get("fixed_input_size") else {}
    if pretrained and config.get("hf_hub_id"):
        # timm would ask the hub again for each network, and wait for it where there is no connection.
        downloaded = cached_file(config["hf_hub_id"], "model.safetensors")
        options["pretrained_cfg_overlay"] = {"file": downloaded} if downloaded else None
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        remedy = "Check the connection to huggingface.co, or set model.pretrained=false." if pretrained else ""
        raise FaceuqError(f"timm could not make {name} for {size}-pixel faces ({error}). {remedy}") from error


def _stages(model: nn.Module, most: int | None = None) -> dict[str, int]:
    """The names and channels of evenly spaced feature levels, out of the first `most` that timm lists."""
    modules = dict(model.named_modules())
    levels = [level for level in list(getattr(model, "feature_info", []))[:most] if level["module"] in modules]
    step = max(1, len(levels) // _STAGES)
    return {level["module"]: level["num_chs"] for level in levels[::step]}
