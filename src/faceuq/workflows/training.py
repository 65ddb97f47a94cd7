"""`train.py`: a classifier, or a quality network with the teachers that it needs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from omegaconf import DictConfig

from .._compute.randomness import seeded
from ..errors import FaceuqError
from ..estimators import Observer
from ..estimators.measuring import Measurer
from ..estimators.teachers import EmbeddedFaces, Teachers
from ..io.hashing import fingerprint, short_hash
from ..io.ownership import trained_files
from ..networks.recognizer import Recognizer
from ..pairs.protocols import deal_people, require_people
from ..pipeline.checking import Checker
from ..pipeline.data import FaceData
from ..pipeline.measuring import measure_faces
from ..records import Array, present
from .building import build
from .run import Products, Run
from .runner import LightningRunner

log = logging.getLogger(__name__)

_HALVES = (0, 1)


def train(config: DictConfig, output: Path) -> Path:
    """Run the experiment's `job`, and return the path of what it trained."""
    build(config.job, config, output)
    return output / config.product


def train_classifier(config: DictConfig, output: Path) -> None:
    """The job that trains a new recogniser, or fine-tunes `recognizer=`."""
    with _training(config, output) as (run, data, recognizer):
        rows, _ = data.split
        if recognizer is None:
            module = _classifier(config.model, data, config.seed)
        else:
            data = data.with_acquirer(data.acquirer.but(crops=[recognizer.crop]))
            module = _fine_tuner(run, data, recognizer)
        _fit(run, run.folder, module, data, rows)
        _publish(run, module)


def train_quality(config: DictConfig, output: Path, needs_recognizer: bool = False) -> None:
    """The job that trains a quality network, on the scores of `recognizer=` or of two teachers of its own."""
    if needs_recognizer and config.get("recognizer") is None:
        raise FaceuqError(f"experiment={config.name} needs a recogniser. Pass recognizer=NAME recognizer.weights=FILE.")
    with _training(config, output) as (run, data, recognizer):
        rows, _ = data.split
        fast = run.trainer().precision != "32-true"
        teachers = Teachers([recognizer], fast=fast) if recognizer else _train_teachers(run, data, fast)
        data = data.with_acquirer(data.acquirer.but(crops=[teachers.crop]))
        with seeded(config.seed):
            module = build(config.model, teachers)
            module.prepare(_people(data), _embedded_faces(run, data, teachers, module.least_faces))
        _fit(run, run.folder, module, data, rows)
        _publish(run, module)


@contextmanager
def _training(config: DictConfig, output: Path) -> Iterator[tuple[Run, FaceData, Recognizer | None]]:
    """A run that has begun or resumed, with its data and its recogniser as the checks left them."""
    products = Products([config.product], partial(trained_files, config.product))
    with Run(config, output, config.name, products) as run:
        observer = Observer(run.recognizer) if run.recognizer else None
        inputs = Checker(config.check_inputs, config.cache).before_measuring(run.data, observer)
        for note in inputs.notes:
            log.info("%s", note)
        recognizer = inputs.observer.recognizer if inputs.observer else None
        run.begin(_fingerprint(inputs.data, recognizer))
        yield run, inputs.data, recognizer


def _fingerprint(data: FaceData, recognizer: Recognizer | None) -> str:
    """Changes with all that a checkpoint depends on, beside the settings. Data that cannot be split is refused."""
    _ = data.split
    faces = data.dataset.faces
    names = short_hash("\0".join(faces.names.to_pylist()).encode())
    columns = [column for column in (faces.person, faces.boxes, faces.landmarks) if column is not None]
    teacher = recognizer.fingerprint() if recognizer else None
    return fingerprint(names, [short_hash(column.tobytes()) for column in columns], teacher)


def _people(data: FaceData) -> int:
    """One more than the highest person number."""
    return int(require_people(data.dataset.faces).max()) + 1


def _classifier(model: DictConfig, data: FaceData, seed: int, **options: Any) -> Any:
    with seeded(seed):
        return build(model, people=_people(data), crop=asdict(data.acquirer.crops[0]), **options)


