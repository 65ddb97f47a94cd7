"""Opening a training set of VGGFace2's size, and making batches."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from faceuq.datamodules import Degradation, Synthetic, VGGFace2

from .commands import REPOSITORY
from .generated import write_table
from .harness import Row, apart, timed

IMAGES, PEOPLE = 3_300_000, 9131


def _write_lists(root: Path) -> None:
    (root / "train").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    keys = [f"n{at * PEOPLE // IMAGES:06d}/{at % 1000:04d}_01" for at in range(IMAGES)]
    write_table(root / "train_list.txt", {"file": [f"{key}.jpg" for key in keys]})
    for name, width in (("bb", 4), ("landmark", 10)):
        values = {f"V{chr(65 + at)}": rng.uniform(20, 200, IMAGES).round(4) for at in range(width)}
        write_table(root / f"bb_landmark/loose_{name}_train.csv", {"NAME_ID": keys, **values}, ",", header=True)


def _open(root: Path) -> float:
    os.environ["FACEUQ_CACHE"] = str(root / "cache")
    return timed(lambda: VGGFace2(root).split)[0]


def index(root: Path) -> Iterator[Row]:
    apart(_write_lists, root / "vggface2")
    for job in ("Index 3.3 million images, with boxes and landmarks", "  open it again, and split it"):
        yield Row(job, None, *apart(_open, root / "vggface2"))


def batches(root: Path) -> Iterator[Row]:
    transforms = yaml.safe_load((REPOSITORY / "configs/degradation/paper.yaml").read_text())["transforms"]
    for job, degradation in (("Load 2,000 faces on one core", None), ("  all degraded", Degradation(transforms, 1.0))):
        loader = Synthetic("test", 250, 8, 112, root, degradation=degradation, num_workers=0).predict_dataloader()
        seconds, faces = timed(lambda loader=loader: sum(map(len, loader)), 2)  # type: ignore[misc]
        yield Row(job, None, seconds, None, f"{faces / seconds:,.0f} faces/s")
