"""Scores and curves at IJB-C's sizes, beside the way that today's scripts compute them."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import faceuq
from faceuq._compute.arrays import as_array, as_tensor
from faceuq._compute.kernels import best_device
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.metrics.functional.operating_points import ScoreDistributions
from faceuq.metrics.functional.reject import REFIT_GRID
from faceuq.records import Array

from .generated import DIMENSIONS, PAIRS, PEOPLE, PROBES, SET_FACES, covariate_protocol, made_up_std, set_protocol
from .harness import Inputs, Row, apart, timed
from .machine import least_seconds

_MEMBERS = "meta/ijbc_face_tid_mid.txt"
_TEMPLATE_PAIRS = "meta/ijbc_template_pair_label.txt"

_FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)  # those that results on IJB-C are given at
_REFIT_FMR = 1e-3
_CHECKED = slice(None, None, 997)  # the scores that are compared with the baseline's
_GATHERED_PAIRS = 100_000  # at a time, as in InsightFace's script

# The slowest baselines do only a part of the work, and their time is scaled up.
_BASELINE_PAIRS = PAIRS // 8
_BASELINE_LEVELS = (0, 20, 40)  # percent rejected, which are also places on the refit grid

_EMBEDDING_BYTES = 4 * DIMENSIONS
_PAIR_BYTES = 4 + 1 + 4  # a score, a label and a quality


class _SetOutcome(NamedTuple):
    """What one way of running the set protocol took, and what it found."""

    preparing: float  # seconds, to read the lists and pool the templates
    scoring: float  # seconds, for the scores and the curve
    scores: Array  # those that are checked
    tars: list[float]


class _Outcome(NamedTuple):
    """What one way of doing a job took, and the values that are checked."""

    seconds: float
    values: Array


def _gathered(left: Array, right: Array, pairs: Array) -> Array:
    """The dot products of the pairs, from copies of their rows."""
    products = []
    for part in np.array_split(pairs, math.ceil(len(pairs) / _GATHERED_PAIRS)):
        products.append((left[part[:, 0]] * right[part[:, 1]]).sum(1))
    return np.concatenate(products)


def _tars_by_sklearn(mated: Array, scores: Array, fars: Sequence[float]) -> list[float]:
    from sklearn.metrics import roc_curve

    false_accepts, true_accepts, _ = roc_curve(mated, scores, drop_intermediate=False)
    return [true_accepts[false_accepts <= far].max() for far in fars]


def _pooled_in_a_loop(embeddings: Array, template: Array, medium: Array, ids: Array) -> Array:
    """A unit row for each template id, from the means of its media."""
    pooled = np.zeros((len(ids), DIMENSIONS))
    for row, template_id in enumerate(ids):
        faces = np.flatnonzero(template == template_id)
        media = medium[faces]
        pooled[row] = sum(embeddings[faces[media == each]].mean(0) for each in np.unique(media))
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


def _sets_baseline(folder: Path) -> _SetOutcome:
    """The set protocol in InsightFace's way."""
    import pandas as pd
    import sklearn.metrics  # noqa: F401  (imported outside the timing)

    embeddings = np.load(folder / "embeddings.npy")

    def prepare() -> tuple[Array, Array, Array]:
        members = pd.read_csv(folder / _MEMBERS, sep=" ", names=["file", "template", "medium"])
        listed = pd.read_csv(folder / _TEMPLATE_PAIRS, sep=" ", names=["reference", "probe", "mated"])
        template = members["template"].to_numpy()
        ids = np.unique(template)
        pooled = _pooled_in_a_loop(embeddings, template, members["medium"].to_numpy(), ids)
        row_of_id = np.zeros(ids[-1] + 1, int)
        row_of_id[ids] = np.arange(len(ids))
        pairs = row_of_id[listed[["reference", "probe"]].to_numpy()]
        return pooled, pairs, listed["mated"].to_numpy()

    preparing, (pooled, pairs, mated) = timed(prepare)

    def score() -> tuple[Array, list[float]]:
        scores = _gathered(pooled, pooled, pairs)
        return scores, _tars_by_sklearn(mated, scores, _FARS)

    scoring, (scores, tars) = timed(score)
    return _SetOutcome(preparing, scoring, scores[_CHECKED], tars)