def _fine_tuner(run: Run, data: FaceData, recognizer: Recognizer) -> Any:
    if not recognizer.trunk.has_gradients:
        raise FaceuqError("An ONNX recogniser gives no gradients, and cannot be fine-tuned. Use its PyTorch weights.")
    module = _classifier(run.config.model, data, run.config.seed, blueprint=asdict(recognizer.blueprint))
    module.start_from(recognizer, _embedded_faces(run, data, Teachers([recognizer]), module.least_faces))
    return module


def _train_teachers(run: Run, data: FaceData, fast: bool) -> Teachers:
    """Xie et al., section 3.1: a classifier for each half of the people, to score the other half."""
    config, person = run.config, require_people(data.dataset.faces)
    rows, validation_rows = data.split
    half = deal_people(person, len(_HALVES), config.seed)
    half[person[validation_rows]] = 1  # neither trains on the validation people, so one teacher scores them all
    files = [run.folder / f"teacher_{number}" / "recognizer.safetensors" for number in _HALVES]
    for number, file in zip(_HALVES, files, strict=True):
        if run.resumes and file.exists():
            log.info("Teacher %d is already trained.", number)
            continue
        _fit(
            run,
            file.parent,
            _classifier(config.teacher, data, config.seed),
            data,
            rows[half[person[rows]] == number],
            export=file,
            degraded=config.budget.degrade_teachers,
            max_steps=config.budget.teacher_steps,
        )
    other_half = 1 - half
    return Teachers([Recognizer.load(file) for file in files], other_half, fast)


def _embedded_faces(run: Run, data: FaceData, teachers: Teachers, least_faces: int) -> Iterator[EmbeddedFaces]:
    """Each teacher's share of the training people with enough faces. Nothing is measured unless a module asks."""
    faces = data.dataset.faces
    person = require_people(faces)
    rows, _ = data.split
    rows = rows[np.bincount(person)[person[rows]] >= least_faces]
    teacher = teachers.of(torch.tensor(person[rows], dtype=torch.int64)).numpy()
    for number, observer in enumerate(teachers.observers):
        own = rows[teacher == number]
        measured = measure_faces(data, faces.take(own), Measurer(observer, ["embeddings"]), LightningRunner(run))
        found = measured.acquired
        yield EmbeddedFaces(
            rows=own[found],
            embeddings=present(measured.embeddings)[found],
            person=person[own[found]],
            photo=present(measured.photo)[found],
        )


def _fit(
    run: Run,
    folder: Path,
    module: Any,
    data: FaceData,
    rows: Array,
    export: Path | None = None,
    degraded: bool = True,
    **options: Any,
) -> None:
    """Train one network, from its last checkpoint if there is one. All processes can read `export` afterwards."""
    config = run.config
    person = require_people(data.dataset.faces)[rows]
    has_enough_faces = np.bincount(person)[person] >= module.least_faces
    datamodule: Any = data.training_on(rows[has_enough_faces], degraded)
    last = folder / "last.ckpt"
    resuming = run.resumes and last.exists()
    with run.tracking(folder) as loggers:
        trainer = run.trainer(
            logger=loggers,
            callbacks=[*run.callbacks(), build(config.checkpoint, folder)],
            plugins=[build(config.checkpoint_io)],
            enable_checkpointing=True,
            default_root_dir=folder,
            **options,
        )
        if resuming:
            log.info("Resuming from %s.", last)
        trainer.fit(module, datamodule=datamodule, ckpt_path=last if resuming else None, weights_only=True)
        trainer.save_checkpoint(last)
        (figures,) = trainer.validate(module, datamodule=datamodule, verbose=False)
    if run.leads:
        shown = [f"{name.removeprefix('val/')} {value:.4f}" for name, value in figures.items()]
        log.info("On validation people: %s", ", ".join(shown))
        if export:
            module.export(export)
    trainer.strategy.barrier()


def _publish(run: Run, module: Any) -> None:
    if run.leads:
        with run.publishing() as folder:
            module.export(folder / run.config.product)
