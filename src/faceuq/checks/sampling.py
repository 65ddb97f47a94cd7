"""Small samples of faces, and their embeddings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from .._compute.threads import in_threads
from ..estimators import Observation, Observer
from ..imaging.acquisition import Acquirer
from ..io.cache import CachedColumn
from ..io.hashing import fingerprint, short_hash
from ..networks.preprocessing import Preprocessing
from ..records import Array, Faces, is_acquired

SEED = 0  # a check looks at the same faces in every run

Embed = Callable[[Array], Array]
"""From rows of a table of faces to their unit embeddings, which are NaN for a face that was not acquired."""


def members(group: Array) -> list[Array]:
    """The rows of each group, in order of the groups' numbers. `group` has a number for each row."""
    ends = np.bincount(group).cumsum()
    return np.split(np.argsort(group, kind="stable"), ends[:-1])


def members_of_several(group: Array) -> list[Array]:
    """The rows of each group that has more than one, and so makes a pair."""
    return [rows for rows in members(group) if len(rows) > 1]


def some_of_each(groups: list[Array], count: int, rng: np.random.Generator) -> Array:
    """Up to `count` rows of every group, drawn at random."""
    return np.concatenate([rng.choice(rows, min(count, len(rows)), replace=False) for rows in groups])


def to_unit_length(embeddings: Array) -> Array:
    """The embeddings, each scaled to length 1. One that has no direction becomes NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


def load_crops(faces: Faces, rows: Array, acquirer: Acquirer) -> tuple[Array, Array]:
    """The recogniser's crops of these rows, and which were acquired."""
    acquired = in_threads(partial(acquirer.face, faces), rows.tolist())
    recognizer_crop = acquirer.crops[0]
    crops = np.stack([face.images[recognizer_crop] for face in acquired])
    found = np.array([is_acquired(face.status) for face in acquired])
    return crops, found


class Embedder:
    """Runs a recogniser on the CPU, so that every process of a run, on any device, comes to the same verdict.

    Embeddings are kept in the folder `cache`, if one is given.
    """

    def __init__(self, observer: Observer, cache: Path | None) -> None:
        self.observer = observer
        self._cache = cache
        self._fingerprint = observer.fingerprint()

    def __call__(self, crops: Array, preprocessing: Preprocessing | None = None) -> Array:
        """Unit embeddings of the crops, by default from the input that the recogniser is set to take."""
        if preprocessing is None:
            preprocessing = self.observer.preprocessing
        if self._cache is None:
            return self._embed(crops, preprocessing)
        keys = np.array([short_hash(crop.tobytes()) for crop in crops])
        column = CachedColumn(self._cache / fingerprint("sample", self._fingerprint, preprocessing), keys)
        column.refresh()
        if column.found.all():
            return column.values
        units = self._embed(crops, preprocessing)
        column.add(np.arange(len(crops)), units)
        return units

    def _embed(self, crops: Array, preprocessing: Preprocessing) -> Array:
        images = {self.observer.crop: torch.from_numpy(np.ascontiguousarray(crops))}
        observer = self.observer.fed(preprocessing)
        return to_unit_length(Observation(observer, images).embeddings.numpy())

    def of_faces(self, faces: Faces, acquirer: Acquirer, rows: Array) -> Array:
        """Unit embeddings of these rows, or NaN for a face that was not acquired.

        With the first two arguments bound, this is an `Embed`.
        """
        crops, found = load_crops(faces, rows, acquirer)
        return np.where(found[:, None], self(crops), np.nan)
