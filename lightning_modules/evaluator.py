"""Embeddings, their spread under dropout, and qualities, for any recogniser."""

from collections.abc import Mapping

from pytorch_lightning import LightningModule
from torch import Tensor, nn

from faceuq.batches import FaceBatch
from faceuq.errors import FaceuqError
from faceuq.estimators import Estimator, Observer
from faceuq.estimators.builtin import Reading


class MCDropoutEvaluator(LightningModule):
    """Predicts one entry per estimator, for the faces of a batch that were acquired."""

    def __init__(self, observer: Observer, estimators: Mapping[str, Estimator] | None = None) -> None:
        super().__init__()
        self.observer = observer
        self.names = ["embeddings", "std"] if estimators is None else list(estimators)
        self.estimators = nn.ModuleList(map(Reading, self.names) if estimators is None else estimators.values())

    def predict_step(self, batch: FaceBatch, _batch_index: int = 0) -> dict[str, Tensor]:
        if not len(faces := batch.acquired()):
            return {}
        observation = self.observer(faces.images, stages=any(estimator.needs_stages for estimator in self.estimators))
        results = {name: estimator(observation) for name, estimator in zip(self.names, self.estimators, strict=True)}
        for name, values in results.items():
            if not isinstance(values, Tensor) or values.shape[:1] != (len(faces),):
                raise FaceuqError(f"The estimator {name} must return a tensor with one value for each face.")
        return {name: values.float() for name, values in results.items()}
