"""Embeddings, their spread under dropout, and qualities, for any recogniser."""

from collections.abc import Mapping

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from faceuq._compute.arrays import as_array
from faceuq._compute.precision import precision
from faceuq.errors import FaceuqError
from faceuq.estimators import Estimator, Observer
from faceuq.estimators.builtin import Reading
from faceuq.imaging.batches import FaceBatch
from faceuq.records import Array


class MCDropoutEvaluator(LightningModule):
    """Predicts one entry per estimator, for the faces of a batch that were acquired."""

    def __init__(
        self,
        observer: Observer,
        estimators: Mapping[str, Estimator] | None = None,
        known: Mapping[str, Array] | None = None,
    ) -> None:
        """`known` marks, for an estimator, the rows whose results are at hand. A batch of only those skips it."""
        super().__init__()
        self.observer, self.known = observer, known or {}
        self.named = estimators or {name: Reading(name) for name in ("embeddings", "std")}
        self.estimators = nn.ModuleList(self.named.values())

    def predict_step(self, batch: FaceBatch, _batch_index: int = 0) -> dict[str, Tensor]:
        if not len(faces := batch.acquired()):
            return {}
        rows = as_array(faces.rows)
        wanted = {
            name: each
            for name, each in self.named.items()
            if name not in self.known or not self.known[name][rows].all()
        }
        observation = self.observer(faces.images, stages=any(each.needs_stages for each in wanted.values()))
        with precision(self.device):
            results = {name: estimator(observation) for name, estimator in wanted.items()}
        for name, values in results.items():
            if not isinstance(values, Tensor) or values.shape[:1] != (len(faces),):
                raise FaceuqError(f"The estimator {name} must return a tensor with one value for each face.")
        return {
            name: values if values.ndim > 1 and values.dtype == torch.uint8 else values.float()
            for name, values in results.items()
        }
