"""The one way in which images become `Measurements`, for an evaluation, a fit, `verify` and `rank` alike."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from .._compute.arrays import as_array, as_tensor
from .._compute.precision import precision
from ..errors import FaceuqError
from ..imaging.batches import FaceBatch
from ..imaging.crops import Crop
from ..records import DESCRIPTION_COLUMN, QUALITY_COLUMN, Array, Measurements, Status, is_acquired, present
from .base import Comparator, Estimator
from .builtin import Description, Reading, Thumbnail
from .observation import Observation
from .observer import Observer


class Measurer(nn.Module):
    """Measures batches of faces. `estimators` has the estimator behind each column of the measurements."""

    def __init__(
        self,
        observer: Observer | None,
        readings: Collection[str] = (),
        qualities: Mapping[str, Estimator] | None = None,
        describer: Estimator | None = None,
    ) -> None:
        """`readings` are among embeddings, std, features and stages. A verifier's `describer` brings thumbnails too."""
        super().__init__()
        self.observer = observer
        self.estimators: dict[str, Estimator] = {name: Reading(name) for name in readings}
        for name, estimator in (qualities or {}).items():
            self._check(name, estimator)
            self.estimators[QUALITY_COLUMN + name] = estimator
            if isinstance(estimator, Comparator):
                self.estimators[DESCRIPTION_COLUMN + name] = Description(estimator)
        if describer is not None:
            self.estimators["descriptors"] = describer
            self.estimators["thumbnails"] = Thumbnail()
        self._movable = nn.ModuleList(self.estimators.values())  # a ModuleDict refuses some names

    def _check(self, name: str, estimator: object) -> None:
        if not isinstance(estimator, Estimator):
            raise FaceuqError(f"estimators.{name} must be a subclass of faceuq.estimators.Estimator.")
        if self.observer:
            estimator.check(self.observer.recognizer)

    @property
    def crops(self) -> list[Crop]:
        """Those that a batch must hold, the recogniser's first."""
        crops = [estimator.crop for estimator in self.estimators.values() if estimator.crop]
        return [self.observer.crop, *crops] if self.observer else crops

    def forward(self, batch: FaceBatch, known: Collection[str] = ()) -> Measurements:
        """A row for each face of the batch that was acquired. The columns named as `known` are left out."""
        faces = batch.acquired()
        columns = {"status": as_array(faces.status), "photo": as_array(faces.photo)}
        wanted = {name: estimator for name, estimator in self.estimators.items() if name not in known}
        if len(faces):
            columns |= self._estimate(faces, wanted)
        return Measurements.from_columns(columns)

    def _estimate(self, faces: FaceBatch, wanted: Mapping[str, Estimator]) -> dict[str, Array]:
        needs_stages = any(estimator.needs_stages for estimator in wanted.values())
        needs_gradients = any(estimator.needs_gradients for estimator in wanted.values())
        columns = {}
        # Lightning predicts in inference mode, whose tensors can take no part in a gradient.
        with torch.inference_mode(False) if needs_gradients else nullcontext(), precision(faces.rows.device):
            images = faces.images
            if needs_gradients:
                images = {crop: pixels.clone() for crop, pixels in images.items()}
            observation = Observation(self.observer, images, needs_stages)
            for name, estimator in wanted.items():
                with torch.set_grad_enabled(estimator.needs_gradients):
                    columns[name] = _as_column(name, estimator(observation), len(faces))
        return columns


def _as_column(column: str, values: object, faces: int) -> Array:
    name = column.removeprefix(QUALITY_COLUMN)
    if not isinstance(values, Tensor) or values.shape[:1] != (faces,):
        raise FaceuqError(f"The estimator {name} must return a tensor with one value for each face.")
    if column.startswith(QUALITY_COLUMN) and values.ndim != 1:
        shape = tuple(values.shape[1:])
        raise FaceuqError(f"The estimator {name} must return one number per face, not the shape {shape}.")
    return as_array(values if column == "thumbnails" else values.float())


def embedding_norms(embeddings: Array) -> Array:
    """The length of each embedding."""
    return torch.linalg.vector_norm(as_tensor(embeddings), dim=1).numpy()


def without_unusable(measured: Measurements) -> Measurements:
    """With each face whose embedding has no direction as a failure to acquire, which has no quality."""
    norms = embedding_norms(present(measured.embeddings))
    has_direction = np.isfinite(norms) & (norms > 0)
    status = np.where(measured.acquired & ~has_direction, Status.UNUSABLE_EMBEDDING, measured.status)
    qualities = {name: np.where(is_acquired(status), values, np.nan) for name, values in measured.qualities.items()}
    return replace(measured, status=status, qualities=qualities)
