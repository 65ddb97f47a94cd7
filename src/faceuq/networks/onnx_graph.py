"""Reading a recogniser out of an ONNX file: its input scaling, its stages, and its last linear layer."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import FaceuqError
from ..imaging.crops import Crop
from ..records import Array
from .onnx_trunk import Session, with_outputs
from .preprocessing import Preprocessing
from .recognizer import Blueprint, Recognizer

log = logging.getLogger(__name__)

_UNCHANGED = ("Identity", "Dropout", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose")
_MOST_STAGES = 5
_TRIAL_FACES = 3
_HIDDEN_BATCHES = (1, 2, 4, 8, 10, 16, 32)  # with which exporters usually trace a network


class _Linear(NamedTuple):
    features: str
    weight: Array
    bias: Array


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


class _Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes = list(model.graph.node)
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        for node in self.nodes:
            if node.op_type == "Constant" and "value" in _attributes(node):
                self.constants[node.output[0]] = _attributes(node)["value"]
            elif node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
        self.producers = {name: node for node in self.nodes for name in node.output}

    def constant(self, name: str) -> Array:
        return onnx.numpy_helper.to_array(self.constants[name]).astype(np.float64)

    def affine_after(self, tensor: str) -> tuple[Array, Array]:
        """The scale and shift that the graph applies to a tensor before it does anything else with it."""
        scale, shift = np.ones(1), np.zeros(1)
        while len(users := [node for node in self.nodes if tensor in node.input and node.op_type != "Shape"]) == 1:
            (node,) = users
            others = [name for name in node.input if name != tensor]
            if node.op_type not in _UNCHANGED:
                if not others or not all(name in self.constants for name in others):
                    break
                first = self.constant(others[0]).ravel()
                if node.op_type == "BatchNormalization":
                    bias, mean, variance = map(self.constant, others[1:])
                    factor = first / np.sqrt(variance + _attributes(node).get("epsilon", 1e-5))
                    step = factor, bias - mean * factor
                elif node.op_type in ("Add", "Mul") or (node.op_type in ("Sub", "Div") and node.input[0] == tensor):
                    step = (
                        (1 / first, 0)
                        if node.op_type == "Div"
                        else {"Add": (1, first), "Sub": (1, -first), "Mul": (first, 0)}[node.op_type]
                    )
                else:
                    break
                scale, shift = scale * step[0], shift * step[0] + step[1]
            tensor = node.output[0]
        return scale, shift

    def last_linear(self) -> _Linear | None:
        node = next((node for node in reversed(self.nodes) if node.op_type in ("Gemm", "MatMul", "Conv")), None)
        if node is None or not all(name in self.constants for name in node.input[1:] if name):
            return None
        options, weight = _attributes(node), self.constant(node.input[1])
        weight = weight.reshape(len(weight), -1) if node.op_type == "Conv" or options.get("transB") else weight.T
        bias = (
            self.constant(node.input[2]).ravel() * options.get("beta", 1)
            if any(node.input[2:])
            else np.zeros(len(weight))
        )
        scale, shift = self.affine_after(node.output[0])
        return _Linear(node.input[0], weight * (options.get("alpha", 1) * scale)[:, None], bias * scale + shift)

    def before_flattening(self, tensor: str) -> str:
        while tensor in self.producers and self.producers[tensor].op_type in _UNCHANGED[:5]:
            tensor = self.producers[tensor].input[0]
        return tensor

    def stages(self) -> list[str]:
        """The last residual sum at each resolution, or else what enters the layer that ends the resolution."""
        found, residual, latest = [], None, None
        for node in self.nodes:
            if node.op_type == "Add" and not any(name in self.constants for name in node.input):
                residual = node.output[0]
            elif node.op_type in ("Conv", "MaxPool", "AveragePool"):
                if latest and max(_attributes(node).get("strides", [1])) > 1:
                    found.append(residual or node.input[0])
                    residual = None
                latest = node.input[0]
        return [name for name in dict.fromkeys([*found, residual or latest]) if name and name in self.producers]


def _preprocessing(
    graph: _Graph, session: Session, size: int | None, overrides: dict[str, Any], path: Path
) -> Preprocessing:
    height, width = session.input.shape[1:3] if session.channels_last else session.input.shape[2:]
    if isinstance(height, int) and height > 0 and (height != width or size not in (None, height)):
        raise FaceuqError(
            f"{path} takes {width} x {height} images. A square input is needed, and recognizer.size must match it."
        )
    crop = Crop(size=height if isinstance(height, int) and height > 0 else size or 112)
    scale, shift = graph.affine_after(session.input.name)
    if np.abs(scale).max() < 0.05 or np.abs(shift).max() > 20 or session.input.type == "tensor(uint8)":
        return replace(Preprocessing(crop, mean=(0.0,) * 3, std=(1.0,) * 3), **overrides)
    if (shift.any() or (scale != 1).any()) and not {"mean", "std"} <= set(overrides):
        raise FaceuqError(
            f"{path} rescales its input, but not from 0 to 255. State what it expects, such as "
            "recognizer.mean=0 recognizer.std=255 for values from 0 to 1."
        )
    return replace(Preprocessing(crop), **overrides)


def _output(session: Session, pixels: Tensor) -> Tensor | None:
    """None unless the graph gives one row for each image."""
    try:
        output = session(pixels)[0]
    except Exception:  # ONNX Runtime has errors of its own
        return None
    return output if len(output) == len(pixels) else None


def _embed(model: onnx.ModelProto, whole: Session, pixels: Tensor, path: Path) -> Tensor:
    """The graph's own output. If it declares a free batch size and fixes one inside, `model` is made to say so."""
    if (output := _output(whole, pixels)) is not None:
        return output
    (declared,) = (value for value in model.graph.input if value.name == whole.input.name)
    for size in _HIDDEN_BATCHES:
        if _output(whole, pixels[:1].expand(size, -1, -1, -1)) is not None:
            declared.type.tensor_type.shape.dim[0].dim_value = size
            if (output := _output(Session(with_outputs(model, [model.graph.output[0].name])), pixels)) is not None:
                return output
    raise FaceuqError(f"ONNX Runtime cannot run {path} on images of {pixels.shape[-1]} pixels. Check recognizer.size.")


