"""How long each estimator takes for a face."""

import time

import numpy as np
import torch

from ..estimators.measuring import Measurer
from ..imaging.batches import FaceBatch
from ..pairs.building import SCORE_UNCERTAINTY
from ..records import QUALITY_COLUMN, Array, Faces
from ..verifier.model import PROBE_QUALITY
from .data import FaceData

_FACES = 64  # or one batch, if that is fewer
_ROUNDS = 3  # the quickest counts, so neither the first call's setup nor another program does
_LONG_ENOUGH = 5.0  # seconds, beyond which such things no longer matter
_BEHIND_A_QUALITY = {"std": SCORE_UNCERTAINTY, "descriptors": PROBE_QUALITY}  # columns of the measurements


def _seconds(measurer: Measurer, batch: FaceBatch, column: str) -> float:
    """For this column alone. Its values come back to the CPU, so a GPU has finished too."""
    others = set(measurer.estimators) - {column}
    times: list[float] = []
    while len(times) < _ROUNDS and sum(times) < _LONG_ENOUGH:
        start = time.perf_counter()
        measurer(batch, known=others)
        times.append(time.perf_counter() - start)
    return min(times) / len(batch)


def seconds_per_face(
    data: FaceData, faces: Faces, acquired: Array, measurer: Measurer, device: torch.device
) -> dict[str, float]:
    """From aligned crops to each estimator's values, on one batch of these faces. The cache plays no part."""
    data = data.with_acquirer(data.acquirer.but(crops=measurer.crops))
    rows = np.flatnonzero(acquired)[:_FACES]
    batch = next(iter(data.predicting(faces, rows, None, data.seed).predict_dataloader())).on(device)
    measurer = measurer.to(device).eval()
    seconds = {}
    for column in measurer.estimators:
        if column.startswith(QUALITY_COLUMN):
            seconds[column.removeprefix(QUALITY_COLUMN)] = _seconds(measurer, batch, column)
        elif column in _BEHIND_A_QUALITY:
            seconds[_BEHIND_A_QUALITY[column]] = _seconds(measurer, batch, column)
    return seconds
