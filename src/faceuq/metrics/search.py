"""torchmetrics classes for searches. `functional/search.py` says what `scores` and `rank` hold."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._compute.arrays import Values
from .functional.calibration import Reliability
from .functional.reject import LIMIT, RejectCurve
from .functional.search import SearchPoint, candidate_reliability, cmc, fnir_at_fpir, search_error_vs_reject
from .plotting import numbered, plot_lines
from .rows import NUMBER, PairMetric


class FNIRAtFPIR(PairMetric[SearchPoint]):
    """The share of mated searches that miss, at a target FPIR. Its `result` has the threshold too."""

    higher_is_better = False

    def __init__(self, fpir: float = 0.01, **options: Any) -> None:
        super().__init__({"scores": NUMBER, "rank": NUMBER}, **options)
        self.fpir = fpir

    def update(self, scores: Values, rank: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of searches."""
        self._add(index, {"scores": scores, "rank": rank})

    def _analyse(self, rows: Mapping[str, Tensor]) -> SearchPoint:
        return fnir_at_fpir(rows["scores"], rows["rank"], self.fpir)

    def _summarise(self, result: SearchPoint) -> Tensor:
        return self._figure(result.fnir)


class CMC(PairMetric[Tensor]):
    """The share of mated searches whose own person is within each of the first `ranks` places."""

    def __init__(self, ranks: int = 20, **options: Any) -> None:
        super().__init__({"rank": NUMBER}, **options)
        self.ranks = ranks

    def update(self, rank: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of searches."""
        self._add(index, {"rank": rank})

    def _analyse(self, rows: Mapping[str, Tensor]) -> Tensor:
        return cmc(rows["rank"], self.ranks)

    def _summarise(self, result: Tensor) -> Tensor:
        return result

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw one value of `compute` or a list of them, by default the present one."""
        curves = numbered(self.compute() if val is None else val)
        ranks = torch.arange(1, self.ranks + 1)
        return plot_lines({name: (ranks, shares) for name, shares in curves.items()}, "Rank", "Found", ax)


class CandidateECE(PairMetric[Reliability]):
    """How far the top candidate's probability is off, on average. Its `result` is the reliability diagram."""

    higher_is_better = False

    def __init__(self, **options: Any) -> None:
        super().__init__({"probability": NUMBER, "rank": NUMBER}, **options)

    def update(self, probability: Values, rank: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of searches, each with its top candidate's probability."""
        self._add(index, {"probability": probability, "rank": rank})

    def _analyse(self, rows: Mapping[str, Tensor]) -> Reliability:
        return candidate_reliability(rows["probability"], rows["rank"])

    def _summarise(self, result: Reliability) -> Tensor:
        return self._figure(result.ece)


class SearchErrorVsReject(PairMetric[RejectCurve]):
    """The area under the FNIR against the share of searches rejected, where 1 is no gain. Its `result` is the curve."""

    higher_is_better = False

    def __init__(self, fpir: float = 0.01, limit: float = LIMIT, **options: Any) -> None:
        super().__init__({"scores": NUMBER, "rank": NUMBER, "quality": NUMBER}, **options)
        self.fpir = fpir
        self.limit = limit

    def update(self, scores: Values, rank: Values, quality: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of searches, each with its probe's quality."""
        self._add(index, {"scores": scores, "rank": rank, "quality": quality})

    def _analyse(self, rows: Mapping[str, Tensor]) -> RejectCurve:
        return search_error_vs_reject(rows["scores"], rows["rank"], rows["quality"], self.fpir)

    def _summarise(self, result: RejectCurve) -> Tensor:
        return self._figure(result.relative_pauc(self.limit))
