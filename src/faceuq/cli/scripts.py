"""`train.py` and `evaluate.py`."""

import difflib
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, InstantiationException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..errors import FaceuqError
from ..io.nested import leaves
from .failures import explain, short_errors
from .overrides import commands
from .process import prepare_process

log = logging.getLogger(__name__)


def _option_names() -> set[str]:
    """The last part of every option that any shipped configuration has."""
    folder = Path(str(files("faceuq.configs")))
    return {
        name
        for file in folder.glob("**/*.yaml")
        for name in re.findall(r"^[ -]*(\w+):", file.read_text(), re.MULTILINE)
    }


def _usage_error(error: Exception) -> FaceuqError:
    text = str(error).split("Config search path")[0].strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        text = (
            f"{group} cannot be {name!r}. Choose from:"
            f" {', '.join(option for option in error.options if option != 'base')}."
        )
    elif isinstance(error, OverrideParseException):
        text = f"Could not read {error.override!r}. Options are written name=value."
    elif unknown := re.search(r"Could not override '([^']+)'", text):
        parent, _, name = unknown[1].rpartition(".")
        close = [found for found in difflib.get_close_matches(name, _option_names(), n=1) if found != name]
        hint = (
            f"Did you mean {parent + '.' if parent else ''}{close[0]}?"
            if close
            else f"It may belong to another {parent.partition('.')[0] or 'script'}."
        )
        text = f"There is no option {unknown[1]}. {hint} Add --cfg job to see this command's options."
    return FaceuqError(text)


@contextmanager
def _explained() -> Iterator[None]:
    with short_errors():
        try:
            yield
        except InstantiationException as error:
            raise FaceuqError(explain(error) or str(error).split("\nfull_key")[0]) from None
        except (HydraException, OmegaConfBaseException) as error:
            raise _usage_error(error) from None


def _launch(script: str, job: Callable[[DictConfig, Path], None]) -> None:
    prepare_process()
    os.environ["HYDRA_FULL_ERROR"] = "1"
    os.environ.setdefault("FACEUQ_STARTED", time.strftime("%Y%m%d-%H%M%S"))  # the same in every process of a run

    @hydra.main("pkg://faceuq.configs", script, version_base="1.3")
    @_explained()  # inside Hydra too, which would print the whole command above the message
    def main(config: DictConfig) -> None:
        settings = HydraConfig.get()
        output = Path(settings.runtime.output_dir)
        try:
            for group in ("experiment", "data") if script == "train" else ("data",):
                if settings.runtime.choices[group] is None:
                    raise FaceuqError(f"Choose {group}=NAME. `{script}.py --help` lists the names.")
            if missing := [".".join(path) for path, value in leaves(OmegaConf.to_container(config)) if value == "???"]:
                raise FaceuqError(f"This command needs {' and '.join(f'{name}=...' for name in missing)}")
            _check_processes(config, settings)
            import pytorch_lightning  # noqa: F401  (sets its loggers' levels on import)

            for name in ("pytorch_lightning", "lightning_fabric"):
                logging.getLogger(name).setLevel(logging.WARNING)
            job(config, output)
        finally:
            with suppress(OSError):
                output.rmdir()  # Hydra makes the folder even for a command that fails at once

    with _explained():
        for arguments in commands(sys.argv[1:]):
            sys.argv[1:] = arguments
            main()


def _check_processes(config: DictConfig, settings: Any) -> None:
    from ..workflows.devices import is_distributed

    if settings.mode == RunMode.MULTIRUN and is_distributed(config.trainer):
        raise FaceuqError("--multirun cannot start trainer=ddp runs. Run each setting as its own command.")
    launched_together = "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("SLURM_NTASKS", 1)) > 1
    if launched_together and os.environ["FACEUQ_STARTED"] in config.output_dir:
        raise FaceuqError("Under torchrun or SLURM, pass output_dir=DIR, so that all processes use the same folder.")


def train() -> None:
    def job(config: DictConfig, output: Path) -> None:
        from ..workflows.training import train

        log.info("Wrote %s", train(config, output))

    _launch("train", job)


def evaluate() -> None:
    finished: list[Path] = []
    overwrite = False

    def job(config: DictConfig, output: Path) -> None:
        from ..workflows.evaluation import evaluate

        nonlocal overwrite
        overwrite = config.overwrite
        evaluate(config, output)
        finished.append(output)

    _launch("evaluate", job)
    if len(finished) > 1:
        from ..report.comparison import compare

        with short_errors():
            compare(finished, finished[0].parent / "comparison", overwrite, option="overwrite=true")
