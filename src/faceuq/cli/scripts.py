"""`train.py` and `evaluate.py`."""

import logging
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ..errors import FaceuqError
from ..io.nested import leaves
from .failures import short_errors
from .overrides import commands
from .process import prepare_process
from .usage import explained

log = logging.getLogger(__name__)

Job = Callable[[DictConfig, Path], None]


def _check_complete(script: str, groups: Sequence[str], config: DictConfig, settings: Any) -> None:
    for group in groups:
        if settings.runtime.choices[group] is None:
            raise FaceuqError(f"Choose {group}=NAME. `{script}.py --help` lists the names.")
    missing = [".".join(path) for path, value in leaves(OmegaConf.to_container(config)) if value == "???"]
    if missing:
        raise FaceuqError(f"This command needs {' and '.join(f'{name}=...' for name in missing)}")


def _check_processes(config: DictConfig, settings: Any) -> None:
    from ..workflows.devices import is_distributed

    if settings.mode == RunMode.MULTIRUN and is_distributed(config.trainer):
        raise FaceuqError("--multirun cannot start trainer=ddp runs. Run each setting as its own command.")
    launched_together = "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("SLURM_NTASKS", 1)) > 1
    if launched_together and os.environ["FACEUQ_STARTED"] in config.output_dir:
        raise FaceuqError("Under torchrun or SLURM, pass output_dir=DIR, so that all processes use the same folder.")


def _prepare_libraries(config: DictConfig) -> None:
    """The settings of the process that need the heavy imports."""
    import cv2
    import pytorch_lightning as pl
    import torch

    from ..workflows.devices import threads_per_process

    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    pl.seed_everything(config.seed, verbose=False)  # for plug-ins that draw random numbers
    cv2.setNumThreads(0)  # the images are small, and are worked on side by side
    threads = threads_per_process(config.trainer)
    if threads:
        torch.set_num_threads(threads)


def _launch(script: str, groups: Sequence[str], job: Job) -> None:
    """Run the job for each configuration that the arguments describe. The user must choose from each of `groups`."""
    prepare_process()
    os.environ["HYDRA_FULL_ERROR"] = "1"
    os.environ.setdefault("FACEUQ_STARTED", time.strftime("%Y%m%d-%H%M%S"))  # the same in every process of a run

    @hydra.main("pkg://faceuq.configs", script)
    @explained()  # inside Hydra too, which would print the whole command above the message
    def main(config: DictConfig) -> None:
        settings = HydraConfig.get()
        output = Path(settings.runtime.output_dir)
        try:
            _check_complete(script, groups, config, settings)
            _check_processes(config, settings)
            _prepare_libraries(config)
            job(config, output)
        finally:
            with suppress(OSError):
                output.rmdir()  # Hydra makes the folder even for a command that fails at once

    with explained():
        for arguments in commands(sys.argv[1:]):
            sys.argv[1:] = arguments
            main()


def train() -> None:
    """The command `faceuq-train`."""

    def job(config: DictConfig, output: Path) -> None:
        from ..workflows.training import train

        log.info("Wrote %s", train(config, output))

    _launch("train", ("experiment", "data"), job)


def evaluate() -> None:
    """The command `faceuq-evaluate`. The runs of a sweep are compared at its end."""
    finished: list[Path] = []
    overwrite = False

    def job(config: DictConfig, output: Path) -> None:
        from ..workflows.evaluation import evaluate

        nonlocal overwrite
        overwrite = config.overwrite
        evaluate(config, output)
        finished.append(output)

    _launch("evaluate", ("data",), job)
    if len(finished) > 1:
        from .compare import write_comparison

        with short_errors():
            write_comparison(finished, finished[0].parent / "comparison", overwrite, option="overwrite=true")
