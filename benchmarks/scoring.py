"""Scores and curves at IJB-C's sizes, beside the way that today's scripts compute them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import faceuq
from faceuq._compute.arrays import as_array, as_tensor
from faceuq._compute.kernels import best_device
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.metrics.functional.operating_points import ScoreDistributions
from faceuq.records import Array

from .generated import PAIRS, PEOPLE, PROBES, SET_FACES, covariate_protocol, set_protocol
from .harness import Inputs, Row, apart, timed
from .machine import least_seconds

FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
CHECKED = slice(None, None, 997)
LEVELS = (0, 20, 40)
_ROW = 512 * 4  # an embedding's bytes


def _gathered(left: Array, right: Array, pairs: Array) -> Array:
    return np.concatenate(
        [(left[part[:, 0]] * right[part[:, 1]]).sum(1) for part in np.array_split(pairs, len(pairs) // 100_000)]
    )


def _tars(mated: Array, scores: Array, fars: tuple[float, ...]) -> list[float]:
    from sklearn.metrics import roc_curve

    fpr, tpr, _ = roc_curve(mated, scores, drop_intermediate=False)
    return [tpr[fpr <= far].max() for far in fars]


def _sets_baseline(folder: Path) -> tuple[float, float, Array, list[float]]:
    import pandas as pd
    import sklearn.metrics  # noqa: F401  (imported outside the timing)

    embeddings = np.load(folder / "embeddings.npy")

    def prepare() -> tuple[Array, Array, Array]:
        members, pairs = (
            pd.read_csv(folder / f"meta/ijbc_{name}.txt", sep=" ", header=None)
            for name in ("face_tid_mid", "template_pair_label")
        )
        template, medium = members[1].to_numpy(), members[2].to_numpy()
        ids = np.unique(template)
        pooled, place = np.zeros((len(ids), 512)), np.zeros(ids[-1] + 1, int)
        for at, own in enumerate(np.flatnonzero(template == each) for each in ids):
            pooled[at] = sum(embeddings[own[medium[own] == each]].mean(0) for each in np.unique(medium[own]))
        place[ids] = np.arange(len(ids))
        return (
            pooled / np.linalg.norm(pooled, axis=1, keepdims=True),
            place[pairs[[0, 1]].to_numpy()],
            pairs[2].to_numpy(),
        )

    preparing, (pooled, pairs, mated) = timed(prepare)
    scoring, (scores, tars) = timed(lambda: (scores := _gathered(pooled, pooled, pairs), _tars(mated, scores, FARS)))
    return preparing, scoring, scores[CHECKED], tars


def _sets(folder: Path) -> tuple[float, float, Array, list[float]]:
    from faceuq.datamodules.ijb import read_template_pairs

    embeddings = as_tensor(np.load(folder / "embeddings.npy"), best_device())

    def prepare() -> tuple[torch.Tensor, Array, Array]:
        members = read_table(
            folder / "meta/ijbc_face_tid_mid.txt", Schema("template list", [], [("file", "template", "medium")])
        )
        template = members.integers(1)
        pairs, table = read_template_pairs(
            folder / "meta/ijbc_template_pair_label.txt", np.unique(template), labelled=True
        )
        return (
            faceuq.pool_templates(embeddings, template, members.integers(2), embeddings.norm(dim=1)),
            pairs,
            table.labels(2),
        )

    def score() -> tuple[torch.Tensor, list[float]]:
        classes = ScoreDistributions(scores := faceuq.score_pairs(pooled, pairs), mated)
        return scores, [classes.at_fmr(far).tar for far in FARS]

    preparing, (pooled, pairs, mated) = timed(prepare, 2)
    scoring, (scores, tars) = timed(score, 2)
    return preparing, scoring, as_array(scores[CHECKED]), tars


def sets(inputs: Inputs) -> Iterator[Row]:
    folder = apart(set_protocol, inputs.root)[0]
    theirs, (ours, peak) = apart(_sets_baseline, folder)[0], apart(_sets, folder)
    np.testing.assert_allclose(ours[2], theirs[2], atol=1e-5)
    np.testing.assert_allclose(ours[3], theirs[3], atol=1e-4)
    product = least_seconds(flop=2 * 512 * PEOPLE * PROBES)
    reading = least_seconds(read=SET_FACES * _ROW + (folder / "meta/ijbc_template_pair_label.txt").stat().st_size)
    yield Row("IJB-C 1:1 from embeddings", theirs[0] + theirs[1], ours[0] + ours[1], peak, "", product + reading)
    yield Row("  scoring and curve alone", theirs[1], ours[1], least_seconds=product)


def _scattered(folder: Path, uncertainty: bool, baseline: bool) -> tuple[float, Array]:
    embeddings, pairs = np.load(folder / "embeddings.npy"), np.load(folder / "pairs.npy")
    std = np.abs(embeddings[::-1]) / 100 if uncertainty else embeddings
    if baseline:
        units = embeddings.astype(np.float64) / np.linalg.norm(embeddings, axis=1, keepdims=True)
        everything, pairs = len(pairs), pairs[: len(pairs) // 8]
        squares, variance = units**2, std.astype(np.float64) ** 2
        seconds, result = timed(
            lambda: (
                np.sqrt(_gathered(variance, squares, pairs) + _gathered(squares, variance, pairs))
                if uncertainty
                else _gathered(units, units, pairs)
            )
        )
        seconds *= everything / len(pairs)
    else:
        tensor = as_tensor(embeddings, best_device())
        seconds, result = timed(
            lambda: faceuq.score_uncertainty(tensor, std, pairs) if uncertainty else faceuq.score_pairs(tensor, pairs),
            2,
        )
    return seconds, as_array(result[: PAIRS // 8][CHECKED])


def scattered(inputs: Inputs) -> Iterator[Row]:
    folder = apart(covariate_protocol, inputs.root)[0]
    for job, uncertainty in (("Score 47 million scattered pairs", False), ("  their score uncertainty", True)):
        theirs, (ours, peak) = (
            apart(_scattered, folder, uncertainty, True)[0],
            apart(_scattered, folder, uncertainty, False),
        )
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)
        least = least_seconds(read=PAIRS * _ROW * (1 + uncertainty))
        yield Row(job, theirs[0], ours[0], peak, "the baseline is scaled up from an eighth of the pairs", least)


def _refit(folder: Path, baseline: bool) -> tuple[float, Array]:
    embeddings, pairs, person, quality = (
        np.load(folder / f"{name}.npy") for name in ("embeddings", "pairs", "person", "quality")
    )
    scores, mated, quality = (
        faceuq.score_pairs(embeddings, pairs),
        np.equal(*person[pairs.T]),
        np.minimum(*quality[pairs.T]),
    )
    if baseline:
        cuts = np.sort(quality)[[len(quality) * level // 100 for level in LEVELS]]
        seconds, errors = timed(
            lambda: [1 - _tars(mated[quality >= cut], scores[quality >= cut], (1e-3,))[0] for cut in cuts]
        )
        return seconds * 41 / len(LEVELS), np.array(errors)
    tensor = as_tensor(scores, best_device())
    seconds, curve = timed(lambda: faceuq.metrics.error_vs_reject(tensor, mated, quality, 1e-3, "refit"), 2)
    return seconds, as_array(curve.error)[list(LEVELS)]


def refit(inputs: Inputs) -> Iterator[Row]:
    folder = apart(covariate_protocol, inputs.root)[0]
    theirs, (ours, peak) = apart(_refit, folder, True)[0], apart(_refit, folder, False)
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-9)
    least = least_seconds(read=PAIRS * (4 + 1 + 4))
    yield Row(
        "Refit reject curve, 41 levels", theirs[0], ours[0], peak, "the baseline is scaled up from 3 levels", least
    )
