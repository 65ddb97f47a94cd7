"""What each fast path is worth in a whole command, so that one which no command needs can be removed.

A command runs with one path turned off, which is the baseline, and with all of them on. Start-up and the report count.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from faceuq._compute.fast_paths import VARIABLE, FastPath
from faceuq.io.hub import YUNET

from .generated import PER_PERSON, drawn_faces, labelled_faces
from .harness import Inputs, Row
from .loading import resized_photographs
from .networks import EDGEFACE_XS, RESNET_18, SIZE, Architecture, random_recognizer
from .processes import run, small_recognizer, writing_to

# Sizes at which an evaluation takes 10 to 15 seconds on two cores, and a fit about twice that.
_ALL_PAIRS_FACES = 3000  # 4.5 million pairs
_SCATTERED_FACES = 90_000  # 3 million pairs
_EMBEDDED_PEOPLE = {EDGEFACE_XS: 192, RESNET_18: 96}
_FITTED_PEOPLE = 50
_FIT_STEPS = 300  # half of the default
_PHOTOGRAPHS = 200
_PHOTOGRAPH_SIDE = 1600  # pixels

_ALL_ON = ""  # the value of FACEUQ_PLAIN that turns nothing off


class _Command(NamedTuple):
    """What a user would run: a title for the table, and Python's arguments."""

    title: str
    arguments: list[str]


def _evaluate_embeddings(root: Path, title: str, faces: int, *options: str) -> _Command:
    embeddings, person, _ = labelled_faces(faces)
    file = root / f"embeddings-{faces}.npz"
    np.savez(file, embeddings=embeddings, person=person)
    return _Command(title, ["evaluate.py", "data=embeddings", f"data.path={file}", *options])


def _all_pairs(inputs: Inputs) -> _Command:
    title = f"evaluate.py on all pairs of {_ALL_PAIRS_FACES:,} embeddings"
    return _evaluate_embeddings(inputs.root, title, _ALL_PAIRS_FACES, "data.impostors=all")


def _scattered_pairs(inputs: Inputs) -> _Command:
    title = f"evaluate.py on scattered pairs of {_SCATTERED_FACES:,} embeddings"
    return _evaluate_embeddings(inputs.root, title, _SCATTERED_FACES)


def _evaluate_folder(title: str, folder: Path, *options: str) -> _Command:
    """The input is not checked, since it has random weights or made-up people."""
    return _Command(title, ["evaluate.py", "data=folders", f"data.root={folder}", "check_inputs=false", *options])


def _aligned_faces(architecture: Architecture, inputs: Inputs) -> _Command:
    folder, faces = drawn_faces(inputs.root, "test", _EMBEDDED_PEOPLE[architecture], SIZE)
    title = f"evaluate.py on {len(faces):,} files, {architecture.name}"
    return _evaluate_folder(title, folder, *random_recognizer(inputs.root, architecture))


_with_edgeface = partial(_aligned_faces, EDGEFACE_XS)
_with_resnet = partial(_aligned_faces, RESNET_18)


def _fit_a_verifier(inputs: Inputs) -> _Command:
    folder, faces = drawn_faces(inputs.root, "calibration", _FITTED_PEOPLE)
    fit = ["train.py", "experiment=confidence", f"confidence.steps={_FIT_STEPS}", "data=folders", f"data.root={folder}"]
    title = f"fit a verifier on {len(faces):,} faces in {_FIT_STEPS} steps"
    return _Command(title, [*fit, *small_recognizer(inputs.root)])


