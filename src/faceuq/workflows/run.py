"""One run of a script: its configuration, its folder, and the objects that Hydra builds for it."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
import yaml
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only

from ..analysis.results import Results
from ..errors import FaceuqError
from ..io.atomic import write_text
from ..kernels import has_bfloat16
from ..nested import leaves
from ..networks.recognizer import Recognizer
from .interfaces import FaceData, ResultsListener
from .tracking import tracking

# Settings that may differ when a run resumes, since the weights do not depend on them.
_FREE = (
    "overwrite",
    "output_dir",
    "wandb",
    "checkpoint",
    "data.num_workers",
    "trainer.max_",
    "trainer.enable_",
    "trainer.log_",
)


def build(config: Any, *arguments: Any, **options: Any) -> Any:
    """Plain containers only: a checkpoint that holds OmegaConf's cannot be loaded safely.

    Hydra would turn dataclasses into configurations and interpolate text a second time, so those bypass it.
    """
    settings: Any = OmegaConf.to_container(config, resolve=True) if isinstance(config, DictConfig) else dict(config)
    text = {key: settings.pop(key) for key, value in list(settings.items()) if isinstance(value, str) and key[0] != "_"}
    return instantiate(settings, _convert_="all", _partial_=True)(*arguments, **text | options)


def _flat(config: Any) -> dict[str, Any]:
    return {".".join(path): value for path, value in leaves(OmegaConf.to_container(config, resolve=True))}


class Run:
    """Products go in `output`. Checkpoints and logs go in `output/runs/<name>`."""

    def __init__(self, config: DictConfig, output: Path, name: str, products: Sequence[str]) -> None:
        """The last of `products` is written last, and so shows that a run has finished."""
        self.config, self.output, self.folder = config, output, output / "runs" / name
        self.leads = rank_zero_only(lambda: True)() is not None
        self._products = products
        if self.leads:
            self._check_folder()
        pl.seed_everything(config.seed, verbose=False)

    def _check_folder(self) -> None:
        if self.config.overwrite:
            return
        record = self.folder / "config.yaml"
        taken = [name for name in self._products[-1 if record.exists() else 0 :] if (self.output / name).exists()]
        if taken:
            raise FaceuqError(
                f"{self.output} already holds {taken[0]}. Choose another output_dir, or pass overwrite=true."
            )
        if record.exists() and any(self.folder.glob("**/*.ckpt")):
            before, now = yaml.safe_load(record.read_bytes()), _flat(self.config)
            changed = sorted(
                key
                for key in before.keys() | now.keys()
                if before.get(key) != now.get(key) and not key.startswith(_FREE)
            )
            if changed:
                raise FaceuqError(
                    f"{self.output} holds an unfinished run with other settings ({', '.join(changed[:5])}). "
                    "Repeat its command to resume it, choose another output_dir, or pass overwrite=true."
                )

    def begin(self) -> None:
        """Called once the inputs have been read, so that a mistyped command leaves nothing behind."""
        if self.leads:
            if self.config.overwrite and self.folder.exists():
                shutil.rmtree(self.folder)
            write_text(
                self.folder / "config.yaml", yaml.safe_dump(_flat(self.config), allow_unicode=True, sort_keys=False)
            )

    @cached_property
    def data(self) -> FaceData:
        return build(self.config.data)

    @cached_property
    def recognizer(self) -> Recognizer | None:
        if self.config.get("recognizer") is None:
            return None
        return build({key: value for key, value in self.config.recognizer.items() if key != "alpha"})

    def tracking(self, folder: Path | None = None) -> AbstractContextManager[list[Logger]]:
        return tracking(self.config, self.output, folder or self.folder, self.leads)

    def trainer(self, callbacks: Sequence[pl.Callback] = (), **options: Any) -> pl.Trainer:
        settings = self.config.trainer
        on_gpu = torch.cuda.is_available() and settings.accelerator != "cpu"
        if settings.accelerator in ("gpu", "cuda") and not on_gpu:
            raise FaceuqError("No GPU is available. Use trainer.accelerator=cpu.")
        if settings.strategy == "ddp" and not on_gpu and isinstance(settings.devices, int):
            torch.set_num_threads(max(1, (os.cpu_count() or 1) // settings.devices))
        automatic = {
            "accelerator": "cuda" if on_gpu else "cpu",
            "precision": "bf16-mixed" if has_bfloat16(on_gpu) else "32-true",
            "sync_batchnorm": on_gpu and settings.strategy == "ddp",
        }
        chosen = {key: value for key, value in automatic.items() if settings.get(key) == "auto"}
        fixed = {
            "use_distributed_sampler": False,
            "default_root_dir": self.folder,
            "logger": False,
            "enable_checkpointing": False,
        }
        bar = [build(self.config.progress_bar)] if settings.enable_progress_bar else []
        return build(settings, callbacks=[*callbacks, *bar], **chosen | fixed | options)

    def callbacks(self) -> list[pl.Callback]:
        return [build(callback) for callback in self.config.callbacks.values() if callback is not None]

    def announce(self, results: Results) -> None:
        """Hand results to the callbacks that log them."""
        with self.tracking() as loggers:
            trainer = pl.Trainer(accelerator="cpu", devices=1, logger=loggers, plugins=[LightningEnvironment()])
            for callback in self.callbacks():
                if isinstance(callback, ResultsListener):
                    callback.on_results(trainer, results)
