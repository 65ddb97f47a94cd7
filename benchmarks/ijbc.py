"""`evaluate.py` as a whole, at both of IJB-C's sizes."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from faceuq.networks.recognizer import Blueprint, Recognizer
from faceuq.pipeline.store import MeasurementStore

from .generated import FACES, SET_FACES, covariate_protocol, set_protocol
from .harness import Inputs, Row, apart
from .processes import run

_FACES_PER_PART = 16_000  # about what the cache writer stores at a time


def fill_cache(store: MeasurementStore, folder: str) -> None:
    """Stands in for the cache writer once, to store generated results for images that are never decoded."""
    embeddings = np.load(Path(folder, "embeddings.npy"))
    quality = np.load(Path(folder, "quality.npy"))
    rows = np.arange(len(quality))
    known = {"embeddings": embeddings, "status": np.zeros_like(rows), "photo": rows}
    if "std" in store.columns:
        known["std"] = np.abs(embeddings[::-1]) * (1.2 - quality[:, None]) / 100  # wider for poorer faces
    for name, column in store.columns.items():
        if not column.found.all():
            for part in np.array_split(rows, len(rows) // _FACES_PER_PART):
                column.add(part, known.get(name, quality)[part])
    sys.exit()


def _touch_images(folder: Path, count: int) -> None:
    """Empty files, whose names and times the cache looks at."""
    if not (folder / f"{count}.jpg").exists():
        folder.mkdir(exist_ok=True)
        for number in range(1, count + 1):
            (folder / f"{number}.jpg").touch()


def ijbc(inputs: Inputs) -> Iterator[Row]:
    """Time both protocols, with every face in the cache."""
    root = inputs.root
    weights = root / "recognizer.safetensors"
    if not weights.exists():
        Recognizer(Blueprint("arcface", "18")).save(weights)
    for protocol, write, images, count in (
        ("sets", set_protocol, "loose_crop", SET_FACES),
        ("covariate", covariate_protocol, "images", FACES),
    ):
        folder = apart(write, root)[0]
        _touch_images(folder / images, count)
        options = [
            "evaluate.py",
            "data=ijbc",
            f"data.root={folder}",
            f"data.protocol={protocol}",
            "recognizer=trained",
            f"recognizer.weights={weights}",
        ]
        options += [f"output_dir={root / 'out' / protocol}", "overwrite=true"]
        run(root, "", *options, f"writer._target_={__name__}.fill_cache", f"+writer.folder='{folder}'")
        yield run(root, f"evaluate.py, IJB-C {protocol}, from the cache", *options)
