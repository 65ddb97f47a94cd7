"""A data set's measured faces, with their scores on a scale that means the same for any recogniser."""

from functools import cached_property

import numpy as np
import torch

from ..pairs.protocols import require_people
from ..records import Array, Faces
from .sampling import SEED, to_unit_length

_OUTSIDERS = 1000


class Population:
    """`usable` marks the faces that were acquired. All arrays here have one row for each of those."""

    def __init__(self, faces: Faces, embeddings: Array, usable: Array) -> None:
        self.rows = np.flatnonzero(usable)
        self.faces, self.person = faces, require_people(faces)[self.rows]
        self.units = to_unit_length(embeddings[self.rows])
        self.sizes = np.bincount(self.person)
        count = min(_OUTSIDERS, len(self.rows))
        self.outsiders = np.random.default_rng(SEED).choice(len(self.rows), count, replace=False)
        sample, who = self.units[self.outsiders], self.person[self.outsiders]
        strangers = (sample @ sample.T)[who[:, None] != who]
        self._mean = float(strangers.mean()) if len(strangers) else 0.0
        self._spread = float(strangers.std()) if len(strangers) else 0.0

    @property
    def has_a_scale(self) -> bool:
        """False with one person only, or with scores that are all equal."""
        return bool(self._spread > 0)

    def standard(self, scores: Array) -> Array:
        """In standard deviations above the mean score of strangers."""
        return (scores - self._mean) / self._spread

    @cached_property
    def sums(self) -> Array:
        """Of each person's unit embeddings. A product with one is a sum of scores."""
        sums = torch.zeros(len(self.sizes), self.units.shape[1])
        return sums.index_add_(0, torch.tensor(self.person, dtype=torch.int64), torch.from_numpy(self.units)).numpy()

    def to_mates(self, places: Array, units: Array) -> Array:
        """The mean standard score of each of `units` against the mates of the face at its place."""
        mates = self.sums[self.person[places]] - self.units[places]
        return self.standard((units * mates).sum(axis=1) / (self.sizes[self.person[places]] - 1))

    def name(self, place: int) -> str:
        """A face's."""
        return self.faces.names[int(self.rows[place])].as_py()

    def person_name(self, who: int) -> str:
        """A person's, or their number if people have none."""
        return str(who) if self.faces.people is None else self.faces.people[who].as_py()
