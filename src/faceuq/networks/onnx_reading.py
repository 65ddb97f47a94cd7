"""Reading an ONNX file: its input scaling, and a recogniser's stages and last linear layer."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import FaceuqError
from ..imaging.crops import Crop
from .blueprint import State
from .onnx_graph import Graph, Linear, with_first_output, with_outputs
from .onnx_session import Session, fixed_length
from .onnx_trunk import RUN_KEY
from .preprocessing import Preprocessing

log = logging.getLogger(__name__)

_MOST_STAGES = 5  # a stem and four stages, as in a ResNet
_HIDDEN_BATCHES = (1, 2, 4, 8, 10, 16, 32)  # with which exporters usually trace a network
_LEAST_COSINE = 1 - 1e-4  # between two embeddings that differ only by rounding
# A graph takes values from 0 to 255 if it multiplies them by less than this, as by 1 / 127.5,
_SCALE_OF_BYTES = 0.05
# or if it shifts them by more than this, as by a mean pixel.
_SHIFT_OF_BYTES = 20


def read_onnx(path: Path, size: int | None, overrides: dict[str, Any]) -> tuple[Preprocessing, int | None, State]:
    """The model's input, its embedding size, and its tensors under faceuq's names.

    `size` and `overrides`, which are fields of `Preprocessing`, are what is known of the input. The embedding size is
    None if no last linear layer can be read, and the whole graph is then the trunk.
    """
    model, whole = _open(path)
    graph = Graph(model)
    preprocessing = _preprocessing(graph, whole, _crop(whole, size, path), overrides, path)
    pixels = preprocessing.trial_input()
    embeddings = _embed(model, whole, pixels, path).flatten(1)

    output_name = model.graph.output[0].name
    linear = graph.last_linear()
    features_name = graph.before_flattening(linear.features) if linear else output_name
    candidates = [name for name in graph.stages() if name != features_name]
    features, *activations = Session(with_outputs(model, [features_name, *candidates]))(pixels)
    maps = [name for name, values in zip(candidates, activations, strict=True) if values.ndim == 4]

    head = _verified_head(linear, features, embeddings) if linear else {}
    if head:
        embedding_size = embeddings.shape[1]
        values_per_channel = features[0, 0].numel()
        model.metadata_props.add(key=RUN_KEY, value=str(values_per_channel))
    else:
        log.warning("%s does not end in a linear layer that can be read. Dropout is applied to its output.", path.name)
        embedding_size = None
        features_name = output_name
    trunk = bytearray(with_outputs(model, [features_name, *maps[-_MOST_STAGES:]]))
    return preprocessing, embedding_size, head | {"trunk.graph": torch.frombuffer(trunk, dtype=torch.uint8)}


def read_whole(path: Path, size: int | None, overrides: dict[str, Any]) -> tuple[Preprocessing, bytes]:
    """The input of any model that takes one image, and its graph with its first output alone."""
    model, whole = _open(path)
    preprocessing = _preprocessing(Graph(model), whole, _crop(whole, size, path), overrides, path)
    _embed(model, whole, preprocessing.trial_input(), path)
    return preprocessing, with_first_output(model)


def _open(path: Path) -> tuple[onnx.ModelProto, Session]:
    """The model, and a session that gives its first output."""
    try:
        model = onnx.load(path, format="protobuf")
        whole = Session(with_first_output(model))
        if len(whole.input.shape) != 4:
            raise ValueError("its input is not a batch of images")
    except ImportError:
        raise
    except Exception as error:  # protobuf and ONNX Runtime each have errors of their own
        raise FaceuqError(f"{path} is not an ONNX model with one image input: {str(error)[:200]}") from error
    return model, whole


def _crop(session: Session, size: int | None, path: Path) -> Crop:
    """The crop of the size that the graph fixes, or else that the user gave, or else the usual one."""
    height, width = session.input.shape[1:3] if session.channels_last else session.input.shape[2:]
    if fixed_length(height) is None:
        return Crop(size=size) if size else Crop()
    if height != width or size not in (None, height):
        raise FaceuqError(
            f"{path} takes {width} x {height} images. A square input is needed, and the option size must match it."
        )
    return Crop(size=height)


def _preprocessing(graph: Graph, session: Session, crop: Crop, overrides: dict[str, Any], path: Path) -> Preprocessing:
    """The input that the graph expects, judged by what it first does with it."""
    scale, shift = graph.affine_after(session.input.name)
    scales_bytes = np.abs(scale).max() < _SCALE_OF_BYTES or np.abs(shift).max() > _SHIFT_OF_BYTES
    if scales_bytes or session.input.type == "tensor(uint8)":
        unscaled = Preprocessing(crop, mean=(0.0, 0.0, 0.0), std=(1.0, 1.0, 1.0))
        return replace(unscaled, **overrides)
    rescales = shift.any() or (scale != 1).any()
    is_stated = "mean" in overrides and "std" in overrides
    if rescales and not is_stated:
        raise FaceuqError(
            f"{path} rescales its input, but not from 0 to 255. State what it expects, such as "
            "mean=0 and std=255 (as in recognizer.std=255) for values from 0 to 1."
        )
    return replace(Preprocessing(crop), **overrides)


def _embed(model: onnx.ModelProto, whole: Session, pixels: Tensor, path: Path) -> Tensor:
    """The graph's own output. If it declares a free batch size and fixes one inside, `model` is made to say so."""
    output = _try_to_run(whole, pixels)
    if output is not None:
        return output
    (declared,) = (value for value in model.graph.input if value.name == whole.input.name)
    for batch_size in _HIDDEN_BATCHES:
        if _try_to_run(whole, pixels[:1].expand(batch_size, -1, -1, -1)) is None:
            continue
        declared.type.tensor_type.shape.dim[0].dim_value = batch_size
        output = _try_to_run(Session(with_first_output(model)), pixels)
        if output is not None:
            return output
    raise FaceuqError(f"ONNX Runtime cannot run {path} on images of {pixels.shape[-1]} pixels. Check the option size.")


def _try_to_run(session: Session, pixels: Tensor) -> Tensor | None:
    """The first output, or None if the graph fails or does not give one row for each image."""
    try:
        output = session(pixels)[0]
    except Exception:  # ONNX Runtime has errors of its own
        return None
    return output if len(output) == len(pixels) else None


def _verified_head(linear: Linear, features: Tensor, embeddings: Tensor) -> State:
    """The layer's tensors, if it turns the features into the graph's own embeddings, up to their length. Else none."""
    if linear.weight.shape != (embeddings.shape[1], features[0].numel()):
        return {}
    weight = torch.from_numpy(np.ascontiguousarray(linear.weight)).float()
    bias = torch.from_numpy(np.ascontiguousarray(linear.bias)).float()
    cosines = F.cosine_similarity(F.linear(features.flatten(1), weight, bias), embeddings)
    if not (cosines > _LEAST_COSINE).all():
        return {}
    return {"head.linear.weight": weight, "head.linear.bias": bias}
