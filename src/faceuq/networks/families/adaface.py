"""AdaFace: CurricularFace's network, with one more batch norm in each block."""

from ..resnets import BlockStyle
from .curricularface import CurricularFace


class AdaFace(CurricularFace):
    """AdaFace's Lightning checkpoints, and CVLface's files."""

    stored_name = "adaface"
    style = BlockStyle(middle_norm=True, strided_projection=False)
    residual_layers = ("norm", "first.conv", "first.norm", "act", "second.conv", "second.norm")

    def takes_bgr(self, wrappers: list[str]) -> bool:
        """AdaFace's own files take BGR. CVLface's, which keep the network under `net.`, take RGB."""
        return "net" not in wrappers
