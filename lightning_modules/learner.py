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

from faceuq._compute.randomness import seeded
from faceuq.errors import FaceuqError, check_choice
from faceuq.evaluation.validation import Validation, validate
from faceuq.imaging.batches import FaceBatch
from faceuq.io.formats import check_stamp, stamp
from faceuq.io.hashing import short_hash
from faceuq.metrics.rows import NUMBER, Rows
from faceuq.networks.freezing import hold_frozen_statistics

_OPTIMIZERS: dict[str, Any] = {"sgd": partial(torch.optim.SGD, momentum=0.9), "adamw": torch.optim.AdamW}
_LEAST_CYCLE_STEPS = 20
_WARM_UP = 0.1  # of the cosine schedule's steps
_LEAST_GAIN = 0.01  # relative; less than this is a plateau
_MOST_DECAY = 100  # two tenfold drops
_LEAST_BATCH = 2  # faces, for batch norm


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
    """A network that is trained on faces. A subclass gives `loss`, `observe` and `export`."""

    monitor = "eer"  # the validation figure whose plateau lowers the learning rate
    least_faces = 2  # people with fewer images have nothing to teach

    def __init__(self, embedding_size: int, optimization: Mapping[str, Any] | None, seed: int) -> None:
        super().__init__()
        self.optimization = Optimization(**optimization or {})
        self.seed = seed
        self.validation: Validation | None = None
        self._faces = Rows({"embeddings": (embedding_size,), "quality": NUMBER, "person": NUMBER, "photo": NUMBER})
        self._plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] | None = None

    def loss(self, batch: FaceBatch) -> Tensor:
        """What is minimised, for a batch whose faces were all acquired."""
        raise NotImplementedError

    def observe(self, batch: FaceBatch) -> tuple[Tensor, Tensor]:
        """Embeddings and qualities, for validation."""
        raise NotImplementedError

    def export(self, path: Path) -> None:
        """Write the trained network to a file of its own."""
        raise NotImplementedError

    def configure_optimizers(self) -> Any:
        """The optimiser and its schedule, as `optimization` says."""
        settings = self.optimization
        optimizer = _OPTIMIZERS[settings.optimizer](
            self.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        # Lightning will not clip for an optimiser that offers to unscale gradients itself, as fused ones do.
        optimizer._step_supports_amp_scaling = False
        if settings.schedule == "cosine":
            steps = max(_LEAST_CYCLE_STEPS, int(self.trainer.estimated_stepping_batches))
            scheduler = OneCycleLR(optimizer, settings.lr, steps, pct_start=_WARM_UP, cycle_momentum=False)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
        # Stepped here after each validation, on a figure that every process computes from the same gathered faces.
        self._plateau = ReduceLROnPlateau(
            optimizer, patience=settings.patience, threshold=_LEAST_GAIN, min_lr=settings.lr / _MOST_DECAY
        )
        if self._plateau_state:
            self._plateau.load_state_dict(self._plateau_state)
        return optimizer

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the format's version, and the state of the plateau schedule."""
        plateau = self._plateau.state_dict() if self._plateau else None
        checkpoint["faceuq"] = {**stamp("checkpoint"), "plateau": plateau}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Refuse another format, and take up the plateau schedule where it was."""
        self._plateau_state = check_stamp(checkpoint.get("faceuq"), "checkpoint", "The checkpoint")["plateau"]

    def training_step(self, batch: FaceBatch, batch_index: int) -> Tensor:
        """The loss on the batch's usable faces. One that is not finite stops the run."""
        faces = batch.acquired()
        if len(faces) < _LEAST_BATCH:
            raise FaceuqError(
                f"Only {len(faces)} of a batch's {len(batch)} images show a usable face. If they are aligned crops,"
                " pass aligned=true."
            )
        hold_frozen_statistics(self)
        # Dropout masks then differ between processes, and do not depend on where a run was resumed.
        step = f"{self.seed}/{self.global_step}/{batch_index}/{self.global_rank}"
        with seeded(short_hash(step.encode()), self.device):
            loss = self.loss(faces)
        if not loss.isfinite():
            raise FaceuqError(
                f"The loss is {float(loss.detach())} at step {self.global_step}, so training has stopped. "
                "Lower model.optimization.lr, or use trainer.precision=32."
            )
        self.log("train/loss", loss, prog_bar=True, batch_size=len(faces))
        return loss

    def validation_step(self, batch: FaceBatch, _batch_index: int) -> None:
        """Gather the embeddings and qualities of the usable faces."""
        faces = batch.acquired()
        if len(faces):
            embeddings, quality = self.observe(faces)
            self._faces.update(
                faces.rows, embeddings=embeddings, quality=quality, person=faces.person, photo=faces.photo
            )

    def on_validation_epoch_end(self) -> None:
        """Verify the validation people against each other, and log how that went."""
        faces = {name: column.cpu() for name, column in self._faces.compute().items()}
        self._faces.reset()
        self.validation = validate(faces["embeddings"].float(), faces["quality"], faces["person"], faces["photo"])
        figures = self.trainer.strategy.broadcast(self.figures(self.validation))
        self.log_dict({f"val/{name}": value for name, value in figures.items()}, prog_bar=True, rank_zero_only=True)
        if self._plateau and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._plateau.step(figures[self.monitor])

    def figures(self, validation: Validation) -> dict[str, float]:
        """What is logged, by name. `monitor` is one of these."""
        return {"eer": validation.eer, "pauc": validation.curve.relative_pauc()}
