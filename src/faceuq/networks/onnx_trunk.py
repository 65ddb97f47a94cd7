"""An ONNX graph as a trunk. Its first output is the features, and the others are stages."""

import math
import os
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from .trunk import Trunk, pool_stage

_CPU = torch.device("cpu")


def _runtime() -> Any:
    """ONNX Runtime reports to its maker unless this is set before it is first imported."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that had imported it already
    return onnxruntime


def providers(device: torch.device, available: list[str]) -> list[Any]:
    """The GPU that the images are on. Where torch has none, ONNX Runtime may still have one."""
    if "CUDAExecutionProvider" not in available or (device.type != "cuda" and torch.cuda.is_available()):
        return ["CPUExecutionProvider"]
    return [("CUDAExecutionProvider", {"device_id": device.index or 0}), "CPUExecutionProvider"]


def with_outputs(model: onnx.ModelProto, names: list[str]) -> bytes:
    """The model, cut down to what these tensors need."""
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    needed, nodes = set(names), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) or any(attribute.HasField("g") for attribute in node.attribute):
            needed.update(node.input)
            needed.update(name for attribute in node.attribute for inner in attribute.g.node for name in inner.input)
            nodes.append(node)
    constants = {tensor.name for tensor in model.graph.initializer}
    kept = {
        "node": reversed(nodes),
        "initializer": [tensor for tensor in model.graph.initializer if tensor.name in needed],
        "input": [
            value
            for value in model.graph.input
            if value.name not in constants or (model.ir_version < 4 and value.name in needed)
        ],
        "output": map(onnx.helper.make_empty_tensor_value_info, names),
        "value_info": [],
    }
    for part, values in kept.items():
        cut.graph.ClearField(part)
        getattr(cut.graph, part).extend(values)
    return cut.SerializeToString()


class Session:
    """Takes any batch as (n, 3, height, width) floats, whatever batch size, layout and type the graph fixes."""

    def __init__(self, model: bytes, device: torch.device = _CPU) -> None:
        onnxruntime = _runtime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores next
        chosen = providers(device, onnxruntime.get_available_providers())
        self._session = onnxruntime.InferenceSession(model, options, chosen)
        (self.input,) = self._session.get_inputs()
        self.channels_last = self.input.shape[-1] == 3

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        dtype = {"tensor(float16)": np.float16, "tensor(uint8)": np.uint8}.get(self.input.type, np.float32)
        images = (pixels.permute(0, 2, 3, 1) if self.channels_last else pixels).cpu().numpy()
        fixed = self.input.shape[0] if isinstance(self.input.shape[0], int) and self.input.shape[0] > 0 else len(images)
        padded = (
            np.resize(images, (-(-len(images) // fixed) * fixed, *images.shape[1:])) if len(images) % fixed else images
        )
        parts = [
            self._session.run(None, {self.input.name: np.ascontiguousarray(part, dtype)})
            for part in np.split(padded, len(padded) // fixed)
        ]
        outputs = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return [torch.from_numpy(output[: len(images)]).to(pixels.device, torch.float32) for output in outputs]


class OnnxTrunk(Trunk):
    graph: Tensor
    has_gradients = False

    def __init__(self, graph: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("graph", graph)  # the serialised model, so that it is saved and hashed like weights
        self.stages = {}
        self._sessions: dict[tuple[torch.device, bool], Session] = {}
        self.width = self(torch.zeros(1, 3, size, size)).shape[1]
        metadata = {entry.key: entry.value for entry in self._model().metadata_props}
        self.run = int(metadata.get("faceuq_run", 1))

    def multiplications(self, size: int) -> int:
        """From the shapes that the graph's convolutions and matrix products put out for one face."""
        model = self._model()
        weights = {tensor.name: tensor.dims for tensor in model.graph.initializer}
        layers = {
            node.output[0]: weights[node.input[1]]
            for node in model.graph.node
            if node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in weights
        }
        if not layers:
            return 0
        outputs = Session(with_outputs(model, list(layers)))(torch.zeros(1, 3, size, size))
        total = 0
        for shape, output in zip(layers.values(), outputs, strict=True):
            channels = shape[0] if len(shape) > 2 else output.shape[-1]
            total += math.prod(shape) * output.numel() // channels
        return total

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": {}}

    def _model(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.graph.cpu().numpy().tobytes())

    def _run(self, pixels: Tensor, stages: bool) -> list[Tensor]:
        key = pixels.device, stages
        if key not in self._sessions:
            model = self._model()
            graph = model.SerializeToString() if stages else with_outputs(model, [model.graph.output[0].name])
            self._sessions[key] = Session(graph, pixels.device)
        return self._sessions[key](pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        return self._run(pixels, stages=False)[0].flatten(1)

    def with_stages(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features, *stages = self._run(pixels, stages=True)
        pooled = [pool_stage(stage, 1 if stage.shape[2] == stage.shape[3] else -1) for stage in stages]
        return features.flatten(1), torch.cat(pooled or [features.flatten(1)], dim=1)
