"""Each Python function, on a small input, on one of LFW's size, and on ten times that."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch

import faceuq
from faceuq import metrics
from faceuq.datamodules import Synthetic
from faceuq.metrics.functional.bootstrap import PeopleBootstrap
from faceuq.pairs.protocols import make_pairs
from faceuq.verifier.calibrator import Calibrator, Evidence

from .generated import labelled_faces
from .harness import Inputs, Row, apart, timed
from .processes import run, small_recognizer

FACES = (64, 6000, 60_000)
Calls = Mapping[str, Callable[[], object]]


def _functions(count: int) -> Calls:
    embeddings, person, face_quality = labelled_faces(count)
    pairs = make_pairs(person)
    index, mated, std = pairs.index, pairs.mated, np.abs(embeddings[::-1]) / 100
    scores, quality = faceuq.score_pairs(embeddings, index), face_quality[index].min(1)
    llr, wrong, people = 40 * scores - 4, (scores > 0.1) != mated, person[index]
    weight = np.random.default_rng(0).standard_normal((512, 512), np.float32)
    evidence, labels = Evidence([torch.tensor(scores)], list(torch.tensor(face_quality[index.T]))), torch.tensor(mated)
    fit = partial(Calibrator.fit, evidence, labels, torch.ones(len(scores)), (-9, 9))

    def in_batches() -> object:
        metric = metrics.FNMRAtFMR(1e-2)
        for batch in zip(evidence.similarities[0].split(4096), labels.split(4096), strict=True):
            metric.update(*batch)
        return metric.compute()

    return {
        "score_pairs": partial(faceuq.score_pairs, embeddings, index),
        "score_uncertainty": partial(faceuq.score_uncertainty, embeddings, std, index),
        "dropout_std": partial(faceuq.dropout_std, embeddings, weight, None, 0.4),
        "dropout_std by channel": partial(faceuq.dropout_std, embeddings, weight, None, 0.4, channels=32),
        "pool_templates": partial(faceuq.pool_templates, embeddings, person),
        "fnmr_at_fmr": partial(metrics.fnmr_at_fmr, scores, mated, 1e-2),
        "FNMRAtFMR, in batches": in_batches,
        "eer": partial(metrics.eer, scores, mated),
        "det_curve": partial(metrics.det_curve, scores, mated),
        "accuracy": partial(metrics.accuracy, scores, mated, np.arange(len(scores)) % 10),
        "error_vs_reject": partial(metrics.error_vs_reject, scores, mated, quality, 1e-2),
        "error_vs_reject, refitted": partial(metrics.error_vs_reject, scores, mated, quality, 1e-2, "refit"),
        "decision_risk": partial(metrics.decision_risk, scores, mated, quality, 1e-2),
        "cllr": partial(metrics.cllr, llr, mated),
        "min_cllr": partial(metrics.min_cllr, llr, mated),
        "ece": partial(metrics.ece, llr, mated),
        "error_rate_interval": partial(metrics.error_rate_interval, wrong[~mated], people[~mated]),
        "The bootstrap of one pauc": lambda: PeopleBootstrap(
            torch.tensor(wrong), torch.tensor(people).int()
        ).relative_pauc(torch.tensor(quality), 1),
        "Fitting a calibrator": partial(fit, 600),
        "Applying it": partial(fit(20), evidence),
    }


def _rows(sizes: Mapping[str, Calls], repeats: int) -> list[Row]:
    *smaller, largest = sizes
    rows = []
    for name in sizes[largest]:
        seconds = {size: timed(calls[name], repeats)[0] for size, calls in sizes.items()}
        remark = "; ".join(f"{seconds[size]:.2g} s for {size}" for size in smaller)
        rows.append(Row(f"{name}, {largest}", None, seconds[largest], None, remark))
    return rows


def _time_functions() -> list[Row]:
    return _rows({f"{count:,} faces": _functions(count) for count in FACES}, repeats=3)


def functions(_inputs: Inputs) -> Iterator[Row]:
    yield from apart(_time_functions)[0]


def _time_verifier(folder: Path, files: list[Path]) -> list[Row]:
    loading, loaded = timed(lambda: faceuq.Verifier.load(folder))
    rows = [
        Row("Verifier.load, with its imports", None, loading),
        Row("Verifier.verify", None, timed(lambda: loaded.verify(*files[:2]), 20)[0]),  # type: ignore[arg-type]
    ]
    sizes = {}
    for count in (16, 1600, 16_000):
        pairs = [(files[a], files[b]) for a, b in make_pairs(np.arange(count) // 8, 4).index]
        sizes[f"{count:,} faces"] = {"Verifier.verify_many": partial(loaded.verify_many, pairs)}
    return rows + _rows(sizes, repeats=1)


def verifier(inputs: Inputs) -> Iterator[Row]:
    root, output = inputs.root, inputs.root / "out/calls"
    fit = ["experiment=confidence", "data=synthetic", "data.split=calibration", "data.people=50", "confidence.steps=50"]
    run(root, "", "train.py", *fit, *small_recognizer(root), "overwrite=true", f"output_dir={output}")
    faces = Synthetic("test", 2000, root=root).dataset.faces
    assert faces.source is not None
    yield from apart(_time_verifier, output, [Path(faces.source.location, name) for name in faces.names.to_pylist()])[0]
