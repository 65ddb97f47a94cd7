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
    """An ordinary array. Masked values are refused, since converting them would drop the mask."""
    if np.ma.is_masked(values):
        raise FaceuqError("An array has masked values, which would count like any other. Leave those entries out.")
    return np.asarray(values)


def _from_array(array: Array) -> Tensor:
    """A tensor that shares the array's memory, if that is laid out by rows or by columns with no gaps."""
    if not array.flags.fnc:  # "Fortran's order and not C's"
        array = np.asarray(array, order="C")
    if array.flags.writeable:
        return torch.from_numpy(array)
    return torch.from_dlpack(array)  # unlike `from_numpy`, this takes a read-only array without a warning


def as_tensor(values: Values, device: torch.device | None = None) -> Tensor:
    """The values as a tensor without a gradient. It shares their memory where it can, so callers never write to it."""
    tensor = values.detach() if isinstance(values, Tensor) else _from_array(_unmasked(values))
    dtype = torch.int64 if tensor.dtype in _WIDE_UNSIGNED else tensor.dtype
    return tensor.to(device, dtype)


def as_floats(values: Values, device: torch.device | None = None) -> Tensor:
    """The values as a tensor of float32 or float64. Half precision cannot tell scores apart."""
    tensor = as_tensor(values, device)
    if tensor.dtype == torch.float64 or not tensor.is_floating_point():
        return tensor.double()
    return tensor.float()


def as_array(values: Values) -> Array:
    """The values as a NumPy array. NumPy has no bfloat16, which becomes float32."""
    if not isinstance(values, Tensor):
        return _unmasked(values)
    dtype = torch.float32 if values.dtype == torch.bfloat16 else values.dtype
    return values.detach().to("cpu", dtype).numpy()


def like(result: Tensor, given: Values) -> Any:
    """The result as a tensor if the caller gave a tensor, and otherwise as a NumPy array."""
    if isinstance(given, Tensor):
        return result
    return result.cpu().numpy()


def as_matrix(values: Values, what: str) -> Tensor:
    """The values as floats with a row for each face. `what` names them in a refusal.

    The matrix is stored by rows, so that a sum along one is rounded alike however the caller stored it.
    """
    matrix = as_floats(values)
    if matrix.ndim != 2:
        raise FaceuqError(f"{what} must have one row per face, but the shape is {tuple(matrix.shape)}.")
    return matrix.contiguous()


def row_norms(embeddings: Tensor) -> Tensor:
    """The length of each embedding. One that is zero or not finite is refused."""
    norms = torch.linalg.vector_norm(embeddings, dim=1)
    unusable = ~(norms.isfinite() & (norms > 0))
    if unusable.any():
        raise FaceuqError(f"Embedding {int(unusable.nonzero()[0])} is zero or not finite, so it has no direction.")
    return norms


def unit_rows(embeddings: Tensor) -> Tensor:
    """A copy of the embeddings, each scaled to length 1."""
    norms = row_norms(embeddings)
    return torch.div(embeddings, norms[:, None], out=empty(embeddings, *embeddings.shape))
