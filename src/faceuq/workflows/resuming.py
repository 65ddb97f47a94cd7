"""A run's working folder: the record of its settings, its checkpoints and its logs."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..errors import FaceuqError
from ..io.atomic import write_text
from ..io.outputs import remove_left_overs
from ..networks.identity_losses import ArcFace

# Settings that may differ when a run resumes, since the weights do not depend on them.
_FREE = (
    "overwrite",
    "output_dir",
    "wandb",
    "checkpoint",
    "check_inputs",
    "data.num_workers",
    "trainer.max_",
    "trainer.enable_",
    "trainer.log_",
    "run.",
    "job.",  # which follows from the name of the experiment
)
# Options that earlier records lack, by the last part of their name, each with the value that those runs had in effect.
_ADDED = {
    "head": "pooled",
    "frozen_stages": 0,
    "fine_tuning": 0.05,
    "seen_size": None,
    "quality_size": None,
    "shallow": False,
    "quality_shallow": False,
    "strangers": 0,
}
_INPUTS, _FINISHED = "run.inputs", "run.finished"  # beside the settings in the record
_OF_A_FIT = (
    "last.ckpt",
    "wandb_id",
    "skipped_faces_[0-9]*.csv",
    "csv/version_*/metrics.csv",
    "csv/version_*/hparams.yaml",
)
_TEACHER = "teacher_[01]"


class WorkingFolder:
    """The folder `runs/<name>`, and the record of the last run in it."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        """`settings` are this run's options, by dotted name."""
        self.path = path
        self._settings = settings
        self._file = path / "config.yaml"
        self._before = self._read()

    def _read(self) -> dict[str, Any]:
        """The record of the last run here, which is empty if there was none."""
        try:
            record = yaml.safe_load(self._file.read_bytes())
        except FileNotFoundError:
            return {}
        except yaml.YAMLError:
            record = None
        if not isinstance(record, dict) or "wandb.mode" not in record:
            raise FaceuqError(f"faceuq did not write {self._file}. Move it, or choose another output_dir.")
        return record

    def files(self) -> Iterator[Path]:
        """All that runs write here, beside the record."""
        yield from self.path.glob(f"{_TEACHER}/recognizer.safetensors")
        for pattern in _OF_A_FIT:
            yield from self.path.glob(pattern)
            yield from self.path.glob(f"{_TEACHER}/{pattern}")

    def refuse_strangers(self) -> None:
        """Without a record, a checkpoint here is another program's."""
        found = next(self.files(), None)
        if found and not self._before:
            raise FaceuqError(f"faceuq did not write {found}. Move it, or choose another output_dir.")

    @property
    def has_checkpoint(self) -> bool:
        """Whether any fit here, a teacher's too, has got as far as one."""
        return any(file.suffix == ".ckpt" for file in self.files())

    @property
    def was_overwriting(self) -> bool:
        """Whether a run that was told to replace the result here was stopped before it did."""
        return self._before.get(_FINISHED) is False and self._before["overwrite"]

    def is_unfinished(self, has_product: bool) -> bool:
        """Whether there is a run here to continue."""
        return bool(self._before) and (self.was_overwriting or not has_product)

    def _recorded(self, name: str) -> Any:
        """The last run's value of an option."""
        group, _, option = name.rpartition(".")
        if name not in self._before:
            return _ADDED.get(option)
        has_usual_margin = self._before[name] == ArcFace.usual_margin and f"{group}.head" not in self._before
        if option == "margin" and has_usual_margin and self._settings.get(name) is None:
            return None  # which those runs could not say
        return self._before[name]

    def changes(self, inputs: str | None = None) -> list[str]:
        """How this run differs from the last. `inputs` is a fingerprint of its faces and teacher, once known."""
        names = set(self._before)
        if _INPUTS in self._before:  # a record without it is from version 0.1.0, which had fewer options
            names |= set(self._settings)
        changed = [name for name in sorted(names) if self._recorded(name) != self._settings.get(name)]
        changed = [name for name in changed if not name.startswith(_FREE)]
        if inputs and self._before.get(_INPUTS, inputs) != inputs:
            changed.append("the data or the recogniser has changed")
        return changed

    def clear(self) -> None:
        """Remove what earlier runs wrote, and nothing else."""
        for file in list(self.files()):
            file.unlink()
            with suppress(OSError):  # it holds something else
                file.parent.rmdir()

    def record(self, inputs: str | None, finished: bool) -> None:
        """Note this run's settings, in place of the last one's."""
        for folder in (self.path, *self.path.glob(_TEACHER)):
            remove_left_overs(folder)
        record = self._settings | {_INPUTS: inputs, _FINISHED: finished}
        record["overwrite"] = record["overwrite"] or self.was_overwriting
        write_text(self._file, yaml.safe_dump(record, allow_unicode=True, sort_keys=False))
