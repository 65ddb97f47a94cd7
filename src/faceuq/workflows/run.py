"""One run of a script: its configuration, its folder, and the objects that Hydra builds for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import pytorch_lightning as pl
from omegaconf import DictConfig
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only

from ..errors import FaceuqError, user_path
from ..io.nested import leaves
from ..io.outputs import Output
from ..networks.recognizer import Recognizer
from ..pipeline.data import FaceData
from ..report.base import Report
from .building import build, plain
from .devices import trainer_options
from .options import is_path_option
from .resuming import WorkingFolder
from .tracking import tracking

_MOST_NAMED = 5  # settings that differ from an unfinished run's


@runtime_checkable
class ResultsListener(Protocol):
    """A callback that wants to know what an evaluation, or the fit of a verifier, has found."""

    def on_results(self, trainer: pl.Trainer, report: Report) -> None:
        """Called once, in the leading process. The trainer holds the run's loggers."""


class Products(NamedTuple):
    """The files that a job writes, and how to recognise its own in a folder that has no list of them."""

    names: Sequence[str]
    recognise: Callable[[Path], list[str]]

    @property
    def marker(self) -> str:
        """The file whose presence shows that the job has finished."""
        return self.names[-1]


def _input_paths(settings: dict[str, Any]) -> Iterator[Path]:
    for name, value in settings.items():
        if name == "output_dir" or not is_path_option(name):
            continue
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str):
                yield user_path(each)


class Run:
    """Used in a `with` block. Products go in `output`, and checkpoints and logs in `output/runs/<name>`."""

    def __init__(self, config: DictConfig, output: Path, name: str, products: Products) -> None:
        settings = {".".join(path): value for path, value in leaves(plain(config))}
        self.config = config
        self.folder = output / "runs" / name
        self.output = Output(output, name, products.recognise, _input_paths(settings))
        self.leads = getattr(rank_zero_only, "rank", 0) == 0
        self.resumes = False
        self._products = products
        self._work = WorkingFolder(self.folder, settings)
        self._inputs: str | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self.leads:
                stack.enter_context(self.output)
                self._work.refuse_strangers()
                self.output.protect_inputs(self._work.files())
                continues = self._work.was_overwriting and not self._work.changes()
                self.output.check(self._products.names, self.config.overwrite or continues)
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def begin(self, inputs: str | None = None) -> None:
        """Continue the unfinished run in this folder, or else clear it away.

        Called once the inputs have been read, so that a mistyped command leaves nothing behind. `inputs` is a
        fingerprint of them.
        """
        self._inputs = inputs
        changes = self._work.changes(inputs)
        has_product = (self.output.folder / self._products.marker).exists()
        unfinished = self._work.is_unfinished(has_product)
        self.resumes = unfinished and not changes
        if not self.leads:
            return
        if unfinished and changes and self._work.has_checkpoint and not self.config.overwrite:
            named = ", ".join(changes[:_MOST_NAMED])
            raise FaceuqError(
                f"{self.output.folder} holds an unfinished run with other settings ({named})."
                " Repeat its command to resume it, choose another output_dir, or pass overwrite=true."
            )
        if not self.resumes:
            self._work.clear()
        self._work.record(inputs, finished=False)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yields a folder for the products, which replace the old ones when the block ends. For the leading process."""
        with self.output.replacing(self._products.marker) as folder:
            yield folder
        if self._inputs is None:  # a job without checkpoints keeps the old logs for as long as the old result
            self._work.clear()
        self._work.record(self._inputs, finished=True)

    @cached_property
    def data(self) -> FaceData:
        """The datamodule that `data=` names."""
        return build(self.config.data)

    @cached_property
    def recognizer(self) -> Recognizer | None:
        """The one that `recognizer=` names, if it does."""
        if self.config.get("recognizer") is None:
            return None
        settings = plain(self.config.recognizer)
        settings.pop("alpha", None)  # which is the evaluation's
        return build(settings)

    def tracking(self, folder: Path | None = None) -> AbstractContextManager[list[Logger]]:
        """The loggers of the run, or of one of its teachers, whose figures are then kept apart by a prefix."""
        folder = folder or self.folder
        prefix = "" if folder == self.folder else folder.name
        return tracking(self.config, self.output.folder, folder, self.leads, prefix)

    def trainer(self, callbacks: Sequence[pl.Callback] = (), plugins: Sequence[Any] = (), **options: Any) -> pl.Trainer:
        """A Trainer as `trainer=` describes it, with these additions and changes."""
        settings = self.config.trainer
        chosen = trainer_options(settings)
        chosen["plugins"] += plugins
        fixed = {
            "use_distributed_sampler": False,
            "default_root_dir": self.folder,
            "logger": False,
            "enable_checkpointing": False,
        }
        bar = [build(self.config.progress_bar)] if settings.enable_progress_bar else []
        return build(settings, callbacks=[*callbacks, *bar], **chosen | fixed | options)

    def callbacks(self) -> list[pl.Callback]:
        """Those under `callbacks` in the configuration."""
        return [build(callback) for callback in self.config.callbacks.values() if callback is not None]

    def announce(self, report: Report) -> None:
        """Hand a report to the callbacks that log it."""
        with self.tracking() as loggers:
            trainer = pl.Trainer(accelerator="cpu", devices=1, logger=loggers, plugins=[LightningEnvironment()])
            for callback in self.callbacks():
                if isinstance(callback, ResultsListener):
                    callback.on_results(trainer, report)
