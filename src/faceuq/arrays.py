"""NumPy arrays and tensors alike in, and the same kind out."""

import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from .errors import FaceuqError
from .kernels import empty

Array = NDArray[Any]
Values = ArrayLike | Tensor


def as_tensor(values: Values, device: torch.device | None = None) -> Tensor:
    """Shares memory with `values` where it can, so callers never write to the result."""
    if not isinstance(values, Tensor):
        array = np.asarray(values)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # read-only arrays are only read
            values = torch.from_numpy(array if np.isfortran(array) else np.asarray(array, order="C"))
    return values.detach().to(device)


def as_floats(values: Values, device: torch.device | None = None) -> Tensor:
    """Float32 or float64: half precision cannot tell scores apart."""
    tensor = as_tensor(values, device)
    if not tensor.is_floating_point():
        return tensor.double()
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def as_array(values: Values) -> Array:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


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
