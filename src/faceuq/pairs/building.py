"""Making the pair table, from given scores, from measured faces, or from sets of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .._compute.arrays import as_tensor, unit_rows
from .._compute.kernels import count
from .._compute.products import PairProducts
from .._compute.sorting import sort
from ..errors import FaceuqError, check_choice
from ..estimators.measuring import embedding_norms
from ..records import Array, DataSet, Faces, Measurements, Templates, present
from .pooling import pool_templates
from .protocols import different_photographs
from .table import Failed, PairTable, per_side

SCORE_UNCERTAINTY = "score_uncertainty"
FULL_COVARIANCE = "score_uncertainty_full"
DEPEND_ON_THE_SCORE = (FULL_COVARIANCE,)  # a fixed threshold flatters these, so the refitted curve judges them

_LEAST_WEIGHT = 1e-4  # of the mean weight: none can be negative, and a set of worthless faces still needs a mean
_TINY = 1e-30  # for when all weights are zero
_ROW_BITS = 32


class _Selection(NamedTuple):
    """The pairs of a data set that can be compared, as a table that has no scores yet."""

    table: PairTable
    keep: Array | None  # None where all are kept, which spares copying them


def _select(dataset: DataSet, sides: Faces, acquired: Array, photo: Array | None, device: torch.device) -> _Selection:
    pairs = present(dataset.pairs)
    keep, failed, notes = None, Failed(), []
    if not acquired.all():
        keep = acquired[pairs.index[:, 0]] & acquired[pairs.index[:, 1]]
        failed = Failed(int((~keep & pairs.mated).sum()), int((~keep & ~pairs.mated).sum()))
    if photo is not None and not dataset.official:
        copies = ~different_photographs(photo, pairs.index)
        if keep is not None:
            copies &= keep
        if copies.any():
            keep = ~copies if keep is None else keep & ~copies
            notes.append(
                f"{copies.sum():,} pairs that compare a photograph with itself or with a copy of itself were left out."
            )
    for name, values in sides.qualities.items():
        unknown = int((np.isnan(values) & acquired).sum())
        if unknown:
            notes.append(f"{unknown:,} faces have no value for {name}, and are rejected first.")

    if keep is not None:
        pairs = pairs.where(keep)
    by_side = np.ascontiguousarray(pairs.index.T, np.int32)  # each side is contiguous, which is how it is read
    table = PairTable(
        sides=sides,
        index=as_tensor(by_side, device).T,
        mated=as_tensor(pairs.mated, device),
        scores=torch.empty(0),
        distances=dataset.distances,
        folds=None if pairs.folds is None else as_tensor(pairs.folds, device),
        groups=pairs.groups,
        failed=failed,
        notes=tuple(notes),
    )
    return _Selection(table, keep)


def _noting_repeats(table: PairTable, first: Tensor, second: Tensor) -> PairTable:
    """`first` and `second` say which face is on each side of each pair."""
    keys = torch.minimum(first, second).long() << _ROW_BITS
    keys |= torch.maximum(first, second)
    keys = sort(keys)
    repeats = count(keys[1:] == keys[:-1])
    if not repeats:
        return table
    note = f"{repeats:,} pairs repeat an earlier one, in either order. Each counts as often as it is listed."
    return replace(table, notes=(*table.notes, note))


def from_scores(dataset: DataSet, device: torch.device) -> PairTable:
    """For a score file, in which each side of each pair is a row of the faces."""
    scores, names = present(dataset.scores), dataset.faces.names
    photo = np.asarray(names.indices) if pa.types.is_dictionary(names.type) else None
    acquired = np.repeat(~np.isnan(scores), 2)
    table, keep = _select(dataset, dataset.faces, acquired, photo, device)
    table = replace(table, scores=as_tensor(scores if keep is None else scores[keep], device))
    if photo is None:
        return table
    return _noting_repeats(table, *per_side(photo, table.index))


class Compared(NamedTuple):
    """The score of each pair, and its uncertainty if the faces' spread was measured."""

    scores: Tensor
    uncertainty: Tensor | None


