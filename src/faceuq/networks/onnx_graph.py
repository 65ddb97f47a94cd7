"""What can be read off an ONNX graph without running it, and cutting a graph down."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx

from ..records import Array

LINEAR_OPERATORS = ("Gemm", "MatMul", "Conv")
_STRIDED_OPERATORS = ("Conv", "MaxPool", "AveragePool")
_KEEP_ORDER = ("Identity", "Dropout", "Cast", "Flatten", "Reshape")  # by which a map is flattened
_KEEP_VALUES = (*_KEEP_ORDER, "Squeeze", "Unsqueeze", "Transpose")
_DEFAULT_EPSILON = 1e-5  # of BatchNormalization, in ONNX's specification
_CONSTANTS_ARE_INPUTS_BEFORE = 4  # the IR version from which an initializer need not be listed as an input too


class Affine(NamedTuple):
    """The map `x * scale + shift`, with one value for all channels or one for each."""

    scale: Array
    shift: Array

    def then(self, scale: Array | int, shift: Array | int) -> "Affine":
        """This map, followed by `x * scale + shift`."""
        return Affine(self.scale * scale, self.shift * scale + shift)


class Linear(NamedTuple):
    """A layer `weight @ x + bias`, and the name of the tensor `x` that enters it."""

    features: str
    weight: Array
    bias: Array


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


class Graph:
    """A model's nodes, with its constants and the node that produces each tensor. Tensors are known by their names."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._nodes = list(model.graph.node)
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._producers: dict[str, onnx.NodeProto] = {}
        for node in self._nodes:
            self._producers |= dict.fromkeys(node.output, node)
            if node.op_type == "Constant" and "value" in _attributes(node):
                self._constants[node.output[0]] = _attributes(node)["value"]
            elif node.op_type == "Identity" and node.input[0] in self._constants:
                self._constants[node.output[0]] = self._constants[node.input[0]]

    def affine_after(self, tensor: str) -> Affine:
        """The scale and shift that the graph applies to a tensor before it does anything else with it."""
        total = Affine(scale=np.ones(1), shift=np.zeros(1))
        while (node := self._only_reader(tensor)) is not None:
            extended = self._followed_by(total, node, tensor)
            if extended is None:
                break
            total = extended
            tensor = node.output[0]
        return total

    def last_linear(self) -> Linear | None:
        """The last linear layer, with any scale and shift after it folded in. None if it has no constant weights."""
        layers = [node for node in self._nodes if node.op_type in LINEAR_OPERATORS]
        if not layers:
            return None
        node = layers[-1]
        features, *parameters = node.input
        if not self._are_constant(filter(None, parameters)):  # a bias that is left out may have an empty name
            return None
        options = _attributes(node)
        weight = self._constant(node.input[1])
        has_row_per_output = node.op_type == "Conv" or options.get("transB")
        weight = weight.reshape(len(weight), -1) if has_row_per_output else weight.T
        bias = np.zeros(len(weight))
        if any(node.input[2:]):
            bias = self._constant(node.input[2]).ravel() * options.get("beta", 1)
        after = self.affine_after(node.output[0])
        row_scale = options.get("alpha", 1) * after.scale
        return Linear(features, weight * row_scale[:, None], bias * after.scale + after.shift)

    def before_flattening(self, tensor: str) -> str:
        """The tensor that has the same values in their first shape, which shows where the channels are."""
        while tensor in self._producers and self._producers[tensor].op_type in _KEEP_ORDER:
            tensor = self._producers[tensor].input[0]
        return tensor

    def stages(self) -> list[str]:
        """The last residual sum at each resolution, or else what enters the layer that ends the resolution."""
        found = []
        residual = ""  # the latest sum at the present resolution
        layer_input = ""  # what entered the latest convolution or pooling
        for node in self._nodes:
            if node.op_type == "Add" and not any(name in self._constants for name in node.input):
                residual = node.output[0]
            elif node.op_type in _STRIDED_OPERATORS:
                lowers_resolution = max(_attributes(node).get("strides", [1])) > 1
                if lowers_resolution and layer_input:  # the first layer's input is only the image
                    found.append(residual or node.input[0])
                    residual = ""
                layer_input = node.input[0]
        found.append(residual or layer_input)
        return [name for name in dict.fromkeys(found) if name and name in self._producers]

    def _constant(self, name: str) -> Array:
        return onnx.numpy_helper.to_array(self._constants[name]).astype(np.float64)

    def _are_constant(self, names: Iterable[str]) -> bool:
        return all(name in self._constants for name in names)

    def _only_reader(self, tensor: str) -> onnx.NodeProto | None:
        """The node that reads a tensor's values, if there is exactly one."""
        readers = [node for node in self._nodes if tensor in node.input and node.op_type != "Shape"]
        return readers[0] if len(readers) == 1 else None

    def _followed_by(self, before: Affine, node: onnx.NodeProto, tensor: str) -> Affine | None:
        """`before`, and then what the node does to `tensor`. None if that is not a constant scale and shift."""
        if node.op_type in _KEEP_VALUES:
            return before
        others = [name for name in node.input if name != tensor]
        if not others or not self._are_constant(others):
            return None
        operand = self._constant(others[0]).ravel()
        tensor_comes_first = node.input[0] == tensor
        match node.op_type:
            case "BatchNormalization":
                bias, mean, variance = map(self._constant, others[1:])
                factor = operand / np.sqrt(variance + _attributes(node).get("epsilon", _DEFAULT_EPSILON))
                return before.then(scale=factor, shift=bias - mean * factor)
            case "Add":
                return before.then(scale=1, shift=operand)
            case "Sub" if tensor_comes_first:
                return before.then(scale=1, shift=-operand)
            case "Mul":
                return before.then(scale=operand, shift=0)
            case "Div" if tensor_comes_first:
                return before.then(scale=1 / operand, shift=0)
        return None


def with_outputs(model: onnx.ModelProto, names: list[str]) -> bytes:
    """The serialised model, with these tensors as its outputs, and cut down to what they need."""
    nodes, needed = _needed_for(model, names)
    constants = {tensor.name for tensor in model.graph.initializer}
    lists_constants = model.ir_version < _CONSTANTS_ARE_INPUTS_BEFORE
    inputs = [
        value
        for value in model.graph.input
        if value.name not in constants or (lists_constants and value.name in needed)
    ]
    kept = {
        "node": nodes,
        "initializer": [tensor for tensor in model.graph.initializer if tensor.name in needed],
        "input": inputs,
        "output": [onnx.helper.make_empty_tensor_value_info(name) for name in names],
        "value_info": [],
    }
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    for part, values in kept.items():
        cut.graph.ClearField(part)
        getattr(cut.graph, part).extend(values)
    return cut.SerializeToString()


def with_first_output(model: onnx.ModelProto) -> bytes:
    """The serialised model, cut down to what its first output needs."""
    return with_outputs(model, [model.graph.output[0].name])


def _needed_for(model: onnx.ModelProto, names: list[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes, in order, and the tensors that these tensors depend on. A node with a subgraph is always kept."""
    needed = set(names)
    nodes = []
    for node in reversed(model.graph.node):
        subgraphs = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        if not subgraphs and needed.isdisjoint(node.output):
            continue
        nodes.append(node)
        needed.update(node.input)
        for subgraph in subgraphs:
            for inner in subgraph.node:
                needed.update(inner.input)
    nodes.reverse()
    return nodes, needed
