"""Any ONNX model that takes one image. The ONNX packages are an extra, so they are imported only when needed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from ...errors import FaceuqError
from ..blueprint import Blueprint, State, Translation
from ..trunk import Trunk
from .base import Family, Request


class Onnx(Family):
    """A file that holds the network as well as its weights. `size` and `overrides` are what is known of its input."""

    stored_name = "onnx"

    def __init__(self, size: int | None = None, overrides: Mapping[str, Any] | None = None) -> None:
        self.size = size
        self.overrides = dict(overrides or {})

    def configured(self, request: Request) -> "Onnx":
        """The family with what the user said of the input, which the graph may leave open."""
        request.refuse_backbone()
        return Onnx(request.size, request.overrides)

    def read(self, path: Path) -> Translation:
        """Split the graph in this file into a trunk and a last linear layer."""
        try:
            from ..onnx_reading import read_onnx

            preprocessing, embedding_size, state = read_onnx(path, self.size, self.overrides)
        except ImportError as error:
            raise FaceuqError('ONNX recognisers need the onnx extra. In a clone, run: pip install ".[onnx]"') from error
        return Translation(Blueprint(Onnx.stored_name, "", preprocessing, embedding_size, head_norm=False), state)

    def trunk_for(self, blueprint: Blueprint, state: Mapping[str, Tensor]) -> Trunk:
        """Make the trunk from the graph, which is stored among the tensors."""
        from ..onnx_trunk import OnnxTrunk

        return OnnxTrunk(state["trunk.graph"], blueprint.preprocessing.crop.size)

    def translate(self, state: State) -> Translation:
        """Refuse a state dict, which has no graph. `read` takes this method's place."""
        raise FaceuqError("it is not an ONNX model")

    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Refuse a bare blueprint, which has no graph. `trunk_for` takes this method's place."""
        raise FaceuqError("An ONNX recogniser cannot be built without its file. Use load_recognizer.")
