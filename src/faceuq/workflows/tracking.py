"""The loggers of a run: CSV, and W&B set up so that it learns nothing about the data."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from ..errors import FaceuqError, check_choice
from ..io.atomic import write_text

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


def public_config(value: Any, key: str = "") -> Any:
    if isinstance(value, Mapping):
        return {name: public_config(item, name) for name, item in value.items() if name != "qualities"}
    if isinstance(value, list):
        return [public_config(item, key) for item in value]
    return "<private>" if isinstance(value, str) and (key not in _PUBLIC_TEXT or os.sep in value) else value


def _wandb_logger(config: DictConfig, output: Path, folder: Path, prefix: str) -> WandbLogger:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        os.environ[variable] = str(output / "wandb")
    import wandb

    if config.mode == "online" and not wandb.login(prompt=False, verify=False):
        raise FaceuqError("wandb.mode=online needs a login. Run `wandb login`, or set WANDB_API_KEY.")
    remembered = folder / "wandb_id"  # so that a run that resumes is the same run
    resumes = remembered.exists()
    if not resumes:
        write_text(remembered, os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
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
    """`leads` is true in the one process that logs.

    `prefix` goes before every name in W&B, where all the fits of a sweep's trial log to one run.
    """
    check_choice("wandb.mode", config.wandb.mode, ("offline", "online", "disabled"))
    loggers: list[Logger] = [CSVLogger(folder, name="csv")]
    if not leads or config.wandb.mode == "disabled":
        yield loggers
        loggers[0].save()
        return
    online = _wandb_logger(config.wandb, output, folder, prefix)
    settings = OmegaConf.to_container(config, resolve=True)
    online.log_hyperparams(settings if config.wandb.private else public_config(settings))  # type: ignore[arg-type]
    failed = True
    try:
        yield [*loggers, online]
        loggers[0].save()
        failed = False
    finally:
        online.experiment.finish(exit_code=int(failed))
