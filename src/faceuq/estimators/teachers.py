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
from . import Observer


class Teachers:
    """Frozen recognisers, and for each person the one that never trained on them."""

    def __init__(self, recognizers: Sequence[Recognizer], assignment: Array | None = None, fast: bool = False) -> None:
        self.observers = [Observer(recognizer, fast=fast) for recognizer in recognizers]
        self.crop, self.embedding_size = recognizers[0].crop, recognizers[0].embedding_size
        self._assignment = None if assignment is None else torch.from_numpy(assignment)

    def of(self, person: Tensor) -> Tensor:
        return torch.zeros_like(person) if self._assignment is None else self._assignment.to(person.device)[person]

    def __call__(self, batch: FaceBatch) -> Tensor:
        """Unit embeddings. Both faces of a mated pair come from the same teacher."""
        units = torch.empty(len(batch), self.embedding_size, device=batch.person.device)
        for number, observer in enumerate(self.observers):
            if (own := self.of(batch.person) == number).any():
                units[own] = F.normalize(observer({self.crop: batch.images[self.crop][own]}).embeddings)
        return units


class References(NamedTuple):
    """For each person number, the unit embedding of their best image, and that image's hash."""

    units: Tensor
    photo: Tensor

    @classmethod
    def blank(cls, people: int, embedding_size: int) -> "References":
        return cls(torch.zeros(people, embedding_size), torch.zeros(people, dtype=torch.int64))

    def choose(self, embeddings: Array, person: Array, photo: Array) -> None:
        """The best image is the one with the highest mean score against the person's others."""
        units, who = F.normalize(torch.from_numpy(embeddings)), torch.tensor(person, dtype=torch.int64)
        centrality = (units * torch.zeros_like(self.units).index_add_(0, who, units)[who]).sum(1)
        # Two images tie, and the one that is less like everybody else's then counts as the more distinct.
        order = np.lexsort(((units @ units.mean(0)).numpy(), -centrality.numpy().round(4), person))
        best = order[np.unique(person[order], return_index=True)[1]]
        self.units[who[best]], self.photo[who[best]] = units[best], torch.from_numpy(photo[best])
