"""NumPy arrays and tensors alike in, and the same kind out."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import FaceuqError
from ..records import Array
from .kernels import empty

Values = ArrayLike | Tensor

_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)  # torch can store these, but do little with them


def _unmasked(values: ArrayLike) -> Array:
    if np.ma.is_masked(values):
        raise FaceuqError("An array has masked values, which would count like any other. Leave those entries out.")
    return np.asarray(values)


def as_tensor(values: Values, device: torch.device | None = None) -> Tensor:
    """Shares memory with `values` where it can, so callers never write to the result."""
    if isinstance(values, Tensor):
        tensor = values.detach()
    else:
        array = _unmasked(values)
        array = array if array.flags.fnc else np.asarray(array, order="C")
        # Unlike `from_numpy`, this takes a read-only array without a warning.
        tensor = torch.from_numpy(array) if array.flags.writeable else torch.from_dlpack(array)
    return tensor.to(device, torch.int64 if tensor.dtype in _WIDE_UNSIGNED else None)


def as_floats(values: Values, device: torch.device | None = None) -> Tensor:
    """Float32 or float64: half precision cannot tell scores apart."""
    tensor = as_tensor(values, device)
    if not tensor.is_floating_point():
        return tensor.double()
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def as_array(values: Values) -> Array:
    """On the CPU. NumPy has no bfloat16, which becomes float32."""
    if not isinstance(values, Tensor):
        return _unmasked(values)
    return values.detach().to("cpu", torch.float32 if values.dtype == torch.bfloat16 else None).numpy()


def like(result: Tensor, given: Values) -> Any:
    return result if isinstance(given, Tensor) else result.cpu().numpy()


def as_matrix(values: Values, what: str) -> Tensor:
    matrix = as_floats(values)
    if matrix.ndim != 2:
        raise FaceuqError(f"{what} must have one row per face, but the shape is {tuple(matrix.shape)}.")
    return matrix.contiguous()


def row_norms(embeddings: Tensor) -> Tensor:
    norms = torch.linalg.vector_norm(embeddings, dim=1)
    unusable = ~(norms.isfinite() & (norms > 0))
    if unusable.any():
        raise FaceuqError(f"Embedding {int(unusable.nonzero()[0])} is zero or not finite, so it has no direction.")
    return norms


def unit_rows(embeddings: Tensor) -> Tensor:
    return torch.div(embeddings, row_norms(embeddings)[:, None], out=empty(embeddings, *embeddings.shape))
