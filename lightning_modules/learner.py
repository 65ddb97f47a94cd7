"""What all trained modules share: optimisation, exact resuming, and validation by verification."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from faceuq.errors import FaceuqError, check_choice
from faceuq.evaluation.validation import Validation, validate
from faceuq.imaging.batches import FaceBatch
from faceuq.io.formats import check_stamp, stamp
from faceuq.io.hashing import short_hash
from faceuq.metrics.classes import Rows

_OPTIMIZERS: dict[str, Any] = {"sgd": partial(torch.optim.SGD, momentum=0.9), "adamw": torch.optim.AdamW}


@dataclass(frozen=True)
class Optimization:
    """The defaults are those of Xie et al., section 4.2: the rate drops tenfold, twice, when validation stalls."""

    optimizer: str = "sgd"
    lr: float = 0.1
    weight_decay: float = 1e-4
    schedule: str = "plateau"
    patience: int = 2

    def __post_init__(self) -> None:
        check_choice("model.optimization.optimizer", self.optimizer, tuple(_OPTIMIZERS))
        check_choice("model.optimization.schedule", self.schedule, ("plateau", "cosine"))


class Learner(LightningModule):
    """A subclass gives `loss`, `observe` and `export`."""

    monitor = "loss"  # the validation figure whose plateau lowers the learning rate
    least_faces = 2  # people with fewer images have nothing to teach

    def __init__(self, embedding_size: int, optimization: Mapping[str, Any] | None, seed: int) -> None:
        super().__init__()
        self.optimization, self.seed = Optimization(**optimization or {}), seed
        self.validation: Validation | None = None
        self._faces = Rows({"embeddings": (embedding_size,), "quality": (), "person": (), "photo": ()})
        self._plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] | None = None

    def loss(self, batch: FaceBatch) -> Tensor:
        raise NotImplementedError

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """Embeddings and qualities, for validation."""
        raise NotImplementedError

    def export(self, path: Path) -> None:
        raise NotImplementedError

    def configure_optimizers(self) -> Any:
        settings = self.optimization
        optimizer = _OPTIMIZERS[settings.optimizer](
            self.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        # Lightning will not clip for an optimiser that offers to unscale gradients itself, as fused ones do.
        optimizer._step_supports_amp_scaling = False
        if settings.schedule == "cosine":
            steps = max(20, int(self.trainer.estimated_stepping_batches))
            scheduler = OneCycleLR(optimizer, settings.lr, steps, pct_start=0.1, cycle_momentum=False)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
        # Stepped here after each validation, on a figure that every process computes from the same gathered faces.
        self._plateau = ReduceLROnPlateau(
            optimizer, patience=settings.patience, threshold=0.01, min_lr=settings.lr / 100
        )
        if self._plateau_state:
            self._plateau.load_state_dict(self._plateau_state)
        return optimizer

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["faceuq"] = {**stamp("checkpoint"), "plateau": self._plateau and self._plateau.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._plateau_state = check_stamp(checkpoint.get("faceuq"), "checkpoint", "The checkpoint")["plateau"]

    def training_step(self, batch: FaceBatch, batch_index: int) -> Tensor:
        # Dropout masks then differ between processes, and do not depend on where a run was resumed.
        torch.manual_seed(short_hash(f"{self.seed}/{self.global_step}/{batch_index}/{self.global_rank}".encode()))
        faces = batch.acquired()
        if len(faces) < 2:
            raise FaceuqError(
                f"Only {len(faces)} of a batch's {len(batch)} images show a usable face. If they are aligned crops,"
                " pass aligned=true."
            )
        loss = self.loss(faces)
        if not loss.isfinite():
            raise FaceuqError(
                f"The loss is {float(loss.detach())} at step {self.global_step}, so training has stopped. "
                "Lower model.optimization.lr, or use trainer.precision=32."
            )
        self.log("train/loss", loss, prog_bar=True, batch_size=len(faces))
        return loss

    def validation_step(self, batch: FaceBatch, _batch_index: int) -> None:
        if len(faces := batch.acquired()):
            embeddings, quality = self.observe(faces)
            self._faces.update(
                faces.rows, embeddings=embeddings, quality=quality, person=faces.person, photo=faces.photo
            )

    def on_validation_epoch_end(self) -> None:
        embeddings, quality, person, photo = (column.cpu() for column in self._faces.compute())
        self._faces.reset()
        self.validation = validate(embeddings.float(), quality, person.long(), photo)
        figures = self.trainer.strategy.broadcast(self.figures(self.validation))
        self.log_dict({f"val/{name}": value for name, value in figures.items()}, prog_bar=True, rank_zero_only=True)
        if self._plateau and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._plateau.step(figures[self.monitor])

    def figures(self, validation: Validation) -> dict[str, float]:
        return {"eer": validation.eer, "pauc": validation.curve.relative_pauc()}
