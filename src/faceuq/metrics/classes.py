"""torchmetrics classes. They hold raw scores, and leave the mathematics to the pure functions."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from .._compute.arrays import Values, as_tensor
from ..errors import FaceuqError
from .functional.operating_points import DetCurve, accuracy, det_curve, eer, fnmr_at_fmr, tar_at_far
from .functional.reject import LIMIT, decision_risk, error_vs_reject


def _without_padding(index: Tensor, columns: list[Tensor], processes: int) -> Tensor:
    """The rows in order of index, less those that a distributed sampler repeated to even out the processes.

    Each epoch brings every index once. An index that comes more often than the rarest is padding if there are no more
    such rows than a sampler adds, or if they only copy earlier ones.
    """
    index, order = index.sort(stable=True)
    indexed = index >= 0
    if not indexed.any():
        return order
    first = torch.searchsorted(index, index)
    epochs = int(index[indexed].unique_consecutive(return_counts=True)[1].min())
    surplus = indexed & (torch.arange(len(index), device=index.device) - first >= epochs)
    are_few = int(surplus.sum()) <= epochs * (processes - 1)
    are_copies = all(torch.equal(column[order[surplus]], column[order[first[surplus]]]) for column in columns)
    return order[~surplus] if are_few or are_copies else order


class Rows(Metric):
    """Columns gathered from every batch and process, until `reset`.

    A distributed sampler repeats samples to even out the processes. Where rows carry an `index`, those count once.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, columns: dict[str, tuple[int, ...]], **options: Any) -> None:
        """`columns` gives the shape of one row of each."""
        super().__init__(**options)
        self._shapes = {**columns, "index": ()}
        for name in self._shapes:
            self.add_state(f"_{name}", default=[], dist_reduce_fx="cat")

    def add(self, index: Values | None, **columns: Values) -> None:
        """Keep a copy of one batch, since a caller may fill the same tensors again."""
        batch = {name: torch.atleast_1d(as_tensor(values)) for name, values in columns.items()}
        rows = len(next(iter(batch.values())))
        batch["index"] = torch.full((rows,), -1) if index is None else torch.atleast_1d(as_tensor(index))
        for name, values in batch.items():
            if values.shape != (rows, *self._shapes[name]):
                raise FaceuqError(
                    f"{name} must have the shape {(rows, *self._shapes[name])}, not {tuple(values.shape)}."
                )
        for name, values in batch.items():
            # Float64 holds every score and index exactly, and gives all processes one dtype to gather.
            getattr(self, f"_{name}").append(values.to(self.device, torch.float64, copy=True))

    def update(self, *args: Any, **kwargs: Any) -> None:
        self.add(*args, **kwargs)

    def sync(self, *args: Any, **kwargs: Any) -> None:
        # A process with no rows would send a tensor of another dtype and shape, and abort the gather.
        for name, shape in self._shapes.items():
            if not len(state := getattr(self, f"_{name}")):
                state.append(torch.empty((0, *shape), dtype=torch.float64, device=self.device))
        super().sync(*args, **kwargs)

    def rows(self) -> list[Tensor]:
        """The columns in the order declared."""
        states = [getattr(self, f"_{name}") for name in self._shapes]
        if not len(states[-1]) or not len(dim_zero_cat(states[-1])):
            raise FaceuqError("The metric has no rows. Call update() first.")
        *columns, index = map(dim_zero_cat, states)
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        kept = _without_padding(index, columns, torch.distributed.get_world_size() if distributed else 1)
        return [column[kept] for column in columns]

    def compute(self) -> Any:
        return self.rows()


class _ScoreMetric(Rows):
    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": (), "mated": ()}, **options)

    def update(self, scores: Tensor, mated: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated)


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


class FoldAccuracy(Rows):
    """The mean accuracy over folds, each at the threshold that is best on the others."""

    higher_is_better = True

    def __init__(self, **options: Any) -> None:
        super().__init__({"scores": (), "mated": (), "folds": ()}, **options)

    def update(self, scores: Tensor, mated: Tensor, folds: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated, folds=folds)

    def compute(self) -> Tensor:
        scores, mated, folds = self.rows()
        return scores.new_tensor(accuracy(scores, mated, folds))


class ErrorVsReject(Rows):
    """`update(scores, mated, quality, index=None)`. Computes the relative pauc: 1 is no gain."""

    higher_is_better = False

    def __init__(
        self, fmr: float = 1e-3, threshold: str | float = "fixed", limit: float = LIMIT, **options: Any
    ) -> None:
        super().__init__({"scores": (), "mated": (), "quality": ()}, **options)
        self.fmr, self.threshold, self.limit = fmr, threshold, limit

    def update(self, scores: Tensor, mated: Tensor, quality: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated, quality=quality)

    def compute(self) -> Tensor:
        scores, mated, quality = self.rows()
        return scores.new_tensor(
            error_vs_reject(scores, mated, quality, self.fmr, self.threshold).relative_pauc(self.limit)
        )


class DecisionRisk(Rows):
    """`update(scores, mated, confidence, index=None)`. Computes the relative area: 1 is no gain."""

    higher_is_better = False

    def __init__(self, fmr: float = 1e-3, limit: float = LIMIT, **options: Any) -> None:
        super().__init__({"scores": (), "mated": (), "confidence": ()}, **options)
        self.fmr, self.limit = fmr, limit

    def update(self, scores: Tensor, mated: Tensor, confidence: Tensor, index: Tensor | None = None) -> None:
        self.add(index, scores=scores, mated=mated, confidence=confidence)

    def compute(self) -> Tensor:
        scores, mated, confidence = self.rows()
        return scores.new_tensor(decision_risk(scores, mated, confidence, self.fmr).relative_pauc(self.limit))
