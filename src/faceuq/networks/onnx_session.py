"""Running an ONNX graph on tensors."""

import math
import os
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..records import Array

_CPU = torch.device("cpu")
_FATAL_ONLY = 4  # the log level: a failure is raised anyway, and some are expected
_INPUT_TYPES = {"tensor(float16)": np.float16, "tensor(uint8)": np.uint8}  # any other is given float32


def _runtime() -> Any:
    """Import ONNX Runtime, having told it not to report to its maker."""
    # It reads this when it initialises. The variable stays set, since no release promises when that will be.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that had imported it already
    return onnxruntime


def providers(device: torch.device, available: list[str]) -> list[Any]:
    """Where ONNX Runtime is to run: on the GPU that the images are on. Where torch has none, it may still have one."""
    cpu_was_chosen = device.type != "cuda" and torch.cuda.is_available()
    if "CUDAExecutionProvider" not in available or cpu_was_chosen:
        return ["CPUExecutionProvider"]
    return [("CUDAExecutionProvider", {"device_id": device.index or 0}), "CPUExecutionProvider"]


def fixed_length(dimension: object) -> int | None:
    """The length that a graph fixes for an axis, or None if it leaves that open."""
    if isinstance(dimension, int) and dimension > 0:
        return dimension
    return None


class Session:
    """A graph that takes any batch as (n, 3, height, width) floats, whatever batch size, layout and type it fixes."""

    def __init__(self, model: bytes, device: torch.device = _CPU) -> None:
        onnxruntime = _runtime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores next
        chosen = providers(device, onnxruntime.get_available_providers())
        self._session = onnxruntime.InferenceSession(model, options, chosen)
        (self.input,) = self._session.get_inputs()
        self.channels_last = self.input.shape[-1] == 3

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        """Each of the graph's outputs, in float32, on the device of the pixels."""
        if self.channels_last:
            pixels = pixels.permute(0, 2, 3, 1)
        outputs = self._run_in_batches(pixels.cpu().numpy())
        return [torch.from_numpy(output[: len(pixels)]).to(pixels.device, torch.float32) for output in outputs]

    def _run_in_batches(self, images: Array) -> list[Array]:
        """Run in batches of the size that the graph fixes. Repeated images fill up the last, and add rows."""
        batch_size = fixed_length(self.input.shape[0]) or len(images)
        batches = math.ceil(len(images) / batch_size)
        if len(images) % batch_size:
            images = np.resize(images, (batches * batch_size, *images.shape[1:]))
        results = [self._run(batch) for batch in np.split(images, batches)]
        if batches == 1:
            return results[0]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _run(self, batch: Array) -> list[Array]:
        dtype = _INPUT_TYPES.get(self.input.type, np.float32)
        return self._session.run(None, {self.input.name: np.ascontiguousarray(batch, dtype)})
