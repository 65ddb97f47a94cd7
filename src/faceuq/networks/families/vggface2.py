"""VGGFace2's ResNets and SENet, from Oxford's files or from cydonia999's conversion of them."""

from collections.abc import Callable
from dataclasses import dataclass

from ...imaging.crops import Crop
from ..blueprint import Blueprint, State, Translation
from ..preprocessing import Preprocessing
from ..resnets import VGGFACE2_DEPTHS, VGGFace2ResNet
from ..trunk import Trunk
from .base import Family
from .renaming import block_names, block_positions, find_depth, renamed, unwrapped, with_plain_linear

_CROP = Crop("box", 224)
_MEAN_RGB = (131.0912, 103.8827, 91.4953)  # of VGGFace2's training images
_UNSCALED = (1.0, 1.0, 1.0)
# The classifiers of people are dropped. Only some of Oxford's files have an embedding layer.
_LAST_LAYERS = {"fc": None, "classifier": None, "feat_extract": "head.linear"}


@dataclass(frozen=True)
class _Release:
    """How one release of the networks names its layers, and the input that it takes."""

    preprocessing: Preprocessing
    stem_conv: str
    stem_norm: str
    block_pattern: str
    block_prefix: Callable[[int, int], str]  # of a stage and a place in it, both counted from 0
    block_layers: dict[str, str]


_OXFORD = _Release(
    Preprocessing(_CROP, bgr=False, mean=_MEAN_RGB, std=_UNSCALED),
    stem_conv="conv1_7x7_s2",
    stem_norm="conv1_7x7_s2_bn",
    block_pattern=r"conv[2-5]_\d+_",
    block_prefix=lambda stage, block: f"conv{stage + 2}_{block + 1}_",
    block_layers={
        "1x1_reduce": "reduce.conv",
        "1x1_reduce_bn": "reduce.norm",
        "3x3": "middle.conv",
        "3x3_bn": "middle.norm",
        "1x1_increase": "increase.conv",
        "1x1_increase_bn": "increase.norm",
        "1x1_proj": "shortcut.conv",
        "1x1_proj_bn": "shortcut.norm",
        "1x1_down": "gate.0",
        "1x1_up": "gate.2",
    },
)
_CYDONIA = _Release(
    Preprocessing(_CROP, bgr=True, mean=_MEAN_RGB[::-1], std=_UNSCALED),
    stem_conv="conv1",
    stem_norm="bn1",
    block_pattern=r"layer\d\.\d+\.",
    block_prefix=lambda stage, block: f"layer{stage + 1}.{block}.",
    block_layers={
        "conv1": "reduce.conv",
        "bn1": "reduce.norm",
        "conv2": "middle.conv",
        "bn2": "middle.norm",
        "conv3": "increase.conv",
        "bn3": "increase.norm",
        "downsample.0": "shortcut.conv",
        "downsample.1": "shortcut.norm",
        "conv4": "gate.0",
        "conv5": "gate.2",
    },
)


class VGGFace2(Family):
    """VGGFace2's ResNet of the given depth."""

    stored_name = "vggface2_resnet"
    building_device = "meta"
    excite = False  # whether each block has a squeeze-and-excitation gate

    def __init__(self, depth: int = 50) -> None:
        self.depth = depth

    def translate(self, state: State) -> Translation:
        """Read either release, which the name of the first layer tells apart."""
        is_oxford = any(key.endswith(f"{_OXFORD.stem_conv}.weight") for key in state)
        release = _OXFORD if is_oxford else _CYDONIA
        _, state = unwrapped(state, release.stem_conv)
        blocks_per_stage = VGGFACE2_DEPTHS[self.depth]
        depth = find_depth(state, release.block_pattern, {self.depth: blocks_per_stage})
        names = _LAST_LAYERS | {release.stem_conv: "trunk.stem.conv", release.stem_norm: "trunk.stem.norm"}
        for stage, block in block_positions(blocks_per_stage):
            names |= block_names(release.block_prefix(stage, block), stage, block, release.block_layers)
        size, state = with_plain_linear(renamed(state, names))
        return Translation(Blueprint(self.stored_name, str(depth), release.preprocessing, size, head_norm=False), state)

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make the network whose depth is the blueprint's variant."""
        return VGGFace2ResNet(int(blueprint.variant), excite=self.excite)


class VGGFace2SENet(VGGFace2):
    """VGGFace2's SENet of the given depth."""

    stored_name = "vggface2_senet"
    excite = True
