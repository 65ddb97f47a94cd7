"""MagFace: ArcFace's network, with another input and with dropout."""

from ...errors import FaceuqError
from ..blueprint import Blueprint, State, Translation
from ..preprocessing import Preprocessing
from .arcface import ArcFace, renamed_iresnet
from .renaming import embedding_size, unwrapped


class MagFace(ArcFace):
    """MagFace's checkpoints, which keep the network under `features.`."""

    stored_name = "magface"

    def translate(self, state: State) -> Translation:
        """Read the IResNet. Its input, batch norms and dropout are as MagFace's code sets them."""
        wrappers, state = unwrapped(state, "conv1")
        if "features" not in wrappers:
            raise FaceuqError("its network does not lie under `features.`")
        depth, state = renamed_iresnet(state)
        blueprint = Blueprint(
            self.stored_name,
            str(depth),
            Preprocessing(bgr=True, mean=(0.0, 0.0, 0.0), std=(255.0, 255.0, 255.0)),
            embedding_size(state),
            eps=2e-5,
            dropout_rate=0.4,
            dropout_kind="channel",
        )
        return Translation(blueprint, state)
