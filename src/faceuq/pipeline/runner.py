"""Where faces are measured. The commands have a runner of their own, for a Lightning Trainer and its processes."""

from contextlib import suppress
from pathlib import Path

import torch

from .._compute.kernels import best_device
from ..estimators.measuring import Measurer
from .data import FaceData
from .store import MeasurementStore


class Runner:
    """Measures in this process, on one device."""

    leads = True  # whether this process goes on to analyse and to write
    scratch: Path | None = None  # a folder for what all processes need and the cache must not keep

    def __init__(self, device: str | torch.device | None = None, cache: bool = True) -> None:
        """`cache` says whether per-face results are kept between runs."""
        self.device = torch.device(device) if device else best_device()
        self.cache = cache

    def fill(self, store: MeasurementStore, data: FaceData, measurer: Measurer) -> None:
        """Measure the faces of the data's prediction loader. The store then has every row."""
        if not len(store.wanted()):
            return
        measurer = measurer.to(self.device).eval()
        try:
            for batch in data.predict_dataloader():
                store.add(batch, measurer(batch.on(self.device), store.known(batch)))
                store.flush_if_due()
        except BaseException:
            with suppress(OSError):  # a full disk may be the very exception
                store.flush()
            raise
        store.flush()
        store.refresh()
