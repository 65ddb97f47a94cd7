"""Watching the data that a training run gets."""

import logging
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from faceuq.imaging.batches import FaceBatch
from faceuq.io.spreadsheet import write_csv
from faceuq.records import Status, is_acquired

log = logging.getLogger(__name__)


class Throughput(Callback):
    """Logs faces per second over all processes, and the share of the time spent waiting for the loader."""

    def __init__(self) -> None:
        self._mark = time.perf_counter()
        self._start_counting()

    def _start_counting(self) -> None:
        self._faces = 0
        self._waiting = 0.0
        self._working = 0.0

    def _lap(self) -> float:
        last, self._mark = self._mark, time.perf_counter()
        return self._mark - last

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Leave out the time since the last batch, as after a validation."""
        self._lap()

    on_validation_end = on_train_epoch_start

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: FaceBatch, batch_idx: int
    ) -> None:
        """The time since the last batch was spent waiting."""
        self._waiting += self._lap()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: FaceBatch, batch_idx: int
    ) -> None:
        """The time since the batch's start was spent working. Log now and then."""
        self._working += self._lap()
        self._faces += len(batch) * trainer.world_size
        if trainer.global_step % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            elapsed = self._waiting + self._working
            pl_module.log_dict(
                {"train/faces_per_second": self._faces / elapsed, "train/loader_wait": self._waiting / elapsed}
            )
            self._start_counting()


class SkippedFaces(Callback):
    """Lists the training images that could not be used, in `skipped_faces_<rank>.csv`."""

    def __init__(self) -> None:
        self._skipped: dict[int, int] = {}

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: FaceBatch, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        """Note the batch's failures to acquire."""
        failed = ~is_acquired(batch.status)
        self._skipped.update(zip(batch.rows[failed].tolist(), batch.status[failed].tolist(), strict=True))

    on_validation_batch_start = on_train_batch_start

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Write the list, if there were any."""
        if self._skipped:
            names = trainer.datamodule.dataset.faces.names  # type: ignore[attr-defined]
            path = Path(trainer.default_root_dir) / f"skipped_faces_{trainer.global_rank}.csv"
            rows = [(names[row].as_py(), Status(why).label) for row, why in sorted(self._skipped.items())]
            write_csv(path, ("file", "reason"), rows)
            log.warning("%d images could not be used. They are listed in %s.", len(self._skipped), path)
