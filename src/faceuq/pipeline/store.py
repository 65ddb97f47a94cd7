"""The measurements of one table of faces while they are made: what the cache has, and what is still to come."""

import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .._compute.arrays import as_array
from ..errors import FaceuqError
from ..imaging.batches import FaceBatch
from ..io.cache import CachedColumn
from ..records import Array, Measurements, Status, is_acquired

EVERY_SECONDS = 20.0
EVERY_BYTES = 2**26


class MeasurementStore:
    """Takes in batches, and writes them now and then, so that an interrupted run continues."""

    def __init__(self, folders: Mapping[str, Path | None], failures: Path | None, keys: Array) -> None:
        """`folders` has one for each column of the measurements, or None to keep it in memory."""
        self.columns = {name: CachedColumn(folder, keys) for name, folder in folders.items()}
        self._failures = CachedColumn(failures, keys)
        self._pending: dict[CachedColumn, list[tuple[Array, Array]]] = defaultdict(list)
        self._pending_bytes = 0
        self._last_flush = time.monotonic()

    def wanted(self) -> Array:
        """The rows that lack some column."""
        return np.flatnonzero(~np.all([column.found for column in self.columns.values()], axis=0))

    def known(self, batch: FaceBatch) -> list[str]:
        """The columns that need not be measured for this batch."""
        rows = as_array(batch.rows)[is_acquired(as_array(batch.status))]
        return [name for name, column in self.columns.items() if column.found[rows].all()]

    def add(self, batch: FaceBatch, measured: Measurements) -> None:
        """`measured` has a row for each face of the batch that was acquired."""
        rows, status = as_array(batch.rows), as_array(batch.status)
        acquired = is_acquired(status)
        self._keep(self._failures, rows[~acquired], status[~acquired])
        for name, values in measured.columns().items():
            self._keep(self.columns[name], rows[acquired], values)

    def _keep(self, column: CachedColumn, rows: Array, values: Array) -> None:
        is_new = ~column.found[rows]
        if is_new.any():
            self._pending[column].append((rows[is_new], values[is_new]))
            self._pending_bytes += values.nbytes

    def flush_if_due(self, every_seconds: float = EVERY_SECONDS, every_bytes: int = EVERY_BYTES) -> None:
        """Write once this much time has passed, or this much is waiting."""
        if self._pending_bytes > every_bytes or time.monotonic() - self._last_flush > every_seconds:
            self.flush()

    def flush(self) -> None:
        """Write all that is waiting."""
        while self._pending:
            column, parts = self._pending.popitem()
            rows, values = zip(*parts, strict=True)
            column.add(np.concatenate(rows), np.concatenate(values))
        self._pending_bytes = 0
        self._last_flush = time.monotonic()

    def refresh(self) -> None:
        """Read what this process and any other have written."""
        for column in (*self.columns.values(), self._failures):
            column.refresh()

    def measurements(self) -> Measurements:
        """A row for every face, once each is measured or has failed."""
        failed = self._failures.found
        if failed.all():
            reason = Status(int(np.bincount(self._failures.values).argmax())).label
            raise FaceuqError(
                f"None of the {len(failed):,} faces could be acquired ({reason}). If the images are aligned crops, pass"
                " aligned=true."
            )
        for name, column in self.columns.items():
            if not (column.found | failed).all():
                raise FaceuqError(
                    f"Some faces have no {name}. If the cache was cleared meanwhile, run the command again. On several"
                    " nodes, FACEUQ_CACHE and output_dir must be folders that all of them share."
                )
            column.values[failed] = np.nan if column.values.dtype.kind == "f" else 0
        measured = Measurements.from_columns({name: column.values for name, column in self.columns.items()})
        if failed.any():
            measured.status[failed] = self._failures.values[failed]
        return measured
