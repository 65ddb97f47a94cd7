"""The loggers of a run: CSV, and W&B set up so that it learns nothing about the data."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import DictConfig
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from ..errors import FaceuqError, check_choice
from ..io.atomic import write_text
from ..io.environment import environment
from .building import plain

# Any other text in a configuration could be a path or a name.
_PUBLIC_TEXT = frozenset(
    [
        "_target_",
        "name",
        "backbone",
        "loss",
        "mode",
        "kind",
        "optimizer",
        "schedule",
        "precision",
        "accelerator",
        "strategy",
        "protocol",
        "split",
        "pooling",
        "product",
    ]
)


_RUN_ID_LENGTH = 12


def public_config(value: Any, key: str = "") -> Any:
    """A configuration without the user's own text."""
    if isinstance(value, Mapping):
        return {name: public_config(item, name) for name, item in value.items() if name != "qualities"}
    if isinstance(value, list):
        return [public_config(item, key) for item in value]
    is_private = isinstance(value, str) and (key not in _PUBLIC_TEXT or os.sep in value)
    return "<private>" if is_private else value


def _wandb_logger(config: DictConfig, output: Path, folder: Path, prefix: str) -> WandbLogger:
    import wandb

    if config.mode == "online" and not wandb.login(prompt=False, verify=False):
        raise FaceuqError("wandb.mode=online needs a login. Run `wandb login`, or set WANDB_API_KEY.")
    remembered = folder / "wandb_id"  # so that a run that resumes is the same run
    resumes = remembered.exists()
    if not resumes:
        write_text(remembered, os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:_RUN_ID_LENGTH])
    settings = wandb.Settings(
        console="off",
        silent=config.mode != "online",
        host="faceuq",
        disable_git=True,
        disable_code=True,
        save_code=False,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    started = wandb.init(
        name=config.name or folder.name,
        dir=output,
        id=remembered.read_text(),
        project=config.project,
        entity=config.entity,
        mode=config.mode,
        resume="allow" if resumes or config.mode == "online" else None,
        settings=settings,
    )
    return WandbLogger(experiment=started, prefix=prefix)


@contextmanager
def tracking(config: DictConfig, output: Path, folder: Path, leads: bool, prefix: str) -> Iterator[list[Logger]]:
    """The loggers of one fit or evaluation. `leads` is true in the one process that logs.

    `prefix` goes before every name in W&B, where all the fits of a sweep's trial log to one run.
    """
    check_choice("wandb.mode", config.wandb.mode, ("offline", "online", "disabled"))
    csv = CSVLogger(folder, name="csv")
    if not leads or config.wandb.mode == "disabled":
        yield [csv]
        csv.save()
        return

    own_folder = str(output / "wandb")
    with environment(WANDB_DATA_DIR=own_folder, WANDB_CACHE_DIR=own_folder):
        wandb = _wandb_logger(config.wandb, output, folder, prefix)
        settings = plain(config)
        wandb.log_hyperparams(settings if config.wandb.private else public_config(settings))
        exit_code = 1
        try:
            yield [csv, wandb]
            csv.save()
            exit_code = 0
        finally:
            wandb.experiment.finish(exit_code=exit_code)
