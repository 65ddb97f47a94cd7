"""An ONNX graph as a trunk. Its first output is the features, and the others are stages."""

import math
from typing import Any

import onnx
import torch
from torch import Tensor

from .onnx_graph import LINEAR_OPERATORS, with_first_output, with_outputs
from .onnx_session import Session
from .trunk import Trunk, channel_axis, pool_stage

RUN_KEY = "faceuq_run"  # under which the graph's metadata holds `Trunk.run`


class OnnxTrunk(Trunk):
    """A trunk that ONNX Runtime runs. `graph` is the serialised model, as bytes in a tensor."""

    graph: Tensor
    has_gradients = False

    def __init__(self, graph: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("graph", graph)  # so that it is saved and hashed like weights
        self.stages = {}  # the graph's stages can be read, but are no submodules and cannot be tapped
        self._sessions: dict[tuple[torch.device, bool], Session] = {}
        self.width = self(torch.zeros(1, 3, size, size)).shape[1]
        metadata = {entry.key: entry.value for entry in self._model().metadata_props}
        self.run = int(metadata.get(RUN_KEY, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """The graph's first output, flattened."""
        (features,) = self._run(pixels, stages=False)
        return features.flatten(1)

    def with_stages(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the pooled statistics of the graph's other outputs. With none, the features twice."""
        features, *stages = self._run(pixels, stages=True)
        features = features.flatten(1)
        pooled = [pool_stage(stage, channel_axis(stage)) for stage in stages]
        return features, torch.cat(pooled or [features], dim=1)

    def multiplications(self, size: int) -> int:
        """Count the work for one face, from the shapes that the graph's convolutions and matrix products put out."""
        model = self._model()
        shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
        weight_shapes = {}  # by the name of the layer's output
        for node in model.graph.node:
            if node.op_type in LINEAR_OPERATORS and node.input[1] in shapes:
                weight_shapes[node.output[0]] = shapes[node.input[1]]
        if not weight_shapes:
            return 0
        outputs = Session(with_outputs(model, list(weight_shapes)))(torch.zeros(1, 3, size, size))
        total = 0
        for shape, output in zip(weight_shapes.values(), outputs, strict=True):
            is_convolution = len(shape) > 2
            channels = shape[0] if is_convolution else output.shape[-1]
            total += math.prod(shape) * output.numel() // channels  # each weight is used once at each position
        return total

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the sessions, which cannot be copied or pickled."""
        return self.__dict__ | {"_sessions": {}}

    def _model(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.graph.cpu().numpy().tobytes())

    def _run(self, pixels: Tensor, stages: bool) -> list[Tensor]:
        key = (pixels.device, stages)
        if key not in self._sessions:
            model = self._model()
            graph = model.SerializeToString() if stages else with_first_output(model)
            self._sessions[key] = Session(graph, pixels.device)
        return self._sessions[key](pixels)
