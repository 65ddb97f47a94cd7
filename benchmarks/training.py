"""How long PCNet takes to reach a validation pauc, and whether the loader keeps up."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from faceuq._compute.kernels import has_bfloat16
from faceuq.imaging.crops import Crop
from faceuq.networks.quality import QualityNet
from faceuq.records import Array

from .harness import Inputs, Row
from .machine import count_flop, least_seconds
from .processes import run, small_recognizer

SEEDS, STEPS, EVERY, BATCH = (0, 1, 2), 120, 10, 64


def _log(root: Path, experiment: str, *options: str) -> pd.DataFrame:
    shutil.rmtree(output := root / "training", ignore_errors=True)
    run(root, "", "train.py", f"experiment={experiment}", *options, "wandb.mode=disabled", f"output_dir={output}")
    return pd.read_csv(next(output.glob("runs/*/csv/*/metrics.csv")))


def _task(inputs: Inputs) -> list[str]:
    if inputs.faces:
        teacher = ["recognizer=edgeface_xs", f"recognizer.weights={inputs.models}"]
        return ["budget=small", "data=folders", f"data.root={inputs.faces}", *teacher]
    generated = ["data=synthetic", "data.split=calibration", *small_recognizer(inputs.root)]
    return ["budget=demo", "model.backbone=resnet18", "budget.quality_lr=5e-4", *generated]


def _progress(inputs: Inputs, *options: str) -> tuple[float, Array]:
    """Seconds a step, and the best pauc so far of the mean over seeds at each validation. The rate is constant."""
    common = [*_task(inputs), "budget.schedule=plateau", f"model.optimization.patience={STEPS}"]
    common += [f"budget.steps={STEPS}", f"budget.validate_every_steps={EVERY}", "data.val_fraction=0.2"]
    logs = [_log(inputs.root, "pcnet", *common, *options, f"seed={seed}") for seed in SEEDS]
    paucs = np.mean([log["val/pauc"].dropna()[: STEPS // EVERY] for log in logs], axis=0)
    return BATCH / np.median([log["train/faces_per_second"].median() for log in logs]), np.minimum.accumulate(paucs)


def pcnet(inputs: Inputs) -> Iterator[Row]:
    """With two faces of each person in a batch, a pair costs two forward passes, as in the paper."""
    their_step, theirs = _progress(inputs, "data.per_person=2", "trainer.precision=32")
    our_step, ours = _progress(inputs)
    best = max(theirs[-1], ours[-1])
    for job, target in (
        ("PCNet training, to the best validation pauc that both reach", best),
        ("  to four fifths of that gain", best + (1 - best) / 5),
    ):
        their_steps, our_steps = (EVERY * (1 + int((curve <= target).argmax())) for curve in (theirs, ours))
        remark = f"pauc {target:.3f} after {our_steps} steps, against {their_steps}"
        yield Row(job, their_step * their_steps, our_step * our_steps, None, remark)
    network, images = QualityNet.new("resnet18", Crop()), torch.zeros(2, 112, 112, 3)
    flop = BATCH / 2 * count_flop(lambda: network(images).sum().backward()) if inputs.faces else 0
    least = least_seconds(flop, bfloat16=has_bfloat16(torch.cuda.is_available()))
    yield Row("  one step", their_step, our_step, least_seconds=least)


def loader(inputs: Inputs) -> Iterator[Row]:
    """The paper's ResNet-34 recipe at 224 pixels. On a CPU the network, not the loader, is always the limit."""
    if torch.cuda.is_available():
        log = _log(inputs.root, "classifier", "data=synthetic", "data.people=3000", "data.size=224", "budget.epochs=2")
        speed, wait = (log[f"train/{name}"].median() for name in ("faces_per_second", "loader_wait"))
        remark = f"{speed:,.0f} faces/s; {wait:.0%} of the time waiting for the loader"
        yield Row("Training ResNet-34, a step of 256 faces", None, 256 / speed, None, remark)