def _sets(folder: Path) -> _SetOutcome:
    from faceuq.datamodules.ijb import read_template_pairs

    embeddings = as_tensor(np.load(folder / "embeddings.npy"), best_device())

    def prepare() -> tuple[torch.Tensor, Array, Array]:
        members = read_table(folder / _MEMBERS, Schema("template list", [], [("file", "template", "medium")]))
        template = members.integers(1)
        medium = members.integers(2)
        pairs, listed = read_template_pairs(folder / _TEMPLATE_PAIRS, np.unique(template), labelled=True)
        pooled = faceuq.pool_templates(embeddings, template, medium, weights=embeddings.norm(dim=1))
        return pooled, pairs, listed.labels(2)

    preparing, (pooled, pairs, mated) = timed(prepare, repeats=2)

    def score() -> tuple[torch.Tensor, list[float]]:
        scores = faceuq.score_pairs(pooled, pairs)
        classes = ScoreDistributions(scores, mated)
        return scores, [classes.at_fmr(far).tar for far in _FARS]

    scoring, (scores, tars) = timed(score, repeats=2)
    return _SetOutcome(preparing, scoring, as_array(scores[_CHECKED]), tars)


def sets(inputs: Inputs) -> Iterator[Row]:
    """Time IJB-C's set protocol, from the faces' embeddings to TAR@FAR."""
    folder, _ = apart(set_protocol, inputs.root)
    theirs, _ = apart(_sets_baseline, folder)
    ours, peak = apart(_sets, folder)
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-5)
    np.testing.assert_allclose(ours.tars, theirs.tars, atol=1e-4)
    multiplying = least_seconds(flop=2 * DIMENSIONS * PEOPLE * PROBES)
    reading = least_seconds(read=SET_FACES * _EMBEDDING_BYTES + (folder / _TEMPLATE_PAIRS).stat().st_size)
    their_seconds = theirs.preparing + theirs.scoring
    our_seconds = ours.preparing + ours.scoring
    yield Row("IJB-C 1:1 from embeddings", their_seconds, our_seconds, peak, least_seconds=multiplying + reading)
    yield Row("  scoring and curve alone", theirs.scoring, ours.scoring, least_seconds=multiplying)


def _load_scattered(folder: Path) -> tuple[Array, Array]:
    """The covariate protocol's embeddings and pairs."""
    return np.load(folder / "embeddings.npy"), np.load(folder / "pairs.npy")


def _float64_units(embeddings: Array) -> Array:
    return embeddings.astype(np.float64) / np.linalg.norm(embeddings, axis=1, keepdims=True)


def _scaled_up(seconds: float, values: Array) -> _Outcome:
    """The outcome of a baseline that did only the first of the pairs."""
    return _Outcome(seconds * PAIRS / _BASELINE_PAIRS, values[_CHECKED])


def _scores_baseline(folder: Path) -> _Outcome:
    embeddings, pairs = _load_scattered(folder)
    units = _float64_units(embeddings)
    seconds, scores = timed(lambda: _gathered(units, units, pairs[:_BASELINE_PAIRS]))
    return _scaled_up(seconds, scores)


def _uncertainty_baseline(folder: Path) -> _Outcome:
    embeddings, pairs = _load_scattered(folder)
    pairs = pairs[:_BASELINE_PAIRS]
    squares = _float64_units(embeddings) ** 2
    variance = made_up_std(embeddings).astype(np.float64) ** 2
    seconds, uncertainty = timed(
        lambda: np.sqrt(_gathered(variance, squares, pairs) + _gathered(squares, variance, pairs))
    )
    return _scaled_up(seconds, uncertainty)


