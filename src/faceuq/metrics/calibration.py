"""torchmetrics classes for how well natural-log likelihood ratios are calibrated."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from .._compute.arrays import Values
from .functional.calibration import Reliability, cllr, min_cllr, reliability
from .rows import NUMBER, PairMetric


class _RatioMetric[Result](PairMetric[Result]):
    higher_is_better = False
    plot_lower_bound = 0.0

    def __init__(self, **options: Any) -> None:
        super().__init__({"llr": NUMBER, "mated": NUMBER}, **options)

    def update(self, llr: Values, mated: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of pairs, each with its natural-log likelihood ratio."""
        self._add(index, {"llr": llr, "mated": mated})


class Cllr(_RatioMetric[float]):
    """The cost of the likelihood ratios, in bits: 0 is perfect, and 1 is what saying nothing costs."""

    def _analyse(self, rows: Mapping[str, Tensor]) -> float:
        return cllr(rows["llr"], rows["mated"])


class MinCllr(_RatioMetric[float]):
    """The Cllr that the best monotone recalibration would leave."""

    def _analyse(self, rows: Mapping[str, Tensor]) -> float:
        return min_cllr(rows["llr"], rows["mated"])


class ECE(_RatioMetric[Reliability]):
    """The expected calibration error of P(mated) at equal priors. Its `result` is the reliability diagram."""

    def _analyse(self, rows: Mapping[str, Tensor]) -> Reliability:
        return reliability(rows["llr"], rows["mated"])

    def _summarise(self, result: Reliability) -> Tensor:
        return self._figure(result.ece)
