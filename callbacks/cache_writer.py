"""Stores predictions as they are made, so that an interrupted evaluation continues."""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer

from faceuq._compute.arrays import as_array
from faceuq.imaging.batches import FaceBatch
from faceuq.io.cache import CachedColumn
from faceuq.records import Array, is_acquired


class CacheWriter(Callback):
    """Each process writes its own faces. A failure goes to the column `failure`, and anything else to its own."""

    def __init__(
        self, columns: Mapping[str, CachedColumn], every_seconds: float = 20, every_bytes: int = 2**26
    ) -> None:
        self.columns, self.every_seconds, self.every_bytes = columns, every_seconds, every_bytes
        self._pending: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
        self._bytes, self._since = 0, time.monotonic()

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: FaceBatch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        rows, status, photo = map(as_array, (batch.rows, batch.status, batch.photo))
        found = is_acquired(status)
        self._keep("failure", rows[~found], status[~found])
        for name, values in {**outputs, "status": status[found], "photo": photo[found]}.items():
            self._keep(name, rows[found], as_array(values))
        if self._bytes > self.every_bytes or time.monotonic() - self._since > self.every_seconds:
            self._flush()

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._flush()
        trainer.strategy.barrier()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        with suppress(OSError):  # a full disk may be the very exception
            self._flush()

    def _keep(self, name: str, rows: Array, values: Array) -> None:
        if (new := ~self.columns[name].found[rows]).any():
            self._pending[name].append((rows[new], values[new]))
            self._bytes += values.nbytes

    def _flush(self) -> None:
        while self._pending:
            name, parts = self._pending.popitem()
            self.columns[name].add(*map(np.concatenate, zip(*parts, strict=True)))
        self._bytes, self._since = 0, time.monotonic()
