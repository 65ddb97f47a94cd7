"""`train.py`: a classifier, or a quality network with the teachers that it needs."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from omegaconf import DictConfig

from ..errors import FaceuqError
from ..estimators import Observer
from ..estimators.builtin import Reading
from ..estimators.teachers import References, Teachers
from ..io.hashing import fingerprint, short_hash
from ..io.ownership import trained_files
from ..networks.recognizer import Recognizer
from ..pairs.protocols import deal_people, require_people
from ..records import Array, is_acquired
from ..verifier.parts import FILES
from .checking import check_inputs
from .measuring import measure
from .run import Products, Run, build

log = logging.getLogger(__name__)


def train(config: DictConfig, output: Path) -> Path:
    """Returns the path of what was trained."""
    is_verifier = config.name == "confidence"
    names = [f"{config.product}/{name}" for name in FILES] if is_verifier else [config.product]
    with Run(config, output, config.name, Products(names, partial(trained_files, config.product))) as run:
        if is_verifier:
            from .confidence import fit_verifier

            fit_verifier(run)
        else:
            _train_network(run)
    return output / config.product


def _train_network(run: Run) -> None:
    config, recognizer = run.config, run.recognizer
    if config.name == "classifier" and recognizer is not None:
        raise FaceuqError(
            "experiment=classifier trains a new recogniser. Leave out recognizer=, and set model.backbone."
        )
    for note in check_inputs(run, Observer(recognizer) if recognizer else None):
        log.info("%s", note)
    rows = run.data.split[0]
    run.begin(_inputs(run))
    if config.name == "classifier":
        module = _fit(run, run.folder, partial(_classifier, run, config.model), rows)
    else:
        fast = run.trainer().precision != "32-true"
        teachers = Teachers([recognizer], fast=fast) if recognizer else train_teachers(run, rows, fast)
        run.data.use_crops([teachers.crop])
        module = _fit(run, run.folder, partial(_student, run, teachers, rows), rows)
    if run.leads:
        with run.publishing() as folder:
            module.export(folder / config.product)


def _inputs(run: Run) -> str:
    """Changes with all that a checkpoint depends on, beside the settings."""
    faces = run.data.dataset.faces
    columns = [column for column in (faces.person, faces.boxes, faces.landmarks) if column is not None]
    return fingerprint(
        short_hash("\0".join(faces.names.to_pylist()).encode()),
        [short_hash(column.tobytes()) for column in columns],
        run.recognizer and run.recognizer.fingerprint(),
    )


def _classifier(run: Run, model: DictConfig) -> Any:
    people = int(require_people(run.data.dataset.faces).max()) + 1
    return build(model, people=people, crop=asdict(run.data.acquirer.crops[0]))


def _student(run: Run, teachers: Teachers, rows: Array) -> Any:
    module = build(run.config.model, teachers)
    if "references" in type(module).__annotations__:
        module.references = _references(run, teachers, rows)
    return module


def train_teachers(run: Run, rows: Array, fast: bool) -> Teachers:
    """Xie et al., section 3.1: a classifier for each half of the people, to score the other half."""
    person = require_people(run.data.dataset.faces)
    half = deal_people(person, 2, run.config.seed)
    half[person[run.data.split[1]]] = 1  # neither trains on the validation people, so one teacher scores them all
    files = [run.folder / f"teacher_{number}" / "recognizer.safetensors" for number in (0, 1)]
    for number, file in enumerate(files):
        if run.resumes and file.exists():
            log.info("Teacher %d is already trained.", number)
            continue
        _fit(
            run,
            file.parent,
            partial(_classifier, run, run.config.teacher),
            rows[half[person[rows]] == number],
            export=file,
            degraded=run.config.budget.degrade_teachers,
            max_steps=run.config.budget.teacher_steps,
        )
    return Teachers([Recognizer.load(file) for file in files], 1 - half, fast)


def _references(run: Run, teachers: Teachers, rows: Array) -> References:
    faces = run.data.dataset.faces
    person = require_people(faces)
    references = References.blank(int(person.max()) + 1, teachers.embedding_size)
    rows = rows[np.bincount(person)[person[rows]] > 1]
    for number, observer in enumerate(teachers.observers):
        own = rows[teachers.of(torch.tensor(person[rows], dtype=torch.int64)).numpy() == number]
        measured = measure(run, faces.take(own), observer, {"embeddings": Reading("embeddings")})
        found = is_acquired(measured["status"])
        references.choose(measured["embeddings"][found], person[own][found], measured["photo"][found])
    return references


def _fit(
    run: Run,
    folder: Path,
    make_module: Callable[[], Any],
    rows: Array,
    export: Path | None = None,
    degraded: bool = True,
    **options: Any,
) -> Any:
    """Train one network, from its last checkpoint if there is one. All processes can read `export` afterwards."""
    config, data = run.config, run.data
    pl.seed_everything(config.seed, verbose=False)
    module = make_module()
    person = require_people(data.dataset.faces)[rows]
    data.train_on(rows[np.bincount(person)[person] >= module.least_faces], degraded)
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
        trainer.fit(module, datamodule=data, ckpt_path=last if resuming else None, weights_only=True)  # type: ignore[arg-type]
        trainer.save_checkpoint(last)
        (figures,) = trainer.validate(module, datamodule=data, verbose=False)  # type: ignore[arg-type]
    if run.leads:
        log.info(
            "On validation people: %s",
            ", ".join(f"{name.removeprefix('val/')} {value:.4f}" for name, value in figures.items()),
        )
        if export:
            module.export(export)
    trainer.strategy.barrier()
    return module
