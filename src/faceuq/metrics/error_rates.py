"""torchmetrics classes for error rates: FNMR at an FMR, the EER, the DET curve, and accuracy over folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import Values
from .functional.operating_points import DetCurve, OperatingPoint, accuracy, det_curve
from .plotting import numbered, plot_lines
from .rows import NUMBER, PairMetric

_HIGHEST_FMR = 0.9  # of a thinned DET curve
_ONE_FALSE_MATCH = 1.001  # a little more than one, so that rounding cannot make it none


class _ScoreMetric[Result](PairMetric[Result]):
    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": NUMBER, "mated": NUMBER}, **options)

    def update(self, scores: Values, mated: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of pairs."""
        self._add(index, {"scores": scores, "mated": mated})


class FNMRAtFMR(_ScoreMetric[OperatingPoint]):
    """The share of mated pairs that are missed at a target FMR. Its `result` has the threshold and FMR too."""

    higher_is_better: bool | None = False

    def __init__(self, fmr: float = 1e-3, nearest: bool = False, **options: Any) -> None:
        """`nearest` takes the nearest point of the ROC, as InsightFace does, which may exceed the target."""
        super().__init__(**options)
        self.fmr = fmr
        self.nearest = nearest

    def _analyse(self, rows: Mapping[str, Tensor]) -> OperatingPoint:
        distributions = self._distributions(rows)
        return distributions.nearest(self.fmr) if self.nearest else distributions.at_fmr(self.fmr)

    def _summarise(self, result: OperatingPoint) -> Tensor:
        return self._figure(result.fnmr)


class TARAtFAR(FNMRAtFMR):
    """The share of mated pairs that match at a target FAR: one minus the FNMR."""

    higher_is_better = True

    def __init__(self, far: float = 1e-3, nearest: bool = False, **options: Any) -> None:
        super().__init__(far, nearest, **options)
        self.far = far

    def _summarise(self, result: OperatingPoint) -> Tensor:
        return self._figure(result.tar)


class EER(_ScoreMetric[OperatingPoint]):
    """The mean of FMR and FNMR at the threshold where they are closest, which its `result` has."""

    higher_is_better = False

    def _analyse(self, rows: Mapping[str, Tensor]) -> OperatingPoint:
        return self._distributions(rows).equal_error()

    def _summarise(self, result: OperatingPoint) -> Tensor:
        return self._figure(result.half_total_error)


class DET(_ScoreMetric[DetCurve]):
    """Thresholds, with the FMR and FNMR at each."""

    def __init__(self, per_decade: int | None = None, **options: Any) -> None:
        """By default every distinct score is a threshold. `per_decade` keeps so many for each tenfold rise in FMR."""
        super().__init__(**options)
        self.per_decade = per_decade

    def _analyse(self, rows: Mapping[str, Tensor]) -> DetCurve:
        if self.per_decade is None:
            return det_curve(rows["scores"], rows["mated"])
        distributions = self._distributions(rows)
        non_mated = distributions.non_mated_count
        decades = np.log10(non_mated * _HIGHEST_FMR)
        targets = np.geomspace(_ONE_FALSE_MATCH / non_mated, _HIGHEST_FMR, max(2, round(decades * self.per_decade)))
        points = [distributions.at_fmr(fmr) for fmr in targets.tolist() if fmr < 1 and distributions.resolves(fmr)]
        threshold, fmr, fnmr = torch.tensor(points, dtype=torch.float64).reshape(-1, 3).T
        return DetCurve(threshold, fmr, fnmr)

    def _summarise(self, result: DetCurve) -> DetCurve:
        return result

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw FNMR against FMR, on logarithmic axes."""
        curves = numbered(self.compute() if val is None else val)
        lines = {name: (curve.fmr, curve.fnmr) for name, curve in curves.items()}
        return plot_lines(lines, "FMR", "FNMR", ax, xscale="log", yscale="log")


class FoldAccuracy(PairMetric[float]):
    """The mean accuracy over folds, each at the threshold that is best on the others."""

    higher_is_better = True

    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": NUMBER, "mated": NUMBER, "folds": NUMBER}, **options)

    def update(self, scores: Values, mated: Values, folds: Values, index: Values | None = None) -> None:  # type: ignore[override]
        """Add a batch of pairs, each with the number of its fold."""
        self._add(index, {"scores": scores, "mated": mated, "folds": folds})

    def _analyse(self, rows: Mapping[str, Tensor]) -> float:
        return accuracy(rows["scores"], rows["mated"], rows["folds"])
