"""How long PCNet takes to reach a validation pauc, and whether the loader keeps up."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from faceuq._compute.kernels import has_bfloat16
from faceuq.imaging.crops import Crop
from faceuq.networks.quality import QualityNet
from faceuq.networks.timm_trunk import timm_preprocessing
from faceuq.records import Array

from .harness import Inputs, Row
from .machine import count_flop, least_seconds
from .processes import run, small_recognizer

_SEEDS = (0, 1, 2)
_STEPS = 120
_VALIDATE_EVERY = 10  # steps
_BATCH = 64  # faces in a step of the small budgets
_PAPER_BATCH = 256  # and in one of the paper's


class _Progress(NamedTuple):
    """How one way of training gets on."""

    seconds_per_step: float
    best_pauc: Array  # so far, at each validation, of the mean over seeds

    def steps_to(self, pauc: float) -> int:
        """The steps until the first validation that is this good."""
        validations = 1 + int((self.best_pauc <= pauc).argmax())
        return validations * _VALIDATE_EVERY


def _train(root: Path, experiment: str, *options: str) -> pd.DataFrame:
    """Run `train.py`, and return what it logged."""
    output = root / "training"
    shutil.rmtree(output, ignore_errors=True)
    run(root, "", "train.py", f"experiment={experiment}", *options, "wandb.mode=disabled", f"output_dir={output}")
    return pd.read_csv(next(output.glob("runs/*/csv/*/metrics.csv")))


def _task(inputs: Inputs) -> list[str]:
    """The options for the data, the teacher and the budget: real faces if they are given, or else generated ones."""
    if inputs.faces:
        teacher = ["recognizer=edgeface_xs", f"recognizer.weights={inputs.models}"]
        whole_network = ["model.seen_size=null", "model.shallow=false", "budget.quality_lr=5e-4"]
        return ["budget=small", *whole_network, "data=folders", f"data.root={inputs.faces}", *teacher]
    generated = ["data=synthetic", "data.split=calibration", *small_recognizer(inputs.root)]
    return ["budget=demo", "model.backbone=resnet18", "budget.quality_lr=5e-4", *generated]


def _progress(inputs: Inputs, *options: str) -> _Progress:
    """Train PCNet with these options, once for each seed."""
    constant_rate = ["budget.schedule=plateau", f"model.optimization.patience={_STEPS}"]
    schedule = [f"budget.steps={_STEPS}", f"budget.validate_every_steps={_VALIDATE_EVERY}", "data.val_fraction=0.2"]
    common = [*_task(inputs), *constant_rate, *schedule, *options]
    logs = [_train(inputs.root, "pcnet", *common, f"seed={seed}") for seed in _SEEDS]
    validations = _STEPS // _VALIDATE_EVERY
    mean_pauc = np.mean([log["val/pauc"].dropna()[:validations] for log in logs], axis=0)
    faces_per_second = np.median([log["train/faces_per_second"].median() for log in logs])
    return _Progress(_BATCH / faces_per_second, np.minimum.accumulate(mean_pauc))


def _race_to(job: str, pauc: float, theirs: _Progress, ours: _Progress) -> Row:
    their_steps = theirs.steps_to(pauc)
    our_steps = ours.steps_to(pauc)
    remark = f"pauc {pauc:.3f} after {our_steps} steps, against {their_steps}"
    return Row(job, theirs.seconds_per_step * their_steps, ours.seconds_per_step * our_steps, remark=remark)


def _least_seconds_per_step() -> float:
    """For the network that is trained on real faces."""
    network = QualityNet("resnet18", timm_preprocessing("resnet18", Crop()))
    images = torch.zeros(2, 112, 112, 3)  # batch norm needs more than one
    flop_per_face = count_flop(lambda: network(images).sum().backward()) / len(images)
    return least_seconds(flop=_BATCH * flop_per_face, bfloat16=has_bfloat16(torch.cuda.is_available()))


def pcnet(inputs: Inputs) -> Iterator[Row]:
    """Time PCNet's training to a validation pauc.

    The baseline has two faces of each person in a batch, so that a pair costs two forward passes, as in the paper.
    """
    theirs = _progress(inputs, "data.per_person=2", "trainer.precision=32")
    ours = _progress(inputs)
    best = max(theirs.best_pauc[-1], ours.best_pauc[-1])
    gain = 1 - best
    yield _race_to("PCNet training, to the best validation pauc that both reach", best, theirs, ours)
    yield _race_to("  to four fifths of that gain", best + gain / 5, theirs, ours)
    least = _least_seconds_per_step() if inputs.faces else None
    yield Row("  one step", theirs.seconds_per_step, ours.seconds_per_step, least_seconds=least)


def loader(inputs: Inputs) -> Iterator[Row]:
    """Time the paper's ResNet-34 recipe at 224 pixels, and its waits for data.

    This needs a GPU. On a CPU the network, not the loader, is always the limit.
    """
    if not torch.cuda.is_available():
        return
    log = _train(inputs.root, "classifier", "data=synthetic", "data.people=3000", "data.size=224", "budget.epochs=2")
    speed = log["train/faces_per_second"].median()
    waiting = log["train/loader_wait"].median()
    remark = f"{speed:,.0f} faces/s; {waiting:.0%} of the time waiting for the loader"
    yield Row(f"Training ResNet-34, a step of {_PAPER_BATCH} faces", None, _PAPER_BATCH / speed, remark=remark)
