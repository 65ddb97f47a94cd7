"""`evaluate.py` as a whole, at both of IJB-C's sizes."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from faceuq.io.cache import CachedColumn
from faceuq.networks.recognizer import Blueprint, Recognizer

from .generated import FACES, SET_FACES, covariate_protocol, set_protocol
from .harness import Inputs, Row, apart
from .processes import run


def fill_cache(columns: Mapping[str, CachedColumn], folder: str) -> None:
    """Stands in for the cache writer once, to store generated results for images that are never decoded."""
    embeddings, quality = (np.load(Path(folder, f"{name}.npy")) for name in ("embeddings", "quality"))
    special = {"embeddings": embeddings, "status": np.zeros(len(quality), np.int64), "photo": np.arange(len(quality))}
    for name, column in columns.items():
        values = (
            np.abs(embeddings[::-1]) * (1.2 - quality[:, None]) / 100 if name == "std" else special.get(name, quality)
        )
        for rows in (
            []
            if name == "failure" or column.found.all()
            else np.array_split(np.arange(len(quality)), len(quality) // 16_000)
        ):
            column.add(rows, values[rows])
    sys.exit()


def ijbc(inputs: Inputs) -> Iterator[Row]:
    root = inputs.root
    if not (weights := root / "recognizer.safetensors").exists():
        Recognizer(Blueprint("arcface", "18")).save(weights)
    for protocol, write, images, count in (
        ("sets", set_protocol, "loose_crop", SET_FACES),
        ("covariate", covariate_protocol, "images", FACES),
    ):
        folder = apart(write, root)[0]
        if not (folder / images / f"{count}.jpg").exists():
            (folder / images).mkdir(exist_ok=True)
            for at in range(count):
                (folder / images / f"{at + 1}.jpg").touch()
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