def _scores(folder: Path) -> _Outcome:
    embeddings, pairs = _load_scattered(folder)
    on_device = as_tensor(embeddings, best_device())
    seconds, scores = timed(lambda: faceuq.score_pairs(on_device, pairs), repeats=2)
    return _Outcome(seconds, as_array(scores[:_BASELINE_PAIRS][_CHECKED]))


def _uncertainty(folder: Path) -> _Outcome:
    embeddings, pairs = _load_scattered(folder)
    std = made_up_std(embeddings)
    on_device = as_tensor(embeddings, best_device())
    seconds, uncertainty = timed(lambda: faceuq.score_uncertainty(on_device, std, pairs), repeats=2)
    return _Outcome(seconds, as_array(uncertainty[:_BASELINE_PAIRS][_CHECKED]))


def scattered(inputs: Inputs) -> Iterator[Row]:
    """Time the scores of IJB-C's covariate protocol, and their uncertainty, which takes two products a pair."""
    folder, _ = apart(covariate_protocol, inputs.root)
    remark = "the baseline is scaled up from an eighth of the pairs"
    for job, their_way, our_way, products in (
        ("Score 47 million scattered pairs", _scores_baseline, _scores, PAIRS),
        ("  their score uncertainty", _uncertainty_baseline, _uncertainty, 2 * PAIRS),
    ):
        theirs, _ = apart(their_way, folder)
        ours, peak = apart(our_way, folder)
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-5)
        yield Row(job, theirs.seconds, ours.seconds, peak, remark, least_seconds(read=products * _EMBEDDING_BYTES))


def _scored_pairs(folder: Path) -> tuple[Array, Array, Array]:
    """The score, the label and the quality of each pair in the covariate protocol."""
    embeddings, pairs = _load_scattered(folder)
    person = np.load(folder / "person.npy")
    quality = np.load(folder / "quality.npy")
    reference, probe = pairs.T
    scores = faceuq.score_pairs(embeddings, pairs)
    return scores, person[reference] == person[probe], np.minimum(quality[reference], quality[probe])


def _refit_baseline(folder: Path) -> _Outcome:
    """A ROC from scikit-learn for each level."""
    scores, mated, quality = _scored_pairs(folder)
    cuts = np.sort(quality)[[len(quality) * percent // 100 for percent in _BASELINE_LEVELS]]

    def fnmr_from(cut: float) -> float:
        stays = quality >= cut
        (tar,) = _tars_by_sklearn(mated[stays], scores[stays], [_REFIT_FMR])
        return 1 - tar

    seconds, errors = timed(lambda: [fnmr_from(cut) for cut in cuts])
    return _Outcome(seconds * len(REFIT_GRID) / len(_BASELINE_LEVELS), np.array(errors))


def _refit(folder: Path) -> _Outcome:
    scores, mated, quality = _scored_pairs(folder)
    on_device = as_tensor(scores, best_device())
    seconds, curve = timed(
        lambda: faceuq.metrics.error_vs_reject(on_device, mated, quality, _REFIT_FMR, "refit"), repeats=2
    )
    return _Outcome(seconds, as_array(curve.error)[list(_BASELINE_LEVELS)])


def refit(inputs: Inputs) -> Iterator[Row]:
    """Time a reject curve on the covariate protocol, with the threshold set again at each level."""
    folder, _ = apart(covariate_protocol, inputs.root)
    theirs, _ = apart(_refit_baseline, folder)
    ours, peak = apart(_refit, folder)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-9)
    job = f"Refit reject curve, {len(REFIT_GRID)} levels"
    remark = f"the baseline is scaled up from {len(_BASELINE_LEVELS)} levels"
    yield Row(job, theirs.seconds, ours.seconds, peak, remark, least_seconds(read=PAIRS * _PAIR_BYTES))
