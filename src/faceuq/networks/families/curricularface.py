"""CurricularFace: the IR network, whose blocks are one flat list of numbered layers."""

from ..blueprint import Blueprint, State, Translation
from ..preprocessing import Preprocessing
from ..resnets import FACE_DEPTHS, BlockStyle, FaceResNet
from ..trunk import Trunk
from .base import Family
from .renaming import block_names, block_positions, embedding_size, find_depth, renamed, unwrapped, with_affine_norm

_DROPOUT_RATE = 0.4  # with which the published networks were trained
_OUTER_LAYERS = {
    "input_layer.0": "trunk.stem.conv",
    "input_layer.1": "trunk.stem.norm",
    "input_layer.2": "trunk.act",
    "output_layer.0": "trunk.norm",
    "output_layer.3": "head.linear",
    "output_layer.4": "head.norm",
}
_SHORTCUT_LAYERS = {"shortcut_layer.0": "shortcut.conv", "shortcut_layer.1": "shortcut.norm"}


class CurricularFace(Family):
    """`CurricularFace_Backbone.pth`, or an IR network of another depth."""

    stored_name = "curricularface"
    building_device = "meta"
    style = BlockStyle(middle_norm=False, strided_projection=False)
    # faceuq's names for the layers of a block's `res_layer`, in the order in which the checkpoint numbers them.
    residual_layers: tuple[str, ...] = ("norm", "first.conv", "act", "second.conv", "second.norm")

    def translate(self, state: State) -> Translation:
        """Read an IR network, and deal its blocks into stages."""
        wrappers, state = unwrapped(state, "input_layer")
        depth = find_depth(state, r"body\.\d+\.", FACE_DEPTHS)
        layers = {f"res_layer.{number}": name for number, name in enumerate(self.residual_layers)} | _SHORTCUT_LAYERS
        names = dict(_OUTER_LAYERS)
        for number, (stage, block) in enumerate(block_positions(FACE_DEPTHS[depth])):
            names |= block_names(f"body.{number}.", stage, block, layers)
        state = with_affine_norm(renamed(state, names))
        preprocessing = Preprocessing(bgr=self.takes_bgr(wrappers))
        blueprint = Blueprint(
            self.stored_name, str(depth), preprocessing, embedding_size(state), dropout_rate=_DROPOUT_RATE
        )
        return Translation(blueprint, state)

    def takes_bgr(self, wrappers: list[str]) -> bool:
        """Whether a network that was found under these wrappers was trained on BGR images."""
        return False

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make an IR network whose depth is the blueprint's variant."""
        return FaceResNet(self.style, int(blueprint.variant), blueprint.eps)
