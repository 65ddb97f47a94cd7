"""The pair table: every comparison's score, and all that is known about its two sides."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .._compute.arrays import as_tensor, unit_rows
from .._compute.kernels import count
from .._compute.products import PairProducts
from .._compute.sorting import sort
from ..errors import FaceuqError, check_choice
from ..records import Array, DataSet, Faces, Pairs, is_acquired
from .judgement import Judgement
from .pooling import pool_templates


@dataclass
class PairTable:
    """`sides` are faces, or templates in a set protocol. Pairs that could not be compared are left out."""

    sides: Faces
    index: Tensor
    mated: Tensor
    scores: Tensor
    folds: Tensor | None = None
    groups: dict[str, pa.Array] = field(default_factory=dict)  # attributes of the pairs themselves
    uncertainties: dict[str, Tensor] = field(default_factory=dict)
    poolings: dict[str, Tensor] = field(default_factory=dict)  # the scores under each way of pooling sets
    judgement: Judgement | None = None
    failed: tuple[int, int] = (0, 0)  # mated and non-mated pairs with a failure to acquire
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.scores)

    def per_side(self, values: Array) -> tuple[Tensor, Tensor]:
        tensor = as_tensor(values, self.scores.device)
        return tensor.index_select(0, self.index[:, 0]), tensor.index_select(0, self.index[:, 1])

    @property
    def estimators(self) -> list[str]:
        return [*self.uncertainties, *self.sides.qualities]

    def quality(self, name: str) -> Tensor:
        """A pair's quality is its worse side's. A side with no value counts as the worst."""
        if name in self.uncertainties:
            return -self.uncertainties[name]
        return torch.minimum(*self.per_side(np.nan_to_num(self.sides.qualities[name], nan=-np.inf)))


def _usable_pairs(
    dataset: DataSet, acquired: Array, photo: Array | None
) -> tuple[Array | None, tuple[int, int], list[str]]:
    """Which pairs to keep (None for all), how many failed, and notes."""
    pairs = dataset.pairs
    assert pairs is not None
    reference, probe = pairs.index.T
    keep, failed, notes = None, (0, 0), []
    if not acquired.all():
        keep = acquired[reference] & acquired[probe]
        failed = int((~keep & pairs.mated).sum()), int((~keep & ~pairs.mated).sum())
    if photo is not None and not dataset.official:
        copies = (photo[reference] == photo[probe]) & (True if keep is None else keep)
        if copies.any():
            keep = ~copies if keep is None else keep & ~copies
            notes.append(
                f"{copies.sum():,} pairs that compare a photograph with itself or with a copy of itself were left out."
            )
    return keep, failed, notes


def _repeats(index: Tensor) -> int:
    first, second = index.long().T
    keys = sort(torch.minimum(first, second) << 32 | torch.maximum(first, second))
    return count(keys[1:] == keys[:-1])


def _start(
    dataset: DataSet, sides: Faces, acquired: Array, photo: Array | None, device: torch.device
) -> tuple[PairTable, Array | None]:
    keep, failed, notes = _usable_pairs(dataset, acquired, photo)
    assert dataset.pairs is not None
    pairs: Pairs = dataset.pairs if keep is None else dataset.pairs.where(keep)
    # Each side's column is contiguous, which is how it is read.
    index = as_tensor(np.ascontiguousarray(pairs.index.T, np.int32), device).T
    folds = None if pairs.folds is None else as_tensor(pairs.folds, device)
    for name, values in sides.qualities.items():
        if unknown := int((np.isnan(values) & acquired).sum()):
            notes.append(f"{unknown:,} faces have no value for {name}, and are rejected first.")
    return PairTable(
        sides, index, as_tensor(pairs.mated, device), torch.empty(0), folds, pairs.groups, failed=failed, notes=notes
    ), keep


def _note_repeats(table: PairTable, index: Tensor) -> None:
    if repeats := _repeats(index):
        table.notes.append(
            f"{repeats:,} pairs repeat an earlier one, in either order. Each counts as often as it is listed."
        )


def from_scores(dataset: DataSet, device: torch.device) -> PairTable:
    """For a score file, in which each side of each pair is a row of the faces."""
    assert dataset.scores is not None
    names = dataset.faces.names
    photo = np.asarray(names.indices) if hasattr(names, "indices") else None
    table, keep = _start(dataset, dataset.faces, np.repeat(~np.isnan(dataset.scores), 2), photo, device)
    table.scores = as_tensor(dataset.scores if keep is None else dataset.scores[keep], device)
    if photo is not None:
        _note_repeats(table, torch.stack(table.per_side(photo), dim=1))
    return table


def from_faces(dataset: DataSet, measured: dict[str, Array], device: torch.device) -> PairTable:
    acquired = is_acquired(measured["status"])
    table, _ = _start(dataset, dataset.faces, acquired, measured.get("photo", np.arange(len(acquired))), device)
    units = unit_rows(as_tensor(measured["embeddings"], device).where(as_tensor(acquired, device)[:, None], 1))
    products = PairProducts(table.index, len(units))
    table.scores = products(units, units)
    if "std" in measured:
        if not (measured["std"].any(axis=1) | ~acquired).all():
            raise FaceuqError(
                "Dropout leaves some embeddings unchanged, so they have no spread. Check the recogniser's weights."
            )
        table.uncertainties["score_uncertainty"] = products.uncertainty(
            units, as_tensor(measured["std"], device).nan_to_num()
        )
    if not dataset.official:
        _note_repeats(table, table.index)
    return table


def _set_weights(dataset: DataSet, measured: dict[str, Array]) -> dict[str, Array]:
    """A weight for each membership, under each way of pooling."""
    assert dataset.templates is not None
    face, detector_score = dataset.templates.face, dataset.templates.detector_score
    norms = torch.linalg.vector_norm(as_tensor(measured["embeddings"]), dim=1).numpy()[face]
    weights = {"mean": np.ones(len(face)), "insightface": norms * (1 if detector_score is None else detector_score)}
    weights |= {name: values[face] for name, values in dataset.faces.qualities.items()}
    # A weight cannot be negative, and a set of worthless faces still needs a mean.
    return {name: np.fmax(values, 1e-4 * np.nanmean(np.abs(values)) + 1e-30) for name, values in weights.items()}


def from_sets(dataset: DataSet, measured: dict[str, Array], pooling: str, device: torch.device) -> PairTable:
    """A set fails only when all its faces do. Its quality is the mean of theirs."""
    sets = dataset.templates
    assert sets is not None
    weights = _set_weights(dataset, measured)
    check_choice("evaluation.pooling", pooling, weights)
    good = is_acquired(measured["status"])[sets.face]
    face, template, medium = (sets.face[good], sets.template[good], None if sets.medium is None else sets.medium[good])
    sizes = np.bincount(template, minlength=len(sets.names))
    qualities = {
        name: np.bincount(template, values[face], len(sizes)) / sizes.clip(min=1)
        for name, values in dataset.faces.qualities.items()
    }
    leaders = dataset.faces.take(sets.face[np.unique(sets.template, return_index=True)[1]])
    sides = replace(
        leaders,
        names=sets.names,
        source=None,
        qualities={name: values.astype(np.float32) for name, values in qualities.items()},
    )
    table, _ = _start(dataset, sides, sizes > 0, None, device)
    products = PairProducts(table.index, len(sizes))
    everyone = np.array_equal(face, np.arange(len(dataset.faces)))
    embeddings = as_tensor(measured["embeddings"] if everyone else measured["embeddings"][face], device)
    for name, weight in weights.items():
        units = embeddings.new_zeros(len(sizes), embeddings.shape[1])
        units[as_tensor(sizes > 0, device)] = pool_templates(embeddings, template, medium, weight[good])
        table.poolings[name] = products(units, units)
    table.scores = table.poolings[pooling]
    return table