def _photographs(inputs: Inputs) -> _Command | None:
    """The given photographs are made as large as a camera's, and dealt to made-up people. None if none are given."""
    if not (inputs.photographs and inputs.models):
        return None
    folder = inputs.root / "photographs"
    shutil.rmtree(folder, ignore_errors=True)
    files = resized_photographs(inputs.photographs, _PHOTOGRAPH_SIDE, _PHOTOGRAPHS)
    for number, file in enumerate(files):
        own_folder = folder / f"person_{number // PER_PERSON}"
        own_folder.mkdir(parents=True, exist_ok=True)
        (own_folder / f"{number}.jpg").write_bytes(file)
    title = f"evaluate.py on {len(files)} photographs of {_PHOTOGRAPH_SIDE:,} pixels"
    models = ["recognizer=edgeface_xs", f"recognizer.weights={inputs.models}", f"detector={inputs.models / YUNET.name}"]
    return _evaluate_folder(title, folder, *models, "data.num_workers=0")  # a loader's workers start no threads


_Preparation = Callable[[Inputs], _Command | None]
"""Writes what a command reads, and returns the command."""

# For each path, the commands in which it should matter most.
_COMMANDS: dict[FastPath, list[_Preparation]] = {
    FastPath.ONEDNN_PRODUCTS: [_fit_a_verifier],
    FastPath.PACKED_LAYERS: [_with_edgeface, _with_resnet],
    FastPath.BATCH_NORM_FOLDING: [_with_resnet],
    FastPath.GELU_FOLDING: [_with_edgeface],
    FastPath.HUGE_PAGES: [_scattered_pairs],
    FastPath.SELECT: [_all_pairs],
    FastPath.NUMPY_SORT: [_all_pairs],
    FastPath.SORT_END: [_all_pairs],
    FastPath.DENSE_PRODUCTS: [_all_pairs],
    FastPath.SPARSE_PRODUCTS: [_scattered_pairs],
    FastPath.PERCEPTRON_PRODUCT: [_fit_a_verifier],
    FastPath.MASK_WINDOW: [_fit_a_verifier],
    FastPath.INTEGER_PRODUCTS: [],  # it shows only in a very large gallery: run the job `search` without it
    FastPath.IN_THREADS: [_photographs],
}


def _run(command: _Command, setting: str, root: Path) -> Row:
    """Time the command under this value of FACEUQ_PLAIN."""
    options = ["cache=false", "wandb.mode=disabled", *writing_to(root / "out/tricks")]
    return run(root, command.title, *command.arguments, *options, **{VARIABLE: setting})


def _take_turns(command: _Command, settings: Sequence[str], inputs: Inputs) -> dict[str, list[Row]]:
    """The command's runs under each value of FACEUQ_PLAIN.

    Every other round goes backwards, so that a steady drift in the machine's speed adds the same to each setting.
    """
    runs: dict[str, list[Row]] = {setting: [] for setting in settings}
    order = list(settings)
    for _ in range(inputs.rounds):
        for setting in order:
            runs[setting].append(_run(command, setting, inputs.root))
        order.reverse()
    return runs


def _compare(job: str, off: list[Row], on: list[Row]) -> Row:
    """The median times. The remark has each round's ratio, which shows how far to trust that of the medians."""
    ratios = [f"{without.seconds / with_it.seconds:.2f}" for without, with_it in zip(off, on, strict=True)]
    remark = f"by round: {', '.join(ratios)}; peak without it: {off[0].peak_gb:.2f} GB"
    return Row(job, median(row.seconds for row in off), median(row.seconds for row in on), on[0].peak_gb, remark)


def tricks(inputs: Inputs) -> Iterator[Row]:
    """Time whole commands with each of the chosen fast paths off in turn, against all of them on."""
    labels_by_command: dict[_Preparation, list[str]] = {}
    for path in inputs.paths:
        for prepare in _COMMANDS[path]:
            labels_by_command.setdefault(prepare, []).append(path.label)

    is_warm = False
    for prepare, labels in labels_by_command.items():
        command = prepare(inputs)
        if command is None:
            continue
        if not is_warm:  # the first run of all reads the libraries from disk
            _run(command, _ALL_ON, inputs.root)
            is_warm = True
        runs = _take_turns(command, [_ALL_ON, *labels], inputs)
        for label in labels:
            yield _compare(f"{label}: {command.title}", off=runs[label], on=runs[_ALL_ON])
