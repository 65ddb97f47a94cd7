"""Measuring faces with a Lightning Trainer, on any number of processes."""

import shutil

from ..estimators.measuring import Measurer
from ..pipeline.data import FaceData
from ..pipeline.runner import Runner
from ..pipeline.store import MeasurementStore
from .building import build
from .devices import uses_gpu
from .run import Run


class LightningRunner(Runner):
    """Each process writes its share of the faces to the store's folders, and then all read the whole."""

    def __init__(self, run: Run) -> None:
        super().__init__("cuda" if uses_gpu(run.config.trainer) else "cpu", run.config.cache)
        self.leads = run.leads
        self.scratch = run.output.scratch
        self._run = run

    def fill(self, store: MeasurementStore, data: FaceData, measurer: Measurer) -> None:
        """Predict with the configuration's `evaluator`, whose results its `writer` stores."""
        config = self._run.config
        trainer = self._run.trainer(callbacks=[build(config.writer, store)], precision="32-true")
        # Another process may lack rows that this one found in the cache, and would wait for it for ever.
        if len(store.wanted()) or trainer.world_size > 1:
            module = build(config.evaluator, measurer, store.known)
            trainer.predict(module, datamodule=data, return_predictions=False)  # type: ignore[arg-type]
        store.refresh()
        trainer.strategy.barrier()
        if self.leads:
            shutil.rmtree(self._run.output.scratch, ignore_errors=True)
