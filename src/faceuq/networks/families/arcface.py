"""ArcFace: the IResNet of InsightFace's arcface_torch."""

from ...errors import FaceuqError
from ..blueprint import Blueprint, State, Translation
from ..resnets import FACE_DEPTHS, BlockStyle, FaceResNet
from ..trunk import Trunk
from .base import Family
from .renaming import block_names, block_positions, embedding_size, find_depth, renamed, unwrapped

_OUTER_LAYERS = {
    "conv1": "trunk.stem.conv",
    "bn1": "trunk.stem.norm",
    "prelu": "trunk.act",
    "bn2": "trunk.norm",
    "fc": "head.linear",
    "features": "head.norm",
}
_BLOCK_LAYERS = {
    "bn1": "norm",
    "conv1": "first.conv",
    "bn2": "first.norm",
    "prelu": "act",
    "conv2": "second.conv",
    "bn3": "second.norm",
    "downsample.0": "shortcut.conv",
    "downsample.1": "shortcut.norm",
}


class ArcFace(Family):
    """arcface_torch's `backbone.pth`, of any depth."""

    stored_name = "arcface"
    building_device = "meta"

    def translate(self, state: State) -> Translation:
        """Read an IResNet, unless it is MagFace's, which has the same tensors and takes another input."""
        wrappers, state = unwrapped(state, "conv1")
        if "features" in wrappers:
            raise FaceuqError("its network lies under `features.`, as MagFace's does")
        depth, state = renamed_iresnet(state)
        return Translation(Blueprint(self.stored_name, str(depth), embedding_size=embedding_size(state)), state)

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make an IResNet whose depth is the blueprint's variant."""
        style = BlockStyle(middle_norm=True, strided_projection=True)
        return FaceResNet(style, int(blueprint.variant), blueprint.eps)


def renamed_iresnet(state: State) -> tuple[int, State]:
    """The depth of an IResNet, and its tensors under faceuq's names."""
    depth = find_depth(state, r"layer\d\.\d+\.", FACE_DEPTHS)
    names = dict(_OUTER_LAYERS)
    for stage, block in block_positions(FACE_DEPTHS[depth]):
        names |= block_names(f"layer{stage + 1}.{block}.", stage, block, _BLOCK_LAYERS)
    return depth, renamed(state, names)
