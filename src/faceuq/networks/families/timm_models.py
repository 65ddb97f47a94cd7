"""Any timm model, with the user's state dict or with timm's own ImageNet weights."""

from ...errors import FaceuqError
from ...imaging.crops import Crop
from ..blueprint import Blueprint, State, Translation
from ..preprocessing import Preprocessing
from ..timm_trunk import TimmMapTrunk, TimmTrunk, timm_config, timm_preprocessing
from ..trunk import Trunk
from .base import Family, Request
from .renaming import prefixed, renamed, unwrapped, with_plain_linear

_USUAL_CROP = Crop()


class Timm(Family):
    """The timm model named `backbone`. What `train.py` makes with a pooled head is of this family too."""

    stored_name = "timm"

    def __init__(self, backbone: str = "", crop: Crop = _USUAL_CROP) -> None:
        self.backbone = backbone
        self.crop = crop

    def configured(self, request: Request) -> "Timm":
        """The family of the backbone and size that the user named."""
        if request.backbone is None:
            raise FaceuqError("recognizer=timm needs the model's name, as in recognizer.backbone=resnet18.")
        return Timm(request.backbone, Crop(size=request.size) if request.size else _USUAL_CROP)

    def label(self, request: Request) -> str:
        """Name the backbone, since that is what a file must fit."""
        return f"timm's {self.backbone}"

    def pretrained(self) -> tuple[Blueprint, Trunk]:
        """The model with its ImageNet weights, whose pooled features are then the embedding."""
        preprocessing = timm_preprocessing(self.backbone, self.crop)
        blueprint = Blueprint(self.stored_name, self.backbone, preprocessing, embedding_size=None)
        return blueprint, TimmTrunk(self.backbone, self.crop.size, pretrained=True)

    def translate(self, state: State) -> Translation:
        """Read the model's state dict. Its classifier, if the file has one, is the embedding layer."""
        config = timm_config(self.backbone)
        _, state = unwrapped(state, self._first_layer(config))
        state = prefixed("trunk.model.", state)
        state = renamed(state, {f"trunk.model.{config.get('classifier')}": "head.linear"})
        size, state = with_plain_linear(state)
        blueprint = Blueprint(self.stored_name, self.backbone, Preprocessing(self.crop), size, head_norm=False)
        return Translation(blueprint, state)

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make the model that the blueprint's variant names."""
        return TimmTrunk(blueprint.variant, blueprint.preprocessing.crop.size)

    def _first_layer(self, config: dict) -> str:
        """The top-level name of the model's first layer. Most models state it, which spares building one."""
        stated = config.get("first_conv")
        if not stated:
            model = TimmTrunk(self.backbone, _USUAL_CROP.size).model
            stated = next(iter(model.state_dict()))
        name = stated if isinstance(stated, str) else stated[0]
        return name.partition(".")[0]


class TimmMap(Timm):
    """What `train.py` makes of a timm model with a flat head."""

    stored_name = "timm_map"

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make the first stages of the model that the blueprint's variant names."""
        return TimmMapTrunk(blueprint.variant, blueprint.preprocessing.crop.size)
