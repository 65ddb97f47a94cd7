"""torchmetrics classes. They hold raw scores, and leave the mathematics to the pure functions."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ..errors import FaceuqError
from .operating_points import DetCurve, accuracy, det_curve, eer, fnmr_at_fmr, tar_at_far
from .reject import LIMIT, decision_risk, error_vs_reject


class Rows(Metric):
    """Columns gathered from every batch and process.

    A distributed sampler repeats samples to even out the processes. Rows that carry an `index` are counted once.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, columns: dict[str, tuple[int, ...]], **options: Any) -> None:
        """`columns` gives the shape of one row of each."""
        super().__init__(**options)
        self._shapes = {**columns, "index": ()}
        for name in self._shapes:
            self.add_state(f"_{name}", default=[], dist_reduce_fx="cat")

    def add(self, index: Tensor | None, **columns: Tensor) -> None:
        rows = len(next(iter(columns.values())))
        columns["index"] = torch.full((rows,), -1) if index is None else index
        for name, values in columns.items():
            # Float64 holds every score and index exactly, and gives all processes one dtype to gather.
            getattr(self, f"_{name}").append(values.detach().to(self.device, torch.float64))

    def update(self, *args: Any, **kwargs: Any) -> None:
        self.add(*args, **kwargs)

    def sync(self, *args: Any, **kwargs: Any) -> None:
        # A process with no rows would send a tensor of another dtype and shape, and abort the gather.
        for name, shape in self._shapes.items():
            if not len(state := getattr(self, f"_{name}")):
                state.append(torch.empty((0, *shape), dtype=torch.float64, device=self.device))
        super().sync(*args, **kwargs)

    def rows(self) -> list[Tensor]:
        """The columns in the order declared, each indexed row once."""
        *columns, index = (dim_zero_cat(getattr(self, f"_{name}")) for name in self._shapes)
        if not len(index):
            raise FaceuqError("The metric has no rows. Call update() first.")
        index, order = index.sort(stable=True)
        first = torch.ones_like(index, dtype=torch.bool)
        first[1:] = (index[1:] != index[:-1]) | (index[1:] < 0)
        return [column[order[first]] for column in columns]

    def compute(self) -> Any:
        return self.rows()


class _ScoreMetric(Rows):
    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": (), "mated": ()}, **options)

    def update(self, scores: Tensor, mated: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated)


class _ThirdColumnMetric(Rows):
    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": (), "mated": (), "third": ()}, **options)

    def update(self, scores: Tensor, mated: Tensor, values: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated, third=values)


class FNMRAtFMR(_ScoreMetric):
    """`update(scores, mated, index=None)`"""

    higher_is_better = False

    def __init__(self, fmr: float = 1e-3, **options: Any) -> None:
        super().__init__(**options)
        self.fmr = fmr

    def compute(self) -> Tensor:
        scores, mated = self.rows()
        return scores.new_tensor(fnmr_at_fmr(scores, mated, self.fmr).fnmr)


class TARAtFAR(_ScoreMetric):
    """`update(scores, mated, index=None)`"""

    higher_is_better = True

    def __init__(self, far: float = 1e-3, **options: Any) -> None:
        super().__init__(**options)
        self.far = far

    def compute(self) -> Tensor:
        scores, mated = self.rows()
        return scores.new_tensor(tar_at_far(scores, mated, self.far))


class EER(_ScoreMetric):
    """`update(scores, mated, index=None)`"""

    higher_is_better = False

    def compute(self) -> Tensor:
        scores, mated = self.rows()
        return scores.new_tensor(eer(scores, mated))


class DET(_ScoreMetric):
    """`update(scores, mated, index=None)`. Computes thresholds, FMR and FNMR."""

    def compute(self) -> DetCurve:
        return det_curve(*self.rows())


class FoldAccuracy(_ThirdColumnMetric):
    """`update(scores, mated, folds, index=None)`"""

    higher_is_better = True

    def compute(self) -> Tensor:
        scores, mated, folds = self.rows()
        return scores.new_tensor(accuracy(scores, mated, folds))


class ErrorVsReject(_ThirdColumnMetric):
    """`update(scores, mated, quality, index=None)`. Computes the relative pauc: 1 is no gain."""

    higher_is_better = False

    def __init__(
        self, fmr: float = 1e-3, threshold: str | float = "fixed", limit: float = LIMIT, **options: Any
    ) -> None:
        super().__init__(**options)
        self.fmr, self.threshold, self.limit = fmr, threshold, limit

    def compute(self) -> Tensor:
        scores, mated, quality = self.rows()
        return scores.new_tensor(
            error_vs_reject(scores, mated, quality, self.fmr, self.threshold).relative_pauc(self.limit)
        )


class DecisionRisk(_ThirdColumnMetric):
    """`update(scores, mated, confidence, index=None)`. Computes the relative area: 1 is no gain."""

    higher_is_better = False

    def __init__(self, fmr: float = 1e-3, limit: float = LIMIT, **options: Any) -> None:
        super().__init__(**options)
        self.fmr, self.limit = fmr, limit

    def compute(self) -> Tensor:
        scores, mated, confidence = self.rows()
        return scores.new_tensor(decision_risk(scores, mated, confidence, self.fmr).relative_pauc(self.limit))
