"""Some undegraded faces of each training person, against which a batch's faces get their quality labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..records import Array
from .teachers import EmbeddedFaces

MATES = 24  # the most faces that are kept of a person


class Bank(NamedTuple):
    """Unit embeddings, in which each person's stand together, and so do each teacher's."""

    units: Tensor
    photo: Tensor
    start: Tensor  # for each person number, their first row
    size: Tensor  # and how many rows they have
    centres: Tensor  # and the direction of their mean
    teacher: Tensor  # and their teacher's place among those that gave faces; -1 for people who have no row
    bounds: Tensor  # the first row of each teacher, and then the end

    @classmethod
    def of(cls, people: int, embedded: Iterable[EmbeddedFaces]) -> "Bank":
        """From each teacher's faces. `people` is one more than the highest person number."""
        start = torch.zeros(people, dtype=torch.int64)
        size = torch.zeros(people, dtype=torch.int64)
        teacher = torch.full((people,), -1)
        units, photos, persons, bounds = [], [], [], [0]
        for number, faces in enumerate(embedded):
            kept = _first_of_each(faces.person)
            person = torch.tensor(faces.person[kept], dtype=torch.int64)
            who, counts = person.unique_consecutive(return_counts=True)
            start[who] = bounds[-1] + counts.cumsum(0) - counts
            size[who] = counts
            teacher[who] = number
            units.append(F.normalize(torch.from_numpy(faces.embeddings[kept])))
            photos.append(torch.from_numpy(faces.photo[kept]))
            persons.append(person)
            bounds.append(bounds[-1] + len(kept))
        joined = torch.cat(units)
        sums = torch.zeros(people, joined.shape[1]).index_add_(0, torch.cat(persons), joined)
        return cls(joined, torch.cat(photos), start, size, F.normalize(sums), teacher, torch.tensor(bounds))

    def to(self, device: torch.device) -> "Bank":
        """The same on this device."""
        return Bank(*(tensor.to(device) for tensor in self))

    def mates(self, person: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
        """(n, MATES, dimensions) embeddings for these faces, and which of them are another image of the same person."""
        places = torch.arange(MATES, device=person.device)
        rows = (self.start[person, None] + places).clamp(max=len(self.units) - 1)
        is_mate = (places < self.size[person, None]) & (self.photo[rows] != photo[:, None])
        return self.units[rows], is_mate

    def strangers(self, person: Tensor, count: int) -> Tensor:
        """(n, count, dimensions) embeddings of other people, drawn at random from those of the same teacher."""
        first = self.bounds[self.teacher[person], None]
        end = self.bounds[self.teacher[person] + 1, None]
        own = self.size[person, None]
        chances = torch.rand(len(person), count, device=person.device, dtype=torch.float64)
        rows = first + (chances * (end - first - own)).long()
        rows += own * (rows >= self.start[person, None])  # past the person's own
        return self.units[rows.clamp(max=len(self.units) - 1)]


def _first_of_each(person: Array) -> Array:
    """The rows of up to `MATES` faces of each person, person by person."""
    order = np.argsort(person, kind="stable")
    place_within_person = np.arange(len(order)) - np.searchsorted(person[order], person[order])
    return order[place_within_person < MATES]
