"""The recognisers whose scores a quality network learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..imaging.batches import FaceBatch
from ..networks.recognizer import Recognizer
from ..records import Array
from .observation import Observation
from .observer import Observer

_TIED_DECIMALS = 4  # to which two faces' sums of scores count as equal


class Teachers:
    """Frozen recognisers, and for each person the one that never trained on them."""

    def __init__(self, recognizers: Sequence[Recognizer], assignment: Array | None = None, fast: bool = False) -> None:
        """`assignment` gives a teacher's number for each person number. Without it, the first teaches all."""
        self.observers = [Observer(recognizer, fast=fast) for recognizer in recognizers]
        self.crop = recognizers[0].crop
        self.embedding_size = recognizers[0].embedding_size
        self._assignment = None if assignment is None else torch.from_numpy(assignment)

    def of(self, person: Tensor) -> Tensor:
        """The number of each person's teacher. Embeddings of two teachers cannot be compared."""
        if self._assignment is None:
            return torch.zeros_like(person)
        return self._assignment.to(person.device)[person]

    def __call__(self, batch: FaceBatch) -> Tensor:
        """Unit embeddings. Both faces of a mated pair come from the same teacher."""
        units = torch.empty(len(batch), self.embedding_size, device=batch.person.device)
        teacher = self.of(batch.person)
        for number, observer in enumerate(self.observers):
            own = teacher == number
            if own.any():
                seen = Observation(observer, {self.crop: batch.images[self.crop][own]})
                units[own] = F.normalize(seen.embeddings)
        return units


class EmbeddedFaces(NamedTuple):
    """All the training faces of one teacher, embedded without degradation."""

    rows: Array  # in the data set, as `FaceBatch.rows` gives them
    embeddings: Array
    person: Array
    photo: Array


class References(NamedTuple):
    """For each person number, the unit embedding of their best image, and that image's hash."""

    units: Tensor
    photo: Tensor

    @classmethod
    def blank(cls, people: int, embedding_size: int) -> "References":
        """With nobody's image chosen yet."""
        return cls(torch.zeros(people, embedding_size), torch.zeros(people, dtype=torch.int64))

    def choose(self, embeddings: Array, person: Array, photo: Array) -> None:
        """Take for each of these people the image with the highest mean score against their others."""
        units = F.normalize(torch.from_numpy(embeddings))
        who = torch.tensor(person, dtype=torch.int64)
        sums = torch.zeros_like(self.units).index_add_(0, who, units)
        centrality = (units * sums[who]).sum(1).numpy().round(_TIED_DECIMALS)
        # A person's only two images tie, and the one that is less like everybody else's is then the more distinct.
        likeness_to_all = (units @ units.mean(0)).numpy()
        order = np.lexsort((likeness_to_all, -centrality, person))
        _, first_of_each = np.unique(person[order], return_index=True)
        best = order[first_of_each]
        self.units[who[best]] = units[best]
        self.photo[who[best]] = torch.from_numpy(photo[best])
