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
    """The rows of each group, by its number."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])


def some_of_each(groups: list[Array], count: int, rng: np.random.Generator) -> Array:
    """Up to `count` rows of every group."""
    return np.concatenate([rng.choice(rows, min(count, len(rows)), replace=False) for rows in groups])


def to_unit_length(embeddings: Array) -> Array:
    """NaN for an embedding that has no direction."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


def load_crops(faces: Faces, rows: Array, acquirer: Acquirer) -> tuple[Array, Array]:
    """The recogniser's crops of these rows, and which were acquired."""
    acquired = in_threads(partial(acquirer.face, faces), rows.tolist())
    crops = np.stack([each.images[acquirer.crops[0]] for each in acquired])
    return crops, np.array([is_acquired(each.status) for each in acquired])


class Embedder:
    """Runs a recogniser on the CPU, so that every process of a run, on any device, comes to the same verdict."""

    def __init__(self, observer: Observer, cache: Path | None) -> None:
        self.observer, self._cache = observer, cache
        self._fingerprint = observer.fingerprint()

    def __call__(self, crops: Array, preprocessing: Preprocessing | None = None) -> Array:
        """Unit embeddings, by default from the input that the recogniser is set to take."""
        preprocessing = preprocessing or self.observer.preprocessing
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
        return to_unit_length(Observation(self.observer.fed(preprocessing), images).embeddings.numpy())

    def of_faces(self, faces: Faces, acquirer: Acquirer, rows: Array) -> Array:
        """An `Embed`, once the table and its acquirer are given."""
        crops, found = load_crops(faces, rows, acquirer)
        return np.where(found[:, None], self(crops), np.nan)
