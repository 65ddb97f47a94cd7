"""Embeddings, their spread under dropout, and qualities, for any recogniser."""

from collections.abc import Callable, Collection

from pytorch_lightning import LightningModule

from faceuq.estimators.measuring import Measurer
from faceuq.imaging.batches import FaceBatch
from faceuq.records import Measurements


class MCDropoutEvaluator(LightningModule):
    """Runs a `Measurer` under `Trainer.predict`."""

    def __init__(self, measurer: Measurer, known: Callable[[FaceBatch], Collection[str]] | None = None) -> None:
        """`known` names the columns that are at hand for a batch, and need not be measured."""
        super().__init__()
        self.measurer = measurer
        self.known = known

    def predict_step(self, batch: FaceBatch, _batch_index: int = 0) -> Measurements:
        """A row for each face of the batch that was acquired."""
        return self.measurer(batch, self.known(batch) if self.known else ())
