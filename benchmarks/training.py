"""How long PCNet takes to reach a validation pauc, and whether the loader keeps up."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from faceuq.arrays import Array

from .commands import run, trained
from .harness import Row

SEEDS, STEPS, EVERY, BATCH = (0, 1), 160, 10, 64


def _log(root: Path, experiment: str, *options: str) -> pd.DataFrame:
    shutil.rmtree(output := root / "training", ignore_errors=True)
    run(
        root,
        "",
        "train.py",
        f"experiment={experiment}",
        "data=synthetic",
        "wandb.mode=disabled",
        *options,
        f"output_dir={output}",
    )
    return pd.read_csv(next(output.glob("runs/*/csv/*/metrics.csv")))


def _progress(root: Path, *options: str) -> tuple[float, Array]:
    """Seconds a step, and the best pauc so far of the mean over seeds at each validation."""
    common = [
        "budget=demo",
        "data.split=calibration",
        "model.backbone=resnet18",
        "budget.schedule=plateau",
        "model.optimization.patience=999",
    ]
    common += [
        f"budget.steps={STEPS}",
        f"budget.validate_every_steps={EVERY}",
        "data.val_fraction=0.2",
        "budget.quality_lr=3e-4",
        *trained(root),
    ]
    logs = [_log(root, "pcnet", *common, *options, f"model.seed={seed}", f"seed={seed}") for seed in SEEDS]
    paucs = np.mean([log["val/pauc"].dropna()[: STEPS // EVERY] for log in logs], axis=0)
    return BATCH / np.median([log["train/faces_per_second"].median() for log in logs]), np.minimum.accumulate(paucs)


def pcnet(root: Path) -> Iterator[Row]:
    """With two faces of each person in a batch, a pair costs two forward passes, as in the paper."""
    (their_step, theirs), (our_step, ours) = (
        _progress(root, "data.per_person=2", "trainer.precision=32"),
        _progress(root),
    )
    target = max(theirs[-1], ours[-1])
    their_steps, our_steps = (EVERY * (1 + int((curve <= target).argmax())) for curve in (theirs, ours))
    remark = (
        f"pauc {target:.3f} after {our_steps} steps against {their_steps}; a step is {their_step / our_step:.1f} times"
        " as fast"
    )
    yield Row(
        "PCNet training, to the same validation pauc", their_step * their_steps, our_step * our_steps, None, remark
    )


def loader(root: Path) -> Iterator[Row]:
    """The paper's ResNet-34 recipe at 224 pixels. On a CPU the network, not the loader, is always the limit."""
    if torch.cuda.is_available():
        log = _log(root, "classifier", "data.people=3000", "data.size=224", "budget.epochs=2").dropna(
            subset="train/loader_wait"
        )
        speed, wait = (log[f"train/{name}"].median() for name in ("faces_per_second", "loader_wait"))
        yield Row(
            "Training ResNet-34, a step of 256 faces",
            None,
            256 / speed,
            None,
            f"{speed:,.0f} faces/s; {wait:.0%} of the time waiting for the loader",
        )