def compare_faces(measured: Measurements, index: Tensor) -> Compared:
    """Score (n, 2) rows of the measurements, on the device of `index`. No pair may have a face without values."""
    acquired = as_tensor(measured.acquired, index.device)
    embeddings = as_tensor(present(measured.embeddings), index.device)
    units = unit_rows(embeddings.where(acquired[:, None], 1))
    products = PairProducts(index, len(units))
    scores = products(units, units)
    if measured.std is None:
        return Compared(scores, None)
    if not (measured.std.any(axis=1) | ~measured.acquired).all():
        raise FaceuqError(
            "Dropout leaves some embeddings unchanged, so they have no spread. Check the recogniser's weights."
        )
    std = as_tensor(measured.std, index.device).nan_to_num()
    return Compared(scores, products.uncertainty(units, std))


def from_faces(dataset: DataSet, measured: Measurements, device: torch.device) -> PairTable:
    """For pairs of single faces."""
    photo = np.arange(len(measured)) if measured.photo is None else measured.photo
    table, _ = _select(dataset, dataset.faces, measured.acquired, photo, device)
    scores, uncertainty = compare_faces(measured, table.index)
    uncertainties = {} if uncertainty is None else {SCORE_UNCERTAINTY: uncertainty}
    table = replace(table, scores=scores, uncertainties=uncertainties)
    if dataset.official:
        return table
    return _noting_repeats(table, table.index[:, 0], table.index[:, 1])


def _set_weights(sets: Templates, faces: Faces, embeddings: Array) -> dict[str, Array]:
    """A weight for each membership, under each way of pooling."""
    detector_score = 1 if sets.detector_score is None else sets.detector_score
    weights = {"mean": np.ones(len(sets.face)), "insightface": embedding_norms(embeddings)[sets.face] * detector_score}
    for name, values in faces.qualities.items():
        weights[name] = values[sets.face]
    for name, values in weights.items():
        weights[name] = np.fmax(values, _LEAST_WEIGHT * np.nanmean(np.abs(values)) + _TINY)
    return weights


def _sets_as_sides(sets: Templates, faces: Faces, usable: Array, sizes: Array) -> Faces:
    """A set has the person and attributes of its first face, and the mean quality of its usable ones."""
    qualities = {}
    for name, values in faces.qualities.items():
        sums = np.bincount(sets.template[usable], values[sets.face[usable]], len(sizes))
        qualities[name] = (sums / sizes.clip(min=1)).astype(np.float32)
    _, first_of_each = np.unique(sets.template, return_index=True)
    return replace(faces.take(sets.face[first_of_each]), names=sets.names, source=None, qualities=qualities)


def from_sets(dataset: DataSet, measured: Measurements, pooling: str, device: torch.device) -> PairTable:
    """For pairs of sets, scored under every way of pooling. A set fails only when all its faces do."""
    sets, stored = present(dataset.templates), present(measured.embeddings)
    weights = _set_weights(sets, dataset.faces, stored)
    check_choice("evaluation.pooling", pooling, weights)

    usable = measured.acquired[sets.face]
    face, template = sets.face[usable], sets.template[usable]
    medium = None if sets.medium is None else sets.medium[usable]
    sizes = np.bincount(template, minlength=len(sets.names))
    sides = _sets_as_sides(sets, dataset.faces, usable, sizes)
    table, _ = _select(dataset, sides, sizes > 0, None, device)

    is_every_face_once = np.array_equal(face, np.arange(len(dataset.faces)))  # which spares a copy of them all
    embeddings = as_tensor(stored if is_every_face_once else stored[face], device)
    products = PairProducts(table.index, len(sizes))
    poolings = {}
    for name, weight in weights.items():
        units = embeddings.new_zeros(len(sizes), embeddings.shape[1])
        units[as_tensor(sizes > 0, device)] = pool_templates(embeddings, template, medium, weight[usable])
        poolings[name] = products(units, units)
        if name == pooling and dataset.searches:
            table = replace(table, set_units=units)
    return replace(table, scores=poolings[pooling], poolings=poolings)
