"""One run of a script: its configuration, its folder, and the objects that Hydra builds for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pytorch_lightning as pl
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only

from ..errors import FaceuqError, user_path
from ..io.nested import leaves
from ..io.outputs import Output
from ..networks.recognizer import Recognizer
from ..report.page import Results
from .devices import trainer_options
from .interfaces import FaceData, ResultsListener
from .options import is_path_option
from .resuming import WorkingFolder
from .tracking import tracking


def build(config: Any, *arguments: Any, **options: Any) -> Any:
    """Plain containers only: a checkpoint that holds OmegaConf's cannot be loaded safely.

    Hydra would turn dataclasses into configurations and interpolate text a second time, so those bypass it.
    """
    settings: Any = OmegaConf.to_container(config, resolve=True) if isinstance(config, DictConfig) else dict(config)
    text = {key: settings.pop(key) for key, value in list(settings.items()) if isinstance(value, str) and key[0] != "_"}
    return instantiate(settings, _convert_="all", _partial_=True)(*arguments, **text | options)


def _input_paths(settings: dict[str, Any]) -> Iterator[Path]:
    for name, value in settings.items():
        if is_path_option(name) and name != "output_dir":
            yield from (
                user_path(each) for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
            )


class Products(NamedTuple):
    """The files that a job writes, of which the last shows that it has finished, and how to recognise its own."""

    names: Sequence[str]
    recognise: Callable[[Path], list[str]]


class Run:
    """Products go in `output`. Checkpoints and logs go in `output/runs/<name>`. It is used in a `with` block."""

    def __init__(self, config: DictConfig, output: Path, name: str, products: Products) -> None:
        self.config, self.folder = config, output / "runs" / name
        self.leads = rank_zero_only(lambda: True)() is not None
        self.resumes = False
        settings = {".".join(path): value for path, value in leaves(OmegaConf.to_container(config, resolve=True))}
        self.output = Output(output, name, products.recognise, _input_paths(settings))
        self._products, self._work = products, WorkingFolder(self.folder, settings)
        self._inputs: str | None = None
        pl.seed_everything(config.seed, verbose=False)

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
        self._inputs, changes = inputs, self._work.changes(inputs)
        unfinished = self._work.is_unfinished((self.output.folder / self._products.names[-1]).exists())
        self.resumes = unfinished and not changes
        if not self.leads:
            return
        if unfinished and changes and self._work.has_checkpoint and not self.config.overwrite:
            raise FaceuqError(
                f"{self.output.folder} holds an unfinished run with other settings ({', '.join(changes[:5])}). "
                "Repeat its command to resume it, choose another output_dir, or pass overwrite=true."
            )
        if not self.resumes:
            self._work.clear()
        self._work.record(inputs, finished=False)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yields a folder for the products, which replace the old ones when the block ends. For the leading process."""
        with self.output.replacing(marker=self._products.names[-1]) as folder:
            yield folder
        if self._inputs is None:  # a job without checkpoints keeps the old logs for as long as the old result
            self._work.clear()
        self._work.record(self._inputs, finished=True)

    @cached_property
    def data(self) -> FaceData:
        return build(self.config.data)

    @cached_property
    def recognizer(self) -> Recognizer | None:
        if self.config.get("recognizer") is None:
            return None
        return build({key: value for key, value in self.config.recognizer.items() if key != "alpha"})

    def tracking(self, folder: Path | None = None) -> AbstractContextManager[list[Logger]]:
        """The loggers of the run, or of one of its teachers, whose figures are then kept apart by a prefix."""
        folder = folder or self.folder
        return tracking(
            self.config, self.output.folder, folder, self.leads, "" if folder == self.folder else folder.name
        )

    def trainer(self, callbacks: Sequence[pl.Callback] = (), plugins: Sequence[Any] = (), **options: Any) -> pl.Trainer:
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
        return [build(callback) for callback in self.config.callbacks.values() if callback is not None]

    def announce(self, results: Results) -> None:
        """Hand results to the callbacks that log them."""
        with self.tracking() as loggers:
            trainer = pl.Trainer(accelerator="cpu", devices=1, logger=loggers, plugins=[LightningEnvironment()])
            for callback in self.callbacks():
                if isinstance(callback, ResultsListener):
                    callback.on_results(trainer, results)
