"""torchmetrics classes for the error that remains as pairs are rejected, by their quality or their confidence."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._compute.arrays import Values, as_floats
from .functional.inputs import labelled, per_pair
from .functional.reject import LIMIT, REFIT_GRID, RefitCurves, RejectCurve, decision_risk, error_vs_reject
from .plotting import numbered, plot_lines
from .rows import NUMBER, PairMetric


class Curve(NamedTuple):
    """`error[i]` holds from the share `rejected[i]` until the next."""

    rejected: Tensor
    error: Tensor


class _QualityMetric[Result](PairMetric[Result]):
    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": NUMBER, "mated": NUMBER, "quality": NUMBER}, **options)

    def update(self, scores: Values, mated: Values, quality: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of pairs, each with its quality."""
        self._add(index, {"scores": scores, "mated": mated, "quality": quality})


class ErrorVsReject(_QualityMetric[RejectCurve]):
    """The area under the error-versus-reject curve up to `limit`, where 1 is no gain. Its `result` is the curve."""

    higher_is_better = False

    def __init__(
        self, fmr: float = 1e-3, threshold: str | float = "fixed", limit: float = LIMIT, **options: Any
    ) -> None:
        """`threshold` is "fixed", "refit" or a number, as for `error_vs_reject`."""
        super().__init__(**options)
        self.fmr = fmr
        self.threshold = threshold
        self.limit = limit

    def _analyse(self, rows: Mapping[str, Tensor]) -> RejectCurve:
        return error_vs_reject(rows["scores"], rows["mated"], rows["quality"], self.fmr, self.threshold)

    def _summarise(self, result: RejectCurve) -> Tensor:
        return self._figure(result.relative_pauc(self.limit))


class ErrorVsRejectCurve(_QualityMetric[Curve]):
    """The error-versus-reject curve (ERC) itself: the shares rejected, and the error among the pairs that remain."""

    def __init__(
        self,
        fmr: float = 1e-3,
        threshold: str | float = "fixed",
        error: str = "fnmr",
        shares: Values | None = None,
        **options: Any,
    ) -> None:
        """The first three are those of `error_vs_reject`. With `shares`, rising from 0, the curve is read at those."""
        super().__init__(**options)
        self.fmr = fmr
        self.threshold = threshold
        self.error = error
        self.shares = shares

    def _analyse(self, rows: Mapping[str, Tensor]) -> Curve:
        arguments = (rows["scores"], rows["mated"], rows["quality"], self.fmr, self.threshold)
        if self.shares is None:
            curve = error_vs_reject(*arguments, error=self.error)
            return Curve(curve.rejected, curve.error)
        shares = as_floats(self.shares, rows["scores"].device)
        curve = error_vs_reject(*arguments, error=self.error, grid=shares, extent=float(shares.max()))
        known = shares[shares <= curve.extent]
        return Curve(known, curve.at(known))

    def _summarise(self, result: Curve) -> Curve:
        return result

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw the error against the share rejected."""
        curves = numbered(self.compute() if val is None else val)
        return plot_lines(curves, "Share rejected", self.error.upper(), ax)


class TARAfterRejection(_QualityMetric[dict[float, RejectCurve]]):
    """Xie et al., Table 1: the TAR at each FAR (rows), with the threshold set again for each share rejected (columns).

    A cell is NaN where too few non-mated pairs remain. Its `result` has the curve of FNMR for each FAR.
    """

    higher_is_better = True

    def __init__(self, fars: Sequence[float] = (1e-3,), shares: Sequence[float] = REFIT_GRID, **options: Any) -> None:
        super().__init__(**options)
        self.fars = fars
        self.shares = shares

    def _analyse(self, rows: Mapping[str, Tensor]) -> dict[float, RejectCurve]:
        scores, mated = labelled(rows["scores"], rows["mated"])
        ranking = RefitCurves(scores, mated, per_pair(rows["quality"], "quality", scores), self.shares)
        distributions = self._distributions(rows)
        return {far: ranking.curve(far, distributions) for far in self.fars}

    def _summarise(self, result: dict[float, RejectCurve]) -> Tensor:
        table = torch.full((len(self.fars), len(self.shares)), torch.nan, dtype=torch.float64, device=self.device)
        for row, far in zip(table, self.fars, strict=True):
            fnmr = result[far].error
            row[: len(fnmr)] = 1 - fnmr
        return table

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw TAR against the share rejected, with a line for each FAR. Of a list of tables, the last is drawn."""
        *_, table = numbered(self.compute() if val is None else val).values()
        rows = table.reshape(len(self.fars), len(self.shares))
        lines = {f"FAR {far:g}": (self.shares, tar) for far, tar in zip(self.fars, rows, strict=True)}
        return plot_lines(lines, "Share rejected", "TAR", ax)


class DecisionRisk(PairMetric[RejectCurve]):
    """The area under the share of wrong decisions as the least confident are rejected, where 1 is no gain.

    Its `result` is that curve, up to `extent` rejected.
    """

    higher_is_better = False

    def __init__(
        self,
        fmr: float = 1e-3,
        limit: float = LIMIT,
        threshold: float | None = None,
        extent: float = 1.0,
        **options: Any,
    ) -> None:
        """Pairs are decided at `threshold`, or else at the one for `fmr`."""
        super().__init__({"scores": NUMBER, "mated": NUMBER, "confidence": NUMBER}, **options)
        self.fmr = fmr
        self.limit = limit
        self.threshold = threshold
        self.extent = extent

    def update(self, scores: Values, mated: Values, confidence: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of pairs, each with the confidence in its decision."""
        self._add(index, {"scores": scores, "mated": mated, "confidence": confidence})

    def _analyse(self, rows: Mapping[str, Tensor]) -> RejectCurve:
        scores, mated, confidence = rows["scores"], rows["mated"], rows["confidence"]
        return decision_risk(scores, mated, confidence, self.fmr, self.threshold, extent=self.extent)

    def _summarise(self, result: RejectCurve) -> Tensor:
        return self._figure(result.relative_pauc(self.limit))