def read_onnx(path: Path, size: int | None, overrides: dict[str, Any]) -> Recognizer:
    try:
        model = onnx.load(path, format="protobuf")
        whole = Session(with_outputs(model, [model.graph.output[0].name]))
        if len(whole.input.shape) != 4:
            raise ValueError("its input is not a batch of images")
    except ImportError:
        raise
    except Exception as error:  # protobuf and ONNX Runtime each have errors of their own
        raise FaceuqError(f"{path} is not an ONNX model with one image input: {str(error)[:200]}") from error
    graph = _Graph(model)
    preprocessing = _preprocessing(graph, whole, size, overrides, path)
    side = preprocessing.crop.size
    pixels = preprocessing(
        torch.randint(256, (_TRIAL_FACES, side, side, 3), generator=torch.Generator().manual_seed(0))
    )
    expected = _embed(model, whole, pixels, path).flatten(1)

    linear, stages = graph.last_linear(), graph.stages()
    features = graph.before_flattening(linear.features) if linear else model.graph.output[0].name
    stages = [name for name in stages if name != features]
    observed, *activations = Session(with_outputs(model, [features, *stages]))(pixels)
    state = {}
    if linear and linear.weight.shape == (expected.shape[1], observed[0].numel()):
        weight, bias = (torch.from_numpy(np.ascontiguousarray(part)).float() for part in linear[1:])
        # The layer counts only if it reproduces the graph's own output, up to a final scaling to unit length.
        if (F.cosine_similarity(F.linear(observed.flatten(1), weight, bias), expected) > 1 - 1e-4).all():
            state = {"head.linear.weight": weight, "head.linear.bias": bias}
    if state:
        model.metadata_props.add(key="faceuq_run", value=str(observed[0, 0].numel()))
    else:
        log.warning("%s does not end in a linear layer that can be read. Dropout is applied to its output.", path.name)
        features = model.graph.output[0].name
    stages = [name for name, values in zip(stages, activations, strict=True) if values.ndim == 4][-_MOST_STAGES:]
    state["trunk.graph"] = torch.frombuffer(bytearray(with_outputs(model, [features, *stages])), dtype=torch.uint8)
    size = expected.shape[1] if len(state) > 1 else None
    return Recognizer.build(Blueprint("onnx", "", preprocessing, size, head_norm=False), state)
