"""The commands as a user runs them, from start-up to the last file."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from faceuq.io.cache import CachedColumn
from faceuq.networks.recognizer import Blueprint, Recognizer

from .generated import FACES, SET_FACES, covariate_protocol, set_protocol
from .harness import Row, apart

REPOSITORY = Path(__file__).parents[1]
TOOL = ("-c", "from faceuq.cli.tool import main; main()")


def run(root: Path, job: str, *arguments: object) -> Row:
    environment = os.environ | {"FACEUQ_CACHE": str(root / "cache")}
    start = time.perf_counter()
    with (root / "command.log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], cwd=REPOSITORY, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((root / "command.log").read_text())
    return Row(job, None, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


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


def ijbc(root: Path) -> Iterator[Row]:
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


def trained(root: Path) -> list[str]:
    """The options for a small recogniser, which is trained on first use."""
    if not (root / "small/recognizer.safetensors").exists():
        run(
            root,
            "",
            "train.py",
            "experiment=classifier",
            "data=synthetic",
            "budget=demo",
            f"output_dir={root / 'small'}",
        )
    return ["recognizer=trained", f"recognizer.weights={root / 'small'}"]


def everyday(root: Path) -> Iterator[Row]:
    from faceuq.datamodules import Synthetic

    yield run(root, "import faceuq", "-c", "import faceuq")
    yield run(root, "faceuq --help", *TOOL, "--help")
    yield run(root, "evaluate.py --help", "evaluate.py", "--help")
    recognizer, verifier = trained(root), root / "small/verifier"
    for people in (200, 2000):
        fitting, testing = (
            Path(Synthetic(split, people, root=root).dataset.faces.source.location) for split in ("calibration", "test")
        )
        options, size = (
            ["data=folders", "cache=false", "overwrite=true", f"output_dir={root / 'small'}"],
            f"{8 * people:,} faces",
        )
        yield run(
            root,
            f"Fit a verifier, {size}",
            "train.py",
            "experiment=confidence",
            *options,
            *recognizer,
            f"data.root={fitting}",
        )
        yield run(
            root,
            f"evaluate.py with it, {size}",
            "evaluate.py",
            *options,
            f"verifier={verifier}",
            f"data.root={testing}",
        )
        yield run(root, f"faceuq rank, {size}", *TOOL, "rank", testing, "--verifier", verifier)
    yield run(root, "faceuq verify", *TOOL, "verify", *sorted(testing.glob("*0000/*"))[:2], "--verifier", verifier)
