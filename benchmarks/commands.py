"""Each command, on small inputs and on large ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import faceuq
from faceuq.pairs.protocols import make_pairs

from .generated import drawn_faces, labelled_faces, write_table
from .harness import Inputs, Row
from .processes import TOOL, run, small_recognizer, writing_to

_FEW_PEOPLE = 200
_MANY_PEOPLE = 2000
_TABLE_FACES = (6000, 60_000)  # about as many as LFW's pairs name, and ten times that

_STARTUP_REPEATS = 3
_STARTUPS = {
    "import faceuq": ("-c", "import faceuq"),
    "import torch, for comparison": ("-c", "import torch"),
    "import torch and timm, for comparison": ("-c", "import timm"),
    "faceuq --help": (*TOOL, "--help"),
    "train.py --help": ("train.py", "--help"),
    "evaluate.py --help": ("evaluate.py", "--help"),
}


def startup(inputs: Inputs) -> Iterator[Row]:
    """Time the commands that do nothing but start."""
    for job, command in _STARTUPS.items():
        rows = [run(inputs.root, job, *command) for _ in range(_STARTUP_REPEATS)]
        yield min(rows, key=lambda row: row.seconds)


def _on_images(root: Path, people: int, output: Path) -> Iterator[Row]:
    """Fit a verifier in `output`, and then use it on as many other people."""
    fitting_folder, _ = drawn_faces(root, "calibration", people)
    folder, faces = drawn_faces(root, "test", people)
    size = f"{len(faces):,} faces"
    options = ["data=folders", "cache=false", *writing_to(output)]
    verifier = output / "verifier"

    fit = ["train.py", "experiment=confidence", *options, *small_recognizer(root), f"data.root={fitting_folder}"]
    yield run(root, f"Fit a verifier, {size}", *fit)
    evaluate = ["evaluate.py", *options, f"verifier={verifier}", f"data.root={folder}"]
    yield run(root, f"evaluate.py with it, {size}", *evaluate)
    yield run(root, f"faceuq rank, {size}", *TOOL, "rank", folder, "--verifier", verifier)
    yield run(root, f"faceuq check, {size}", *TOOL, "check", folder, "--verifier", verifier)
    adapt = [*TOOL, "adapt", folder, "--verifier", verifier, "--output", output / "adapted", "--overwrite"]
    yield run(root, f"faceuq adapt, {size}", *adapt)

    index = make_pairs(np.asarray(faces.person), impostors=4).index
    references, probes = np.asarray(faces.names)[index.T]
    write_table(output / "pairs.csv", {"reference": references, "probe": probes}, ",", header=True)
    verify = [*TOOL, "verify", "--verifier", verifier, "--pairs", output / "pairs.csv", "--root", folder]
    yield run(root, f"faceuq verify, {len(index):,} pairs of {size}", *verify)


def images(inputs: Inputs) -> Iterator[Row]:
    """Time each command that reads images, with a ResNet-10."""
    root = inputs.root
    small = root / f"out/{_FEW_PEOPLE}"
    large = root / f"out/{_MANY_PEOPLE}"
    yield from _on_images(root, _FEW_PEOPLE, small)
    yield from _on_images(root, _MANY_PEOPLE, large)

    folder, faces = drawn_faces(root, "test", _MANY_PEOPLE)
    two_images = [folder / name for name in faces.names[:2].to_pylist()]
    yield run(root, "faceuq verify, two images", *TOOL, "verify", "--verifier", large / "verifier", *two_images)
    compare = [*TOOL, "compare", small, large, "--output", root / "out/both", "--overwrite"]
    yield run(root, "faceuq compare, two evaluations", *compare)


def _write_tables(faces: int, embedding_file: Path, score_file: Path) -> int:
    """Write generated embeddings and the scores of their pairs, and return the number of pairs."""
    embeddings, person, quality = labelled_faces(faces)
    np.savez(embedding_file, embeddings=embeddings, person=person)
    pairs = make_pairs(person)
    columns = {"score": faceuq.score_pairs(embeddings, pairs.index), "mated": pairs.mated}
    for side, rows in zip(("reference", "probe"), pairs.index.T, strict=True):
        columns[f"{side}_person"] = person[rows]
        columns[f"{side}_quality"] = quality[rows]
    write_table(score_file, columns, ",", header=True)
    return len(pairs)


def tables(inputs: Inputs) -> Iterator[Row]:
    """Time each command that starts from a file of embeddings or of scores."""
    root = inputs.root
    embedding_file = root / "embeddings.npz"
    score_file = root / "scores.csv"
    commands = {
        "evaluate.py on embeddings": ["evaluate.py", "data=embeddings", f"data.path={embedding_file}"],
        "evaluate.py on a score table": ["evaluate.py", "data=scores", f"data.path={score_file}"],
        "Fit a verifier on it": ["train.py", "experiment=confidence", "data=scores", f"data.path={score_file}"],
    }
    for faces in _TABLE_FACES:
        pairs = _write_tables(faces, embedding_file, score_file)
        for job, command in commands.items():
            yield run(root, f"{job}, {pairs:,} pairs", *command, *writing_to(root / "out/tables"))
