"""What all of faceuq's torchmetrics classes share: raw rows, gathered from every batch and process."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from .._compute.arrays import Values, as_tensor
from ..errors import FaceuqError
from .functional.operating_points import ScoreDistributions

Shape = tuple[int, ...]

NUMBER: Shape = ()  # the shape of one row of a column that holds a number for each pair
_NO_INDEX = -1


def _processes() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size()
    return 1


def _without_padding(index: Tensor, columns: list[Tensor]) -> Tensor:
    """The rows in order of index, less those that a distributed sampler repeated to even out the processes.

    Each epoch brings every index once. An index that comes more often than the rarest is padding if there are no more
    such rows than a sampler adds, or if they only copy earlier ones.
    """
    index, order = index.sort(stable=True)
    is_indexed = index != _NO_INDEX
    _, occurrences = index[is_indexed].unique_consecutive(return_counts=True)
    epochs = int(occurrences.min())

    first = torch.searchsorted(index, index)
    earlier_occurrences = torch.arange(len(index), device=index.device) - first
    is_surplus = is_indexed & (earlier_occurrences >= epochs)

    are_few = int(is_surplus.sum()) <= epochs * (_processes() - 1)
    surplus, originals = order[is_surplus], order[first[is_surplus]]
    are_copies = all(torch.equal(column[surplus], column[originals]) for column in columns)
    return order[~is_surplus] if are_few or are_copies else order


class Rows(Metric):
    """Named columns, each in the dtype that it was given in, until `reset`.

    A distributed sampler repeats samples to even out the processes. Where rows carry an `index`, those count once.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, columns: Mapping[str, Shape], **options: Any) -> None:
        """`columns` gives the shape of one row of each."""
        super().__init__(**options)
        self._shapes = {**columns, "index": NUMBER}
        self._is_borrowing = False
        for name in self._shapes:
            self.add_state(f"_{name}", default=[], dist_reduce_fx="cat")

    def _batches(self, name: str) -> list[Tensor]:
        state = getattr(self, f"_{name}")
        return [state] if isinstance(state, Tensor) else state  # gathering leaves one tensor

    def update(self, index: Values | None = None, **columns: Values | None) -> None:
        """Add one batch. A column that is None in every batch is left out."""
        self._add(index, columns)

    def _add(self, index: Values | None, columns: Mapping[str, Values | None]) -> None:
        batch = {name: torch.atleast_1d(as_tensor(values)) for name, values in columns.items() if values is not None}
        rows = len(next(iter(batch.values())))
        if index is not None:
            batch["index"] = torch.atleast_1d(as_tensor(index))
        elif not self._is_borrowing:
            batch["index"] = torch.full((rows,), _NO_INDEX, dtype=torch.int8)

        for name, values in batch.items():
            wanted = (rows, *self._shapes[name])
            if values.shape != wanted:
                raise FaceuqError(f"{name} must have the shape {wanted}, not {tuple(values.shape)}.")
        for name, values in batch.items():
            # A caller may fill the same tensors again for the next batch.
            kept = values if self._is_borrowing else values.to(self.device, copy=True)
            self._batches(name).append(kept)

    def sync(
        self,
        dist_sync_fn: Any = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Any = None,
    ) -> None:
        """Gather the rows of all processes, even where some have none."""
        if self._is_borrowing:
            return
        if should_sync and _processes() > 1:
            self._agree_on_dtypes(process_group or self.process_group)
        super().sync(dist_sync_fn, process_group, should_sync, distributed_available)

    def _agree_on_dtypes(self, group: Any) -> None:
        """A gather aborts unless every process sends the same dtype and number of dimensions."""
        own = {name: {batch.dtype for batch in self._batches(name)} for name in self._shapes}
        everyones: list[Any] = [None] * torch.distributed.get_world_size(group)
        torch.distributed.all_gather_object(everyones, own, group)
        for name, shape in self._shapes.items():
            dtypes = set().union(*(each[name] for each in everyones))
            common = reduce(torch.promote_types, dtypes, torch.bool)
            self._batches(name).append(torch.empty((0, *shape), dtype=common, device=self.device))

    def rows(self) -> dict[str, Tensor]:
        """The columns that were given, by name."""
        columns = {}
        for name in self._shapes:
            batches = [batch for batch in self._batches(name) if len(batch)]
            if batches:
                columns[name] = batches[0] if len(batches) == 1 else torch.cat(batches)
        index = columns.pop("index", None)
        if not columns:
            raise FaceuqError("The metric has no rows. Call update() first.")
        shortest = min(columns, key=lambda name: len(columns[name]))
        if len(columns[shortest]) != max(map(len, columns.values())):
            raise FaceuqError(f"Pass {shortest} in every update, or in none.")

        if index is None or index.max() == _NO_INDEX:
            return columns
        kept = _without_padding(index, list(columns.values()))
        return {name: column[kept] for name, column in columns.items()}

    def compute(self) -> Any:
        """The rows of all processes."""
        return self.rows()


class PairMetric[Result](Rows):
    """A metric whose mathematics is a pure function of its rows.

    `compute` gives tensors that a logger takes, and `result` gives the whole record that they come from.
    """

    def __init__(self, columns: Mapping[str, Shape], **options: Any) -> None:
        super().__init__(columns, **options)
        self._result: Result | None = None
        self._sorted: ScoreDistributions | None = None

    def _analyse(self, rows: Mapping[str, Tensor]) -> Result:
        raise NotImplementedError

    def _summarise(self, result: Result) -> Any:
        return self._figure(result)

    def _figure(self, value: Any) -> Tensor:
        return torch.tensor(value, dtype=torch.float64, device=self.device)

    def _distributions(self, rows: Mapping[str, Tensor]) -> ScoreDistributions:
        return self._sorted or ScoreDistributions(rows["scores"], rows["mated"])

    def compute(self) -> Any:
        """The figure for the rows of all processes."""
        self._result = self._analyse(self.rows())
        return self._summarise(self._result)

    def result(self) -> Result:
        """All that `compute` finds. Under DDP, every process must call one or the other."""
        self.compute()
        assert self._result is not None
        return self._result

    def result_for(self, *columns: Any, distributions: ScoreDistributions | None = None, **named: Any) -> Result:
        """The result for the arguments of one `update` alone, in this process alone. It resets the metric.

        The rows are not copied, and `distributions` spares sorting them again, so any number of metrics can look
        at tens of millions of pairs.
        """
        self.reset()
        self._is_borrowing = True
        self._sorted = distributions
        try:
            self.update(*columns, **named)
            return self.result()
        finally:
            self.reset()

    def reset(self) -> None:
        """Forget all rows."""
        super().reset()
        self._is_borrowing = False
        self._result = None
        self._sorted = None

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw one value of `compute` or a list of them, by default the present one. Returns the figure and axes."""
        return self._plot(val, ax)
