"""Checkpoints that a kill or a full disk cannot damage."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from faceuq.errors import FaceuqError
from faceuq.io.atomic import write_bytes


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()  # torch.save hides why a write failed
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getvalue())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise FaceuqError(
                f"The checkpoint {path} is damaged or holds more than weights. Delete it to start again."
            ) from error


class LastCheckpoint(ModelCheckpoint):
    """Keeps `last.ckpt`, from which a run that was stopped resumes."""

    def __init__(self, folder: Path, every_steps: int) -> None:
        super().__init__(folder, "last", every_n_train_steps=every_steps, enable_version_counter=False)
