"""Any timm model as a trunk."""

import difflib

import torch
from torch import Tensor

from ..errors import FaceuqError
from ..imaging.crops import Crop
from .preprocessing import Preprocessing
from .trunk import Trunk


def timm_config(name: str) -> dict:
    import timm

    # Only registered names: timm would follow "hf-hub:..." from a weights file onto the network.
    if ":" in name or not timm.is_model(name):
        close = difflib.get_close_matches(name, timm.list_models(), n=3)
        raise FaceuqError(
            f"timm has no model named {name!r}." + (f" Did you mean {', '.join(close)}?" if close else "")
        )
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise FaceuqError(str(error)) from error
    return config.to_dict() if config else {}


def timm_preprocessing(name: str, crop: Crop) -> Preprocessing:
    """The scaling that the model's ImageNet weights expect."""
    config = timm_config(name)
    mean, std = (tuple(255 * value for value in config.get(key, (0.5,) * 3)) for key in ("mean", "std"))
    return Preprocessing(crop, mean=mean, std=std)


class TimmTrunk(Trunk):
    def __init__(self, name: str, size: int, pretrained: bool = False) -> None:
        import timm

        super().__init__()
        config = timm_config(name)
        options = {"img_size": size} if config.get("fixed_input_size") else {}
        try:
            self.model = timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
        except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
            remedy = "Check the connection to huggingface.co, or set model.pretrained=false." if pretrained else ""
            raise FaceuqError(f"timm could not make {name} for {size}-pixel faces ({error}). {remedy}") from error
        known = dict(self.model.named_modules())
        levels = [level for level in getattr(self.model, "feature_info", []) if level["module"] in known]
        self.stages = {f"model.{level['module']}": level["num_chs"] for level in levels[:: max(1, len(levels) // 4)]}
        with torch.no_grad():
            self.width = self.eval()(torch.zeros(1, 3, size, size)).shape[1]
        self.train()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels).flatten(1)
