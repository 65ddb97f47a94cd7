"""Checkpoints that a kill or a full disk cannot damage."""

import io
import math
import pickle
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from faceuq.errors import FaceuqError
from faceuq.io.atomic import write_bytes


class AtomicCheckpoints(TorchCheckpointIO):
    """Writes a checkpoint whole or not at all, and reads nothing but weights."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        """Replace the file in one step."""
        buffer = io.BytesIO()  # torch.save hides why a write failed
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getvalue())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """Read it without running any code from it."""
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise FaceuqError(
                f"The checkpoint {path} is damaged or holds more than weights. Delete it to start again."
            ) from error


class LastCheckpoint(Checkpoint):
    """Keeps `last.ckpt`, from which a run that was stopped resumes."""

    def __init__(self, folder: Path, every_steps: int) -> None:
        self.path = folder / "last.ckpt"
        self.every_steps = every_steps
        self._saved = 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Count from the step that the run starts or resumes at."""
        self._saved = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Save once enough steps have passed, at a place from which Lightning resumes rightly."""
        # Resumed from just before a validation or an epoch's end, Lightning skips the one and miscounts the
        # other. Such a checkpoint waits for the next step.
        counts_across_epochs = trainer.check_val_every_n_epoch is None
        done = 1 + (trainer.fit_loop.total_batch_idx if counts_across_epochs else batch_idx)
        at_a_boundary = trainer.is_last_batch or done % (trainer.val_check_batch or math.inf) == 0
        stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        if stepped and not at_a_boundary and trainer.global_step - self._saved >= self.every_steps:
            trainer.save_checkpoint(self.path)
            self._saved = trainer.global_step
