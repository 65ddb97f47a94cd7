"""A data set's measured faces, with their scores on a scale that means the same for any recogniser."""

from functools import cached_property

import numpy as np
import torch

from ..pairs.protocols import require_people
from ..records import Array, Faces
from .sampling import SEED, to_unit_length

_OUTSIDERS = 1000  # faces in the sample that shows how strangers score


class Population:
    """The faces that `usable` marks as acquired, with their people and their unit embeddings.

    A face's place is its number among those. `rows`, `person` and `units` have one entry for each place.
    """

    def __init__(self, faces: Faces, embeddings: Array, usable: Array) -> None:
        self.faces = faces
        self.rows = np.flatnonzero(usable)  # in the table of faces
        self.person = require_people(faces)[self.rows]
        self.units = to_unit_length(embeddings[self.rows])
        self.sizes = np.bincount(self.person)  # how many faces each person has
        rng = np.random.default_rng(SEED)
        self.outsiders = rng.choice(len(self.rows), min(_OUTSIDERS, len(self.rows)), replace=False)  # their places
        self._mean, self._spread = self._scale_of_strangers()

    def _scale_of_strangers(self) -> tuple[float, float]:
        """The mean and the standard deviation of the outsiders' non-mated scores, or zeros if there are none."""
        units = self.units[self.outsiders]
        person = self.person[self.outsiders]
        scores = (units @ units.T)[person[:, None] != person]
        if not len(scores):
            return 0.0, 0.0
        return float(scores.mean()), float(scores.std())

    @property
    def has_a_scale(self) -> bool:
        """Whether scores can be made standard. They cannot with one person only, or if all are equal."""
        return self._spread > 0

    def standard(self, scores: Array) -> Array:
        """The scores, in standard deviations above the mean score of strangers."""
        return (scores - self._mean) / self._spread

    @cached_property
    def sums(self) -> Array:
        """The sum of each person's unit embeddings. A product with one is a sum of scores."""
        sums = torch.zeros(len(self.sizes), self.units.shape[1])
        sums.index_add_(0, torch.tensor(self.person, dtype=torch.int64), torch.from_numpy(self.units))
        return sums.numpy()

    def to_mates(self, places: Array, units: Array) -> Array:
        """The mean standard score of each of `units` against the mates of the face at its place."""
        person = self.person[places]
        sum_of_mates = self.sums[person] - self.units[places]
        mates = self.sizes[person] - 1
        return self.standard((units * sum_of_mates).sum(axis=1) / mates)

    def name(self, place: int) -> str:
        """The name of the face at this place."""
        return self.faces.names[int(self.rows[place])].as_py()

    def person_name(self, who: int) -> str:
        """The name of the person with this number, or the number if people have no names."""
        if self.faces.people is None:
            return str(who)
        return self.faces.people[who].as_py()
