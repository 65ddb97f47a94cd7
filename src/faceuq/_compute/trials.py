"""Finding out whether an operator can be trusted, by comparing it once with plain PyTorch on a tiny input."""

import logging
from collections.abc import Callable, Iterator
from functools import cache

import torch
from torch import Tensor

from .precision import precision

log = logging.getLogger(__name__)

Draw = Callable[..., Tensor]
"""Takes sizes, and returns random values of that shape, with the type and on the device that are being tried."""

Outcomes = Iterator[tuple[Tensor, Tensor]]
"""For each input that a trial tries, the operator's result and plain PyTorch's."""

# The errors that rounding explains, as a share of the largest value. The first is small enough to tell GELU from its
# tanh approximation.
_TOLERANCE = 1e-5
_BFLOAT16_TOLERANCE = 2e-2


@cache
def passes(trial: Callable[[Draw], Outcomes], dtype: torch.dtype, device: torch.device) -> bool:
    """Whether the trial runs, and all its outcomes agree.

    The verdict is kept, so it must not depend on the caller's autocast, gradient mode or default type. The trial has
    random numbers of its own. Two threads that ask first at the same moment both run it, which does no harm.
    """
    generator = torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").to(device, dtype)

    try:
        with torch.no_grad(), precision(device):
            for result, plain in trial(draw):
                _check_agreement(result, plain)
    except Exception as error:  # a missing or changed operator can fail in any way
        log.debug("Plain PyTorch is used, since %s failed for %s on %s: %s", trial.__name__, dtype, device, error)
        return False
    return True


def _check_agreement(result: Tensor, plain: Tensor) -> None:
    """Raise ValueError unless the two differ by no more than rounding."""
    if (result.shape, result.dtype, result.layout) != (plain.shape, plain.dtype, plain.layout):
        raise ValueError("the result has another shape, type or layout")
    tolerance = _BFLOAT16_TOLERANCE if plain.dtype == torch.bfloat16 else _TOLERANCE
    if not torch.allclose(result, plain, rtol=0, atol=tolerance * float(plain.abs().max())):
        raise ValueError("the result has other values")
