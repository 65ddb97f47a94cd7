"""Each Python function, on a small input, on one of LFW's size, and on ten times that."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch

import faceuq
from faceuq import metrics
from faceuq.metrics.functional.bootstrap import PeopleBootstrap
from faceuq.pairs.protocols import make_pairs
from faceuq.records import Array
from faceuq.verifier.calibrator import Calibrator, Evidence

from .generated import DIMENSIONS, PER_PERSON, drawn_faces, labelled_faces, made_up_std
from .harness import Inputs, Row, apart, timed
from .processes import run, small_recognizer, writing_to

FACES = (64, 6000, 60_000)
VERIFIED_FACES = (16, 1600, 16_000)

_FMR = 1e-2  # which even the smallest input resolves
_THRESHOLD = 0.1  # about where the generated classes meet
_LLR_PER_SCORE = 40  # makes log likelihood ratios of a usual size
_DROPOUT_RATE = 0.4
_FOLDS = 10  # as in LFW
_BATCH = 4096  # pairs in each update of a metric
_LLR_RANGE = (-9, 9)
_FIT_STEPS = 600  # as in a verifier's fit
_QUICK_FIT_STEPS = 20  # for a calibrator that is only applied

Calls = Mapping[str, Callable[[], object]]


def _calls_on_embeddings(embeddings: Array, person: Array, index: Array) -> Calls:
    weight = np.random.default_rng(0).standard_normal((DIMENSIONS, DIMENSIONS), np.float32)
    dropout_std = partial(faceuq.dropout_std, embeddings, weight, None, _DROPOUT_RATE)
    return {
        "score_pairs": partial(faceuq.score_pairs, embeddings, index),
        "score_uncertainty": partial(faceuq.score_uncertainty, embeddings, made_up_std(embeddings), index),
        "dropout_std": dropout_std,
        "dropout_std by channel": partial(dropout_std, channels=32),
        "pool_templates": partial(faceuq.pool_templates, embeddings, person),
    }


def _in_batches(scores: torch.Tensor, mated: torch.Tensor) -> object:
    metric = metrics.FNMRAtFMR(_FMR)
    for batch in zip(scores.split(_BATCH), mated.split(_BATCH), strict=True):
        metric.update(*batch)
    return metric.compute()


def _bootstrap(wrong: Array, people: Array, quality: Array) -> object:
    bootstrap = PeopleBootstrap(torch.tensor(wrong), torch.tensor(people).int())
    return bootstrap.relative_pauc(torch.tensor(quality), exact=1)


def _calls_on_scores(scores: Array, mated: Array, quality: Array, people: Array) -> Calls:
    llr = _LLR_PER_SCORE * (scores - _THRESHOLD)
    wrong = (scores > _THRESHOLD) != mated
    return {
        "fnmr_at_fmr": partial(metrics.fnmr_at_fmr, scores, mated, _FMR),
        "FNMRAtFMR, in batches": partial(_in_batches, torch.tensor(scores), torch.tensor(mated)),
        "eer": partial(metrics.eer, scores, mated),
        "det_curve": partial(metrics.det_curve, scores, mated),
        "accuracy": partial(metrics.accuracy, scores, mated, np.arange(len(scores)) % _FOLDS),
        "error_vs_reject": partial(metrics.error_vs_reject, scores, mated, quality, _FMR),
        "error_vs_reject, refitted": partial(metrics.error_vs_reject, scores, mated, quality, _FMR, "refit"),
        "decision_risk": partial(metrics.decision_risk, scores, mated, quality, _FMR),
        "cllr": partial(metrics.cllr, llr, mated),
        "min_cllr": partial(metrics.min_cllr, llr, mated),
        "ece": partial(metrics.ece, llr, mated),
        "error_rate_interval": partial(metrics.error_rate_interval, wrong[~mated], people[~mated]),
        "The bootstrap of one pauc": partial(_bootstrap, wrong, people, quality),
    }


def _calls_on_a_calibrator(scores: Array, mated: Array, quality_by_side: Array) -> Calls:
    evidence = Evidence([torch.tensor(scores)], list(torch.tensor(quality_by_side)))
    weights = torch.ones(len(scores))
    fit = partial(Calibrator.fit, evidence, torch.tensor(mated), weights, _LLR_RANGE)
    calibrator = fit(_QUICK_FIT_STEPS)
    return {"Fitting a calibrator": partial(fit, _FIT_STEPS), "Applying it": partial(calibrator, evidence)}


def _calls(faces: int) -> Calls:
    """Every function by name, with its arguments for this many faces."""
    embeddings, person, quality = labelled_faces(faces)
    pairs = make_pairs(person)
    scores = faceuq.score_pairs(embeddings, pairs.index)
    return {
        **_calls_on_embeddings(embeddings, person, pairs.index),
        **_calls_on_scores(scores, pairs.mated, quality[pairs.index].min(1), person[pairs.index]),
        **_calls_on_a_calibrator(scores, pairs.mated, quality[pairs.index.T]),
    }


def _rows(by_faces: Mapping[int, Calls], repeats: int) -> list[Row]:
    """A row for each call on the most faces, with its times on fewer as a remark."""
    *fewer, most = sorted(by_faces)
    rows = []
    for name in by_faces[most]:
        seconds = {faces: timed(calls[name], repeats)[0] for faces, calls in by_faces.items()}
        remark = "; ".join(f"{seconds[faces]:.2g} s for {faces:,} faces" for faces in fewer)
        rows.append(Row(f"{name}, {most:,} faces", None, seconds[most], remark=remark))
    return rows


def _time_functions() -> list[Row]:
    return _rows({faces: _calls(faces) for faces in FACES}, repeats=3)


def functions(_inputs: Inputs) -> Iterator[Row]:
    """Time the public functions on generated embeddings and scores."""
    rows, _ = apart(_time_functions)
    yield from rows


def _time_verifier(folder: Path, files: list[Path]) -> list[Row]:
    loading, loaded = timed(lambda: faceuq.Verifier.load(folder))
    verifying, _ = timed(lambda: loaded.verify(files[0], files[1]), repeats=20)
    by_faces = {}
    for faces in VERIFIED_FACES:
        index = make_pairs(np.arange(faces) // PER_PERSON, impostors=4).index
        pairs = [(files[reference], files[probe]) for reference, probe in index]
        by_faces[faces] = {"Verifier.verify_many": partial(loaded.verify_many, pairs)}
    return [
        Row("Verifier.load, with its imports", None, loading),
        Row("Verifier.verify", None, verifying),
        *_rows(by_faces, repeats=1),
    ]


def verifier(inputs: Inputs) -> Iterator[Row]:
    """Time the methods of a verifier that is quickly fitted on a ResNet-10."""
    root = inputs.root
    output = root / "out/calls"
    fit = ["experiment=confidence", "data=synthetic", "data.split=calibration", "data.people=50", "confidence.steps=50"]
    run(root, "", "train.py", *fit, *small_recognizer(root), *writing_to(output))
    folder, faces = drawn_faces(root, "test", people=max(VERIFIED_FACES) // PER_PERSON)
    files = [folder / name for name in faces.names.to_pylist()]
    rows, _ = apart(_time_verifier, output, files)
    yield from rows
