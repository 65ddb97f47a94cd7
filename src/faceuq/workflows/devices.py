"""What the `auto` settings of a Trainer mean on this machine."""

import os
from typing import Any

import torch
from omegaconf import DictConfig
from pytorch_lightning.plugins import LayerSync
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import nn

from .._compute.kernels import has_bfloat16
from ..errors import FaceuqError


class SyncBatchNorm(LayerSync):
    """timm's conversion. Lightning's drops the activation that many of timm's batch norms hold."""

    def apply(self, model: nn.Module) -> nn.Module:
        """The model, with its batch norms synchronised between processes."""
        from timm.layers import convert_sync_batchnorm

        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        """Outside training, the converted layers compute and store what the plain ones do."""
        return model


def uses_gpu(settings: DictConfig) -> bool:
    """Whether a Trainer with these settings runs on a GPU."""
    on_gpu = torch.cuda.is_available() and settings.accelerator != "cpu"
    if settings.accelerator in ("gpu", "cuda") and not on_gpu:
        raise FaceuqError("No GPU is available. Use trainer.accelerator=cpu.")
    return on_gpu


def is_distributed(settings: DictConfig) -> bool:
    """Several devices mean DDP, whether or not `trainer=ddp` says so."""
    devices = settings.devices
    if devices in ("auto", -1):
        devices = torch.cuda.device_count() if uses_gpu(settings) else 1
    count = devices if isinstance(devices, int) else len(devices)
    return settings.strategy == "ddp" or count * settings.num_nodes > 1


def threads_per_process(settings: DictConfig) -> int | None:
    """An equal share of the cores, where several processes compute on one CPU."""
    if not is_distributed(settings) or uses_gpu(settings) or not isinstance(settings.devices, int):
        return None
    return max(1, (os.cpu_count() or 1) // settings.devices)


def trainer_options(settings: DictConfig) -> dict[str, Any]:
    """The arguments of a Trainer that replace or add to these settings."""
    on_gpu, distributed = uses_gpu(settings), is_distributed(settings)
    automatic = {
        "accelerator": "cuda" if on_gpu else "cpu",
        "strategy": "ddp" if distributed else "auto",
        "precision": "bf16-mixed" if has_bfloat16(on_gpu) else "32-true",
    }
    options: dict[str, Any] = {key: value for key, value in automatic.items() if settings.get(key) == "auto"}
    plugins: list[Any] = []
    is_auto = settings.sync_batchnorm == "auto"
    if (is_auto and on_gpu and distributed) or settings.sync_batchnorm is True:
        plugins.append(SyncBatchNorm())
    # SLURM has started one process, and Lightning would wait for it to start the others.
    if os.environ.get("SLURM_NTASKS") == "1" and "TORCHELASTIC_RUN_ID" not in os.environ:
        plugins.append(LightningEnvironment())
    return options | {"sync_batchnorm": False, "plugins": plugins}
