"""The options of an analysis. `configs/evaluate.yaml` explains them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import FaceuqError, check_rate
from ..metrics.functional.reject import LIMIT

_HIGHEST_LIMIT = 0.99  # a refitted curve is taken at whole per cents, and needs some pairs to remain


@dataclass(frozen=True)
class Settings:
    """Which figures an evaluation gives, and at which operating points."""

    fmr: float = 1e-3
    fmrs: Sequence[float] = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
    refit_fmrs: Sequence[float] = ()
    pauc_limit: float = LIMIT
    fpir: float = 0.01
    fpirs: Sequence[float] = (0.001, 0.01, 0.1)
    nearest: bool = False
    pooling: str = "mean"
    alpha: float = 5
    alphas: Sequence[float] = (1, 2, 3, 5, 10)
    full_covariance_limit: float = 1e8
    pictures: bool = True
    timed: bool = False
    published: Mapping[str, Any] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("fmrs", "refit_fmrs", "fpirs", "alphas"):
            value = getattr(self, name)
            if not isinstance(value, list | tuple):
                raise FaceuqError(f"evaluation.{name} must be a list, as in evaluation.{name}=[{value}].")
        for fmr in (self.fmr, *self.fmrs, *self.refit_fmrs):
            check_rate("A target FMR", fmr)
        check_rate("evaluation.pauc_limit", self.pauc_limit)
        if self.pauc_limit > _HIGHEST_LIMIT:
            raise FaceuqError(f"evaluation.pauc_limit must be at most {_HIGHEST_LIMIT}.")
        for fpir in (self.fpir, *self.fpirs):
            check_rate("A target FPIR", fpir)
        for alpha in (self.alpha, *self.alphas):
            if not isinstance(alpha, int | float) or alpha <= 0:
                raise FaceuqError("evaluation.alpha and evaluation.alphas must be numbers above zero.")
