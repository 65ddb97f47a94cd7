"""Each command, on small inputs and on large ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import faceuq
from faceuq.datamodules import Synthetic
from faceuq.pairs.protocols import make_pairs

from .generated import labelled_faces, write_table
from .harness import Inputs, Row
from .processes import TOOL, run, small_recognizer


def startup(inputs: Inputs) -> Iterator[Row]:
    for job, *command in (
        ("import faceuq", "-c", "import faceuq"),
        ("import torch, for comparison", "-c", "import torch"),
        ("import torch and timm, for comparison", "-c", "import timm"),
        ("faceuq --help", *TOOL, "--help"),
        ("train.py --help", "train.py", "--help"),
        ("evaluate.py --help", "evaluate.py", "--help"),
    ):
        yield min((run(inputs.root, job, *command) for _ in range(3)), key=lambda row: row.seconds)


def images(inputs: Inputs) -> Iterator[Row]:
    root = inputs.root
    recognizer, timing = small_recognizer(root), partial(run, root)
    for people in (200, 2000):
        fitting, testing = (Synthetic(split, people, root=root).dataset.faces for split in ("calibration", "test"))
        assert fitting.source is not None and testing.source is not None  # noqa: PT018
        folder, output, size = Path(testing.source.location), root / f"out/{people}", f"{len(testing):,} faces"
        options, verifier = (
            ["data=folders", "cache=false", "overwrite=true", f"output_dir={output}"],
            output / "verifier",
        )
        fit = ["train.py", "experiment=confidence", *options, *recognizer, f"data.root={fitting.source.location}"]
        yield timing(f"Fit a verifier, {size}", *fit)
        yield timing(
            f"evaluate.py with it, {size}", "evaluate.py", *options, f"verifier={verifier}", f"data.root={folder}"
        )
        yield timing(f"faceuq rank, {size}", *TOOL, "rank", folder, "--verifier", verifier)
        names, pairs = np.asarray(testing.names), make_pairs(np.asarray(testing.person), 4).index
        write_table(
            output / "pairs.csv", {"reference": names[pairs[:, 0]], "probe": names[pairs[:, 1]]}, ",", header=True
        )
        verify = (*TOOL, "verify", "--verifier", verifier)
        yield timing(
            f"faceuq verify, {len(pairs):,} pairs of {size}", *verify, "--pairs", output / "pairs.csv", "--root", folder
        )
    yield timing("faceuq verify, two images", *verify, *(folder / name for name in names[:2]))
    yield timing(
        "faceuq compare, two evaluations",
        *TOOL,
        "compare",
        root / "out/200",
        output,
        "--output",
        root / "out/both",
        "--overwrite",
    )


def tables(inputs: Inputs) -> Iterator[Row]:
    root = inputs.root
    for faces in (6000, 60_000):
        embeddings, person, quality = labelled_faces(faces)
        pairs = make_pairs(person)
        columns = {"score": faceuq.score_pairs(embeddings, pairs.index), "mated": pairs.mated}
        for side, rows in zip(("reference", "probe"), pairs.index.T, strict=True):
            columns |= {f"{side}_person": person[rows], f"{side}_quality": quality[rows]}
        write_table(root / "scores.csv", columns, ",", header=True)
        np.savez(root / "embeddings.npz", embeddings=embeddings, person=person)
        scores = ("data=scores", f"data.path={root / 'scores.csv'}")
        for job, *command in (
            ("evaluate.py on embeddings", "evaluate.py", "data=embeddings", f"data.path={root / 'embeddings.npz'}"),
            ("evaluate.py on a score table", "evaluate.py", *scores),
            ("Fit a verifier on it", "train.py", "experiment=confidence", *scores),
        ):
            yield run(
                root, f"{job}, {len(pairs):,} pairs", *command, "overwrite=true", f"output_dir={root / 'out/tables'}"
            )
