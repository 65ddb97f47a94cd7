"""Stores predictions as they are made, so that an interrupted evaluation continues."""

from contextlib import suppress

from pytorch_lightning import Callback, LightningModule, Trainer

from faceuq.imaging.batches import FaceBatch
from faceuq.pipeline.store import EVERY_BYTES, EVERY_SECONDS, MeasurementStore
from faceuq.records import Measurements


class CacheWriter(Callback):
    """Each process hands its own faces to the store."""

    def __init__(
        self, store: MeasurementStore, every_seconds: float = EVERY_SECONDS, every_bytes: int = EVERY_BYTES
    ) -> None:
        self.store = store
        self.every_seconds = every_seconds
        self.every_bytes = every_bytes

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Measurements,
        batch: FaceBatch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        """Take in a batch, and write now and then."""
        self.store.add(batch, outputs)
        self.store.flush_if_due(self.every_seconds, self.every_bytes)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Write the rest, and wait until every process has."""
        self.store.flush()
        trainer.strategy.barrier()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        """Keep what was finished."""
        with suppress(OSError):  # a full disk may be the very exception
            self.store.flush()
