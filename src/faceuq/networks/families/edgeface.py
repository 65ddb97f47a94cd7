"""EdgeFace: timm's EdgeNeXt, in a plain, a low-rank (`gamma`) and an 8-bit (`q`) release."""

from ...errors import FaceuqError
from ..blueprint import Blueprint, State, Translation
from ..trunk import Trunk
from .base import Family
from .timm_models import Timm

_PACKED = "._packed_params._packed_params"  # an 8-bit layer's weight and bias, as a pair
_QUANTISATION = ("._packed_params.dtype", ".scale", ".zero_point")  # of no use once the weight is in float32


class EdgeFace(Family):
    """The EdgeFace that is built on timm's `backbone`. Every release becomes that plain float32 model."""

    stored_name = Timm.stored_name

    def __init__(self, backbone: str) -> None:
        self._timm = Timm(backbone)

    def translate(self, state: State) -> Translation:
        """Make the linear layers plain, and read the result as a timm model."""
        plain = _with_plain_layers(state)
        if not any(key.endswith("head.fc.weight") for key in plain):
            raise FaceuqError("it has no layer named head.fc")
        return self._timm.translate(plain)

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make the timm model."""
        return self._timm.build_trunk(blueprint)


def _with_plain_layers(state: State) -> State:
    """Multiply out each low-rank layer, which is `linear2(linear1(x))`, and dequantise each 8-bit one."""
    plain = {}
    for key, value in state.items():
        if key.endswith(".linear1.weight"):
            second_factor = state.get(key.replace(".linear1.", ".linear2."), value.T)
            plain[key.replace(".linear1.", ".")] = second_factor @ value
        elif key.endswith(".linear2.bias"):
            plain[key.replace(".linear2.", ".")] = value
        elif key.endswith(_PACKED):
            layer = key.removesuffix(_PACKED)
            weight, bias = value
            plain[f"{layer}.weight"] = weight.dequantize()
            if bias is not None:
                plain[f"{layer}.bias"] = bias
        elif not key.endswith((".linear2.weight", *_QUANTISATION)):
            plain[key] = value
    return plain
